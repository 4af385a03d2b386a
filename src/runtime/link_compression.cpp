#include "runtime/link_compression.hpp"

#include "adapt/compression.hpp"
#include "control/interruption.hpp"
#include "kernels/exponent_code.hpp"
#include "lossless/codec_rate.hpp"
#include "repair/sound_fabric.hpp"
#include "runtime/health.hpp"

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWaitForPlan = 3s;
constexpr Duration kBetweenLooksForPlan = 2ms;

}  // namespace

LinkCompression::LinkCompression(const control::Membership& membership, const repair::Setting& setting,
                                 adapt::Terrain terrain)
    : membership_(membership),
      station_of_(setting.station_of),
      terrain_(std::move(terrain)),
      declared_rate_(membership.rank == 0 ? repair::declared_rate(setting) : 0) {}

void LinkCompression::add_driver(link::Network& network) {
  network.wrap =
      std::bind_front(&lossless::Compressor::wrap, &compressors_.emplace_back(membership_.size(), network.rails));
}

void LinkCompression::start(control::ControlPlane& control, const Health& health) const {
  const double cores = membership_.cores_on_this_machine;
  control.tell_policy([this, cores](adapt::Policy& policy, Instant now) {
    const double limit = adapt::compression_limit(lossless::measure_codec_rate(), terrain_.rails.size(),
                                                  cores / membership_.ranks_on_this_machine);
    policy.plan_compression(limit, declared_rate_, now);
  });
  const Instant deadline = Clock::now() + kLongestWaitForPlan;
  while (!is_planned_ && !health.troubled() && !control::Interruptible::cause() && Clock::now() < deadline) {
    std::this_thread::sleep_for(kBetweenLooksForPlan);
  }
}

void LinkCompression::follow(const adapt::Table& table) {
  for (std::uint32_t peer = 0; peer < membership_.size(); ++peer) {
    for (std::uint32_t rail = 0; rail < terrain_.rails.size(); ++rail) {
      const bool pays = adapt::compresses(table, terrain_, {station_of_[membership_.rank], station_of_[peer], rail});
      for (lossless::Compressor& compressor : compressors_) compressor.enable(peer, rail, pays);
    }
  }
  may_compress_ = adapt::may_compress(table, terrain_);
  is_planned_ = table.link_rate > 0;
}

double LinkCompression::leeway() const { return may_compress_ ? kernels::kGreatestCodingGain : 1; }

std::uint64_t LinkCompression::bytes_saved() const {
  std::uint64_t bytes = 0;
  for (const lossless::Compressor& compressor : compressors_) bytes += compressor.bytes_saved();
  return bytes;
}

}  // namespace shunt::runtime

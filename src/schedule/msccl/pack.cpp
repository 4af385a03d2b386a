#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "schedule/msccl/jobs.hpp"

namespace shunt::schedule::msccl {
namespace {

/// Of the thread blocks that send on one channel of a GPU, and of those that receive.
constexpr std::uint32_t kMostPeersOnChannel = 32;
/// MSCCL's parser keeps 4,096 elements: `algo`, every `gpu`, one GPU's thread blocks and steps, and one to read into.
constexpr std::size_t kMostElements = 4096 - 2;
/// MSCCL fuses a run of `re` steps, and has room for this many. A step that signals ends the run.
constexpr std::uint32_t kMostFused = 16;
constexpr std::uint32_t kLocalBlocks = 16;

/// How jobs are dealt to thread blocks.
struct Deal {
  std::uint32_t channels;  ///< For the messages of one pair.
  std::uint32_t groups;    ///< Of peers, each with channels of its own.
  bool sparing;            ///< Whether a channel has just one thread block for each peer, and one for local work.
};

class Packer {
 public:
  Packer(const Algorithm& algorithm, Deal deal, Room room)
      : gpus_(algorithm.gpus), deal_(deal), room_(room), elements_(gpus_.size(), gpus_.size()) {}

  std::vector<Gpu> run(const std::vector<Job>& jobs) {
    for (const Job& job : jobs) add(job);
    return std::move(gpus_);
  }

 private:
  struct Spot {
    std::uint32_t block;
    std::uint32_t step;
  };

  std::uint32_t block_for(const Job& job) {
    // The sum is the same at both ends, and differs for each peer of a GPU.
    const std::uint32_t group =
        job.peer == kNone || deal_.groups == 1 ? 0 : (job.gpu + job.peer) % gpus_.size() / kMostPeersOnChannel;
    const std::uint32_t channel = group * deal_.channels + job.lane % deal_.channels;
    const std::uint32_t kind = job.peer == kNone ? job.lane % kLocalBlocks : job.step.type->sends ? 1 : 0;
    std::vector<ThreadBlock>& blocks = gpus_[job.gpu].blocks;
    const auto [entry, is_new] =
        ids_.try_emplace({job.gpu, job.peer, channel, deal_.sparing ? 0 : kind}, blocks.size());
    if (is_new) {
      blocks.push_back({.channel = channel});
      check_limit(blocks.size(), room_.blocks, "thread blocks on a GPU");
      ++elements_[job.gpu];
    }
    if (job.step.type->sends) blocks[entry->second].send_peer = job.peer;
    if (job.step.type->receives) blocks[entry->second].receive_peer = job.peer;
    return entry->second;
  }

  /// The last step of each other thread block that the job must wait for, unless its own has waited for it before.
  std::map<std::uint32_t, std::uint32_t> waits_of(const Job& job, std::uint32_t block) {
    std::map<std::uint32_t, std::uint32_t> waits;
    for (const std::uint32_t earlier : job.after) {
      const Spot spot = spots_[earlier];
      std::uint32_t& known = known_[{job.gpu, block, spot.block}];
      if (spot.block == block || spot.step < known) continue;
      waits[spot.block] = spot.step;
      known = spot.step + 1;
    }
    return waits;
  }

  void add(const Job& job) {
    const std::uint32_t block = block_for(job);
    std::vector<ThreadBlock>& blocks = gpus_[job.gpu].blocks;
    std::vector<Step>& steps = blocks[block].steps;
    const std::size_t before = steps.size();
    for (const auto& [other, step] : waits_of(job, block)) {
      blocks[other].steps[step].signals = true;
      steps.push_back({.awaited_block = other, .awaited_step = step});
    }
    // The runtime wants the last of a run of waits on the step itself.
    if (steps.size() == before) steps.emplace_back();
    Step& last = steps.back();
    last = {job.step.type, job.step.source, job.step.target, job.step.count, last.awaited_block, last.awaited_step};
    last.signals = last.type == &kReduce && steps.size() % kMostFused == 0;
    spots_.push_back({block, static_cast<std::uint32_t>(steps.size() - 1)});
    check_limit(steps.size(), room_.steps, "steps in a thread block");
    check_limit(elements_[job.gpu] += steps.size() - before, kMostElements, "XML elements for one GPU");
  }

  std::vector<Gpu> gpus_;
  Deal deal_;
  Room room_;
  std::vector<std::size_t> elements_;
  std::vector<Spot> spots_;  ///< Of each job.
  std::map<std::array<std::uint32_t, 4>, std::uint32_t> ids_;
  std::map<std::array<std::uint32_t, 3>, std::uint32_t> known_;  ///< How many steps of one block another has seen end.
};

std::uint32_t groups_for(const std::vector<Job>& jobs, std::uint32_t ranks) {
  std::vector<std::set<std::uint32_t>> peers(2 * ranks);
  for (const Job& job : jobs) {
    if (job.peer != kNone) peers[2 * job.gpu + (job.step.type->sends ? 1 : 0)].insert(job.peer);
  }
  const bool crowded = std::ranges::any_of(peers, [](const auto& set) { return set.size() > kMostPeersOnChannel; });
  return crowded ? (ranks + kMostPeersOnChannel - 1) / kMostPeersOnChannel : 1;
}

/// The wanted number first, then fewer, which need fewer thread blocks, then more, which need fewer steps in each.
std::vector<std::uint32_t> channel_counts(std::uint32_t wanted, std::uint32_t most) {
  std::vector<std::uint32_t> counts;
  for (std::uint32_t count = std::min(wanted, most); count > 0; count /= 2) counts.push_back(count);
  for (std::uint32_t count = 2 * wanted; count <= most; count *= 2) counts.push_back(count);
  return counts;
}

}  // namespace

bool pack(const std::vector<Job>& jobs, Algorithm& algorithm) {
  const std::uint32_t groups = groups_for(jobs, algorithm.shape.ranks);
  std::set<std::string> causes;
  for (const Room* room : {&kRcclRoom, &kMscclRoom}) {
    causes.clear();
    for (const bool sparing : {false, true}) {
      for (const std::uint32_t channels : channel_counts(algorithm.channels, kMostChannels / groups)) {
        try {
          algorithm.gpus = Packer(algorithm, {channels, groups, sparing}, *room).run(jobs);
          algorithm.channels = std::max(algorithm.channels, channels * groups);
          return room == &kRcclRoom;
        } catch (const Error& error) {
          causes.insert(error.what());
        }
      }
    }
  }
  refuse("on any number of channels, {}", join({causes.begin(), causes.end()}, ", or "));
}

}  // namespace shunt::schedule::msccl

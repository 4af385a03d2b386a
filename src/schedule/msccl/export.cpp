#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "schedule/checks.hpp"
#include "schedule/message.hpp"
#include "schedule/msccl/jobs.hpp"
#include "schedule/msccl/msccl.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule::msccl {
namespace {

/// MSCCL runs only calls whose elements divide among the chunks, so a block has no more unless its flows need them.
constexpr std::size_t kModestParts = 256;
constexpr std::size_t kPartsPerPiece = 4;
/// Coarser rounding would make it another schedule.
constexpr double kMostMoved = 0.125;

Algorithm header_of(const Model& model) {
  Algorithm algorithm{.name = model.name, .min_bytes = model.min_bytes, .max_bytes = model.max_bytes};
  if (is_rooted(model.collective)) algorithm.root = rank_at(model, 0);
  for (const auto& [name, text] : model.notes) {
    if (name.starts_with(kNotePrefix)) algorithm.attributes[name.substr(kNotePrefix.size())] = text;
  }
  const std::string& protocol = algorithm.attributes.try_emplace("proto", "Simple").first->second;
  if (protocol != "Simple" && protocol != "LL" && protocol != "LL128") {
    refuse("the note {}proto is none of Simple, LL, LL128", kNotePrefix);
  }
  const auto noted = [&](const std::string& name, std::int64_t fallback) {
    const auto found = algorithm.attributes.find(name);
    return found == algorithm.attributes.end() ? fallback : parse_integer(found->second).value_or(fallback);
  };
  algorithm.in_place = noted("inplace", model.collective == Collective::all_to_all ? 0 : 1) != 0;
  algorithm.out_of_place = noted("outofplace", 1) != 0 || !algorithm.in_place;
  algorithm.channels = std::clamp<std::int64_t>(noted("nchannels", model.vts.size()), 1, kMostChannels);
  return algorithm;
}

bool comes_back(const Model& model, Model imported) {
  std::erase_if(imported.notes, [&](const auto& note) { return !model.notes.contains(note.first); });
  return imported == model;
}

bool uses_rails(const Model& model) {
  return std::ranges::any_of(model.vts, [](const VirtualTopology& vt) { return vt != on_rail(vt, 0); });
}

/// The model's shares are whole in `parts` chunks.
Export write(const Model& model, std::uint32_t parts) {
  Algorithm algorithm = header_of(model);
  algorithm.shape = {model.collective, model.ranks, parts};
  const std::size_t output_chunks = algorithm.shape.output_chunks();
  check_limit(std::max<std::size_t>(algorithm.shape.input_chunks(), output_chunks), kMaxChunks, "chunks in a buffer");
  check_limit(output_chunks * model.ranks, kMaxChunksInAll, "chunks in all outputs");
  const bool fits_rccl = pack(make_jobs(cut(model, parts), algorithm), algorithm);

  Export result{print(algorithm)};
  // Reading it back also proves that the steps are right and free of races.
  if (!comes_back(model, from_xml(result.text))) {
    algorithm.record = to_message(model).SerializeAsString();
    result.text = print(algorithm);
  }
  if (uses_rails(model) || model.certificate) {
    result.remarks.emplace_back("MSCCL picks its own NICs and routes; only Shunt reads the rails and the certificate");
  }
  if (model.max_bytes == 0) {
    result.remarks.push_back(fmt::format("MSCCL needs a largest size, so maxBytes is {}", stated_max_bytes(algorithm)));
  }
  if (!fits_rccl) {
    result.remarks.push_back(fmt::format("it fits MSCCL, but not RCCL's {} steps in a thread block", kRcclRoom.steps));
  }
  return result;
}

Export write_rounded(const Rounded& rounded) {
  Export result = write(rounded.model, rounded.parts);
  std::string remark = fmt::format("the shares are rounded to {} chunks a block, which moves up to {:.2g}% of a block",
                                   rounded.parts, 100 * rounded.moved);
  if (rounded.dropped_flows > 0) remark += fmt::format(" and drops {} of the flows", rounded.dropped_flows);
  result.remarks.insert(result.remarks.begin(), remark + "; an import gives the rounded shares");
  return result;
}

/// Exact if that fits, or else with the finest rounding that does.
Export write_finest(const Model& model) {
  check_limit(model.ranks, kMaxGpus, "GPUs");
  const std::uint32_t most_parts =
      std::min<std::size_t>(std::bit_ceil(std::max(kModestParts, kPartsPerPiece * most_pieces(model))), kMaxChunks);
  const std::optional<std::uint32_t> exact = exact_parts(model, most_parts);
  std::string cause = fmt::format("its shares need more than {} chunks a block", most_parts);
  try {
    if (exact) return write(model, *exact);
  } catch (const Error& error) {
    cause = error.what();
  }
  for (std::uint32_t parts = exact ? std::bit_floor(*exact - 1) : most_parts, tried = exact.value_or(0); parts > 0;
       parts /= 2) {
    const Rounded rounded = round_shares(model, parts);
    if (rounded.moved > kMostMoved || std::exchange(tried, rounded.parts) == rounded.parts) break;
    try {
      return write_rounded(rounded);
    } catch (const Error& error) {
      cause = error.what();
    }
  }
  refuse("{}", cause);
}

}  // namespace

Export to_xml(const Model& model) {
  check_structure(model);
  check_flows(model);
  return located([&] { return fmt::format("schedule \"{}\" does not fit MSCCL", model.name); },
                 [&] { return write_finest(model); });
}

}  // namespace shunt::schedule::msccl

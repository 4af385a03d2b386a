// An MSCCL algorithm as its XML states it. docs/msccl.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "document/xml.hpp"
#include "schedule/collective.hpp"

namespace shunt::schedule::msccl {

inline constexpr std::uint32_t kNone = ~0U;

inline constexpr std::uint32_t kMaxGpus = 1U << 10;
/// Of one buffer. MSCCL keeps offsets in 16 bits with a sign.
inline constexpr std::uint32_t kMaxChunks = 1U << 15;
/// Bounds both the sum of `cnt` over all steps and the chunks of all GPUs' results.
inline constexpr std::size_t kMaxChunksInAll = 1U << 21;

struct StepType {
  std::string_view name;
  bool receives = false;
  bool reads = false;  ///< Its `src`.
  bool writes = false;
  bool sends = false;
};

inline constexpr StepType kNop{"nop"};
inline constexpr StepType kSend{.name = "s", .reads = true, .sends = true};
inline constexpr StepType kReceive{.name = "r", .receives = true, .writes = true};
inline constexpr StepType kReceiveReduce{.name = "rrc", .receives = true, .reads = true, .writes = true};
inline constexpr StepType kCopy{.name = "cpy", .reads = true, .writes = true};
inline constexpr StepType kReduce{.name = "re", .reads = true, .writes = true};
inline constexpr StepType kRelay{.name = "rcs", .receives = true, .writes = true, .sends = true};
inline constexpr StepType kReduceOnward{.name = "rrs", .receives = true, .reads = true, .sends = true};
inline constexpr StepType kReduceRelay{.name = "rrcs", .receives = true, .reads = true, .writes = true, .sends = true};
inline constexpr std::array kStepTypes{&kSend, &kReceive, &kRelay, &kReceiveReduce, &kReduceOnward, &kReduceRelay,
                                       &kCopy, &kReduce,  &kNop};

enum class Buffer : char { input = 'i', output = 'o', scratch = 's' };

struct Place {
  [[nodiscard]] Place operator+(std::uint32_t chunks) const { return {buffer, offset + chunks}; }

  Buffer buffer = Buffer::input;
  std::uint32_t offset = 0;
};

struct Step {
  const StepType* type = &kNop;
  Place source;
  Place target;
  std::uint32_t count = 0;
  std::uint32_t awaited_block = kNone;
  std::uint32_t awaited_step = kNone;
  bool signals = false;  ///< `hasdep`.
  pugi::xml_node element;
};

struct ThreadBlock {
  std::uint32_t send_peer = kNone;
  std::uint32_t receive_peer = kNone;
  std::uint32_t channel = 0;
  std::vector<Step> steps;
};

struct Gpu {
  std::uint32_t scratch_chunks = 0;
  std::vector<ThreadBlock> blocks;
  pugi::xml_node element;
};

/// One chunk of one block. A key that the collective does not use is the root in a rooted one, and otherwise 0.
struct Chunk {
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
  std::uint32_t part = 0;

  friend auto operator<=>(const Chunk&, const Chunk&) = default;
};

/// How the input and the output are cut into chunks.
struct Shape {
  [[nodiscard]] std::uint32_t input_chunks() const { return parts * (keyed_by_destination(collective) ? ranks : 1); }
  [[nodiscard]] std::uint32_t output_chunks() const { return parts * (keyed_by_source(collective) ? ranks : 1); }

  [[nodiscard]] Place in_input(const Chunk& chunk) const {
    return {Buffer::input, (keyed_by_destination(collective) ? chunk.destination * parts : 0) + chunk.part};
  }
  [[nodiscard]] Place in_output(const Chunk& chunk) const {
    return {Buffer::output, (keyed_by_source(collective) ? chunk.source * parts : 0) + chunk.part};
  }

  /// Equal for places that are the same memory. In place, the smaller buffer is the GPU's own block of the larger.
  [[nodiscard]] std::uint64_t address(std::uint32_t gpu, Place place, bool in_place) const {
    if (in_place && place.buffer != Buffer::scratch) {
      const std::uint32_t own = place.buffer == Buffer::input ? input_chunks() : output_chunks();
      place = {Buffer::input, place.offset + (own < std::max(input_chunks(), output_chunks()) ? gpu * parts : 0)};
    }
    return std::uint64_t{gpu} << 40 | static_cast<std::uint64_t>(place.buffer) << 32 | place.offset;
  }

  Collective collective = Collective::all_reduce;
  std::uint32_t ranks = 1;
  std::uint32_t parts = 1;  ///< The chunks of one block.
};

struct Algorithm {
  std::string name;
  Shape shape;
  std::optional<std::uint32_t> root;
  bool in_place = false;
  bool out_of_place = true;
  std::uint32_t channels = 1;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = 0;                    ///< 0 is no limit.
  std::map<std::string, std::string> attributes;  ///< Those of `algo` that mean nothing to Shunt, such as `proto`.
  std::vector<Gpu> gpus;
  /// The binary form of the schedule that Shunt wrote the steps from, or empty.
  std::string record;
  pugi::xml_node record_element;
};

/// MSCCL sizes its scratch by `maxBytes`, so "no limit" is written as a number, which this attribute repeats.
inline constexpr const char* kUnlimitedAttribute = "shunt_unlimited";
/// The attributes of `algo` that an Algorithm holds in fields of their own.
inline constexpr std::array<std::string_view, 11> kOwnAttributes{
    "name",      "coll", "ngpus",    "nchunksperloop", "inplace",          "outofplace",
    "nchannels", "root", "minBytes", "maxBytes",       kUnlimitedAttribute};

/// Checks each element by itself, and the limits. The result points into `xml`.
Algorithm parse(const document::Xml& xml);
/// Keeps to the subset of XML that MSCCL's own parser reads.
std::string print(const Algorithm& algorithm);
/// What `print` writes as `maxBytes`.
std::uint64_t stated_max_bytes(const Algorithm& algorithm);

}  // namespace shunt::schedule::msccl

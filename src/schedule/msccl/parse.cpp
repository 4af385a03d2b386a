#include <algorithm>
#include <charconv>
#include <limits>

#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"
#include "schedule/limits.hpp"
#include "schedule/msccl/algorithm.hpp"

namespace shunt::schedule::msccl {
namespace {

using pugi::xml_node;

constexpr std::int64_t kMostBytes = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kMostIndex = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t kMaxAttributes = 64;

std::string_view text_of(xml_node element, const char* name) {
  const pugi::xml_attribute attribute = element.attribute(name);
  if (!attribute) refuse("<{}> has no \"{}\"", element.name(), name);
  return trim(attribute.value());
}

std::int64_t number_of(xml_node element, const char* name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> fallback = {}) {
  if (fallback && !element.attribute(name)) return *fallback;
  const std::string_view text = text_of(element, name);
  const std::optional<std::int64_t> number = parse_integer(text);
  if (!number || *number < least || *number > most) {
    refuse("{}=\"{}\" must be a whole number from {} to {}", name, document::excerpt(text), least, most);
  }
  return *number;
}

/// kNone for -1, and if it is absent.
std::uint32_t index_of(xml_node element, const char* name, std::int64_t most) {
  return static_cast<std::uint32_t>(number_of(element, name, -1, most, -1));
}

void check_attributes(xml_node element) {
  std::size_t count = 0;
  for (const pugi::xml_attribute attribute : element.attributes()) {
    check_limit(++count, kMaxAttributes, "attributes");
    if (element.attribute(attribute.name()) != attribute) refuse("\"{}\" is given twice", attribute.name());
  }
}

Collective parse_collective(std::string_view text) {
  for (const Collective collective : kScheduledCollectives) {
    if (document::same_word(text, name_of(collective))) return collective;
  }
  fail(ErrorCode::unsupported, "{}", describe_unscheduled(document::excerpt(text)));
}

const StepType* parse_type(std::string_view text) {
  std::vector<std::string> names;
  for (const StepType* type : kStepTypes) {
    if (type->name == text) return type;
    names.emplace_back(type->name);
  }
  fail(ErrorCode::unsupported, "type=\"{}\" is none of {}", document::excerpt(text), join(names));
}

class Parser {
 public:
  explicit Parser(const document::Xml& xml) : xml_(xml) {}

  Algorithm run() {
    const xml_node root = xml_.root();
    at(root, [&] { read_header(root); });
    if (const xml_node second = root.next_sibling("algo")) at(second, [] { refuse("a file holds only one <algo>"); });
    const std::vector<xml_node> gpus = by_id(root, "gpu");
    if (gpus.size() != shape().ranks) {
      at(root, [&] { refuse("ngpus is {}, but there are {} <gpu> elements", shape().ranks, gpus.size()); });
    }
    for (const xml_node gpu : gpus) read_gpu(gpu);
    algorithm_.record_element = root.child("shunt");
    for (const xml_node part : root.children("shunt")) at(part, [&] { read_record(text_of(part, "data")); });
    return std::move(algorithm_);
  }

 private:
  [[nodiscard]] const Shape& shape() const { return algorithm_.shape; }

  template <typename Action>
  void at(xml_node element, Action action) const {
    xml_.at(element, [&] {
      check_attributes(element);
      action();
    });
  }

  /// The ids must count from 0, in any order.
  std::vector<xml_node> by_id(xml_node parent, const char* name) const {
    const auto children = parent.children(name);
    std::vector<xml_node> sorted(std::distance(children.begin(), children.end()));
    std::int64_t place = 0;
    for (const xml_node child : children) {
      at(child, [&] {
        const std::size_t id = number_of(child, "id", 0, kMostIndex, place++);
        if (id >= sorted.size()) refuse("id is {}, but there are only {} <{}> elements", id, sorted.size(), name);
        if (sorted[id]) refuse("there is a second <{}> with id {}", name, id);
        sorted[id] = child;
      });
    }
    return sorted;
  }

  void read_header(xml_node root) {
    if (std::string_view(root.name()) != "algo") {
      refuse("the XML starts with <{}>, but an MSCCL algorithm starts with <algo>", document::excerpt(root.name()));
    }
    algorithm_.name = trim(root.attribute("name").value());
    if (!algorithm_.name.empty()) check_name(algorithm_.name);
    read_shape(root);
    if (is_rooted(shape().collective) && root.attribute("root")) {
      algorithm_.root = number_of(root, "root", 0, shape().ranks - 1);
    }
    algorithm_.in_place = number_of(root, "inplace", 0, 1, 0) != 0;
    algorithm_.out_of_place = number_of(root, "outofplace", 0, 1, 0) != 0 || !algorithm_.in_place;
    channels_ = number_of(root, "nchannels", 1, kMostIndex, kMostIndex);
    if (root.attribute("nchannels")) algorithm_.channels = channels_;
    read_sizes(root);
    read_other_attributes(root);
  }

  void read_shape(xml_node root) {
    const Collective collective = parse_collective(text_of(root, "coll"));
    const auto gpus = root.children("gpu");
    const std::uint32_t ranks = number_of(root, "ngpus", 1, kMostIndex, std::distance(gpus.begin(), gpus.end()));
    if (ranks == 0) refuse("it has no <gpu>");
    check_limit(ranks, kMaxGpus, "GPUs");
    std::uint32_t largest = 0;
    for (const xml_node gpu : gpus) {
      largest = std::max({largest, gpu.attribute("i_chunks").as_uint(), gpu.attribute("o_chunks").as_uint()});
    }
    std::size_t chunks =
        number_of(root, "nchunksperloop", 1, kMaxChunks, largest > 0 ? std::optional(largest) : std::nullopt);
    const std::uint32_t blocks = keyed_by_source(collective) || keyed_by_destination(collective) ? ranks : 1;
    // For a gather or a scatter, RCCL counts the chunks of one block.
    if (is_rooted(collective) && largest == chunks * blocks) chunks = largest;
    check_limit(chunks, kMaxChunks, "chunks in a buffer");
    if (chunks % blocks != 0) refuse("{} chunks do not divide among {} GPUs", chunks, ranks);
    algorithm_.shape = {collective, ranks, static_cast<std::uint32_t>(chunks / blocks)};
    check_limit(std::size_t{ranks} * shape().output_chunks(), kMaxChunksInAll, "chunks in all outputs");
  }

  void read_sizes(xml_node root) {
    algorithm_.min_bytes = number_of(root, "minBytes", 0, kMostBytes, 0);
    const std::uint64_t most = number_of(root, "maxBytes", 0, kMostBytes, 0);
    if (most != 0 && most < algorithm_.min_bytes) refuse("minBytes is above maxBytes");
    const std::uint64_t unlimited = number_of(root, kUnlimitedAttribute, 0, kMostBytes, 0);
    algorithm_.max_bytes = most == unlimited ? 0 : most;
  }

  void read_other_attributes(xml_node root) {
    for (const pugi::xml_attribute attribute : root.attributes()) {
      if (std::ranges::count(kOwnAttributes, attribute.name()) > 0) continue;
      document::check_printable("attribute", attribute.name());
      document::check_printable(attribute.name(), attribute.value());
      algorithm_.attributes[attribute.name()] = trim(attribute.value());
    }
    algorithm_.attributes.try_emplace("proto", "Simple");
    // MSCCL knows only this spelling, and RCCL only the other.
    if (text_of(root, "coll") == "reduce_scatter") algorithm_.attributes["coll"] = "reduce_scatter";
  }

  void read_gpu(xml_node element) {
    Gpu& gpu = algorithm_.gpus.emplace_back(Gpu{.element = element});
    at(element, [&] {
      for (const auto& [name, chunks] :
           {std::pair{"i_chunks", shape().input_chunks()}, std::pair{"o_chunks", shape().output_chunks()}}) {
        const std::int64_t stated = number_of(element, name, 0, kMaxChunks, 0);
        if (stated != 0 && stated != chunks) refuse("{} is {}, but nchunksperloop makes it {}", name, stated, chunks);
      }
      gpu.scratch_chunks = number_of(element, "s_chunks", 0, kMaxChunks, kMaxChunks);
    });
    for (const xml_node block : by_id(element, "tb")) gpu.blocks.push_back(read_block(block));
  }

  ThreadBlock read_block(xml_node element) {
    ThreadBlock block;
    at(element, [&] {
      block.send_peer = index_of(element, "send", shape().ranks - 1);
      block.receive_peer = index_of(element, "recv", shape().ranks - 1);
      const std::uint32_t self = algorithm_.gpus.size() - 1;
      if (block.send_peer == self || block.receive_peer == self) refuse("GPU {} names itself as a peer", self);
      block.channel = number_of(element, "chan", 0, channels_ - 1, 0);
      algorithm_.channels = std::max(algorithm_.channels, block.channel + 1);
    });
    for (const xml_node step : element.children("step")) {
      at(step, [&] { block.steps.push_back(read_step(step, block)); });
    }
    return block;
  }

  Step read_step(xml_node element, const ThreadBlock& block) {
    const std::int64_t expected = block.steps.size();
    if (const std::int64_t number = number_of(element, "s", 0, kMostIndex, expected); number != expected) {
      refuse("step {} stands where step {} should: a step is missing, repeated or out of order", number, expected);
    }
    Step step{.type = parse_type(text_of(element, "type")), .element = element};
    if (step.type->sends && block.send_peer == kNone) refuse("it sends, but its <tb> has no send peer");
    if (step.type->receives && block.receive_peer == kNone) refuse("it receives, but its <tb> has no recv peer");
    if (step.type != &kNop) step.count = number_of(element, "cnt", 1, kMaxChunks, 1);
    check_limit(moved_ += std::max(step.count, 1U), kMaxChunksInAll, "chunks in all steps");
    if (step.type->reads) step.source = read_place(element, "srcbuf", "srcoff", step.count);
    if (step.type->writes) step.target = read_place(element, "dstbuf", "dstoff", step.count);
    step.awaited_block = index_of(element, "depid", kMostIndex);
    if (step.awaited_block != kNone) step.awaited_step = number_of(element, "deps", 0, kMostIndex);
    step.signals = number_of(element, "hasdep", 0, 1, 1) != 0 && step.type != &kNop;
    return step;
  }

  Place read_place(xml_node element, const char* buffer_name, const char* offset_name, std::uint32_t count) const {
    const std::string_view letter = text_of(element, buffer_name);
    if (letter != "i" && letter != "o" && letter != "s") {
      refuse("{}=\"{}\" is none of i, o, s", buffer_name, document::excerpt(letter));
    }
    const std::uint32_t size = letter == "i"   ? shape().input_chunks()
                               : letter == "o" ? shape().output_chunks()
                                               : algorithm_.gpus.back().scratch_chunks;
    const std::uint32_t offset = number_of(element, offset_name, 0, kMostIndex);
    if (offset + count > size) {
      refuse("{} {} with cnt {} lies outside the {} chunks of buffer {}", offset_name, offset, count, size, letter);
    }
    return {static_cast<Buffer>(letter.front()), offset};
  }

  void read_record(std::string_view digits) {
    for (std::size_t index = 0; index < digits.size(); index += 2) {
      const std::string_view pair = digits.substr(index, 2);
      unsigned byte = 0;
      if (std::from_chars(pair.data(), pair.data() + pair.size(), byte, 16).ptr != pair.data() + 2) {
        refuse("\"data\" is not pairs of hex digits");
      }
      algorithm_.record += static_cast<char>(byte);
    }
  }

  const document::Xml& xml_;
  Algorithm algorithm_;
  std::uint32_t channels_ = 0;
  std::size_t moved_ = 0;
};

}  // namespace

Algorithm parse(const document::Xml& xml) { return Parser(xml).run(); }

}  // namespace shunt::schedule::msccl

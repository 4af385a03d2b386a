#include "schedule/checks.hpp"
#include "schedule/message.hpp"
#include "schedule/msccl/msccl.hpp"
#include "schedule/msccl/pieces.hpp"

namespace shunt::schedule::msccl {
namespace {

/// One flow for each chunk, with the root at position 0.
Model model_of(const Shape& shape, const Outcome& outcome) {
  Model model{.collective = shape.collective, .ranks = shape.ranks};
  const auto position = [&](std::uint32_t rank) { return (rank + shape.ranks - outcome.root) % shape.ranks; };
  for (std::uint32_t place = 0; place < shape.ranks && outcome.root != 0; ++place) {
    model.rank_order.push_back((outcome.root + place) % shape.ranks);
  }
  std::vector<Flow>& flows = model.vts.emplace_back().flows;
  for (const auto& [chunk, dataflow] : outcome.chunks) {
    flows.push_back({1, position(chunk.source), position(chunk.destination), to_transfers(dataflow)});
    for (Transfer& transfer : flows.back().transfers) {
      transfer.from = position(transfer.from);
      transfer.to = position(transfer.to);
    }
  }
  return model;
}

/// The schedule that Shunt recorded beside the steps, provided that it does to every chunk just what they do.
Model recorded_model(const Algorithm& algorithm, const Outcome& outcome) {
  Model model = to_model(parse_binary(algorithm.record));
  if (model.collective != algorithm.shape.collective || model.ranks != algorithm.shape.ranks) {
    refuse("it is for another collective or number of GPUs");
  }
  check_structure(model);
  check_flows(model);
  for (const Piece& piece : cut(model, algorithm.shape.parts)) {
    const std::uint64_t expected = fingerprint(piece.dataflow);
    for (Chunk chunk = piece.first; chunk.part < piece.first.part + piece.count; ++chunk.part) {
      const auto found = outcome.chunks.find(chunk);
      if (found == outcome.chunks.end() || fingerprint(found->second) != expected) {
        refuse("the steps move input chunk {} in another way", algorithm.shape.in_input(chunk).offset);
      }
    }
  }
  return model;
}

Model checked_record(const Algorithm& algorithm, const Outcome& outcome) {
  try {
    return recorded_model(algorithm, outcome);
  } catch (const Error& error) {
    refuse("the schedule in the <shunt> elements does not fit: {}; delete them to import the steps alone",
           error.what());
  }
}

}  // namespace

Model from_xml(std::string text) {
  const document::Xml xml(std::move(text));
  const Algorithm algorithm = parse(xml);
  const Outcome outcome = execute(algorithm, xml);
  Model model = algorithm.record.empty()
                    ? model_of(algorithm.shape, outcome)
                    : xml.at(algorithm.record_element, [&] { return checked_record(algorithm, outcome); });
  model.name = algorithm.name;
  model.min_bytes = algorithm.min_bytes;
  model.max_bytes = algorithm.max_bytes;
  std::map<std::string, std::string> attributes = algorithm.attributes;
  attributes["inplace"] = algorithm.in_place ? "1" : "0";
  attributes["outofplace"] = algorithm.out_of_place ? "1" : "0";
  attributes["nchannels"] = std::to_string(algorithm.channels);
  for (const auto& [name, value] : attributes) model.notes[std::string(kNotePrefix) + name] = value;
  return model;
}

}  // namespace shunt::schedule::msccl

// The protobuf message of a schedule, which both stored forms pass through.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "schedule/model.hpp"
#include "schedule/schedule.pb.h"

namespace shunt::schedule {

proto::Schedule to_message(const Model& model);
Model to_model(const proto::Schedule& message);

proto::Schedule parse_binary(std::string_view bytes);
/// Errors start with the line.
proto::Schedule parse_json(std::string_view text);
std::string print_json(const proto::Schedule& message);

/// Throws unless this build reads that version of the format.
void check_version(std::uint32_t version);
/// Throws unless `text` is fit for the schedule's field `name` or `collective`.
void check_text(const google::protobuf::FieldDescriptor& field, std::string_view text);

/// Counts the entries of lists while a file is read. A message takes far more memory than its bytes in the file, so the
/// limits must apply before it is built.
class Census {
 public:
  /// `field` is null for an unknown one.
  void count(const google::protobuf::FieldDescriptor* field);

 private:
  std::unordered_map<const google::protobuf::FieldDescriptor*, std::size_t> counts_;
};

}  // namespace shunt::schedule

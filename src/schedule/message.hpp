// The protobuf message of a schedule, which both stored forms pass through.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "document/json.hpp"
#include "schedule/model.hpp"
#include "schedule/schedule.pb.h"

namespace shunt::schedule {

proto::Schedule to_message(const Model& model);
Model to_model(const proto::Schedule& message);

proto::Schedule parse_binary(std::string_view bytes);

/// Checks a schedule while either form is read.
class Inspector final : public document::Inspector {
 public:
  Inspector();

  void on_text(const google::protobuf::FieldDescriptor& field, std::string_view text) override;
  void on_entry(const google::protobuf::FieldDescriptor& field, std::size_t line) override;
  void on_unknown_field();

 private:
  std::unordered_map<const google::protobuf::FieldDescriptor*, std::size_t> counts_;
};

}  // namespace shunt::schedule

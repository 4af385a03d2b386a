#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transport/connection.hpp"

namespace shunt::control {

/// Messages of any size over a stream connection. No method blocks.
class MessageStream {
 public:
  explicit MessageStream(std::unique_ptr<transport::Connection> connection) : connection_(std::move(connection)) {}

  /// Keeps what does not fit for `flush`.
  void send(std::string message);
  /// True when nothing is left to send, or nothing more can be.
  bool flush();
  std::optional<std::string> receive();
  /// Why `receive` will give nothing more, if that is so.
  [[nodiscard]] std::optional<std::string> ended() const { return connection_->ended(transport::Direction::receive); }
  /// True once closing would lose nothing that was sent. Discards what arrives.
  bool drain() { return flush() && connection_->drain() == 0; }

  void add_interests(std::vector<pollfd>& interests);

 private:
  std::unique_ptr<transport::Connection> connection_;
  std::deque<std::string> outgoing_;
  std::size_t sent_ = 0;  ///< Of the first outgoing message.
  std::string incoming_;
};

}  // namespace shunt::control

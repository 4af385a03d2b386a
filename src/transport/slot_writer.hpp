#pragma once

#include <cstddef>
#include <cstdint>

namespace shunt::transport {

/// Copies into memory that another core has read and will read again, in whichever way has lately been quicker.
///
/// Ordinary stores must first take each line back from the reader's cache. That is cheap where the cores share a cache.
/// Between chiplets or sockets it costs several times as much as streaming stores, which go straight to memory.
/// Threads move and a virtual machine hides the topology, so this measures now and then.
class SlotWriter {
 public:
  void copy(std::byte* target, const std::byte* source, std::size_t size);
  /// Small frames bring the next trial nearer too, so that a stale choice does not outlast them.
  void count_frame() { frames_left_ -= frames_left_ > 0 ? 1 : 0; }

 private:
  void conclude_trial(bool other_way_won);

  bool streams_ = false;
  bool doubted_ = false;      ///< The last trial favoured the other way.
  std::uint32_t period_ = 8;  ///< In frames. After each period, two copies are a trial.
  std::uint32_t frames_left_ = period_;
  double usual_cost_ = 0;  ///< 0 outside a trial.
};

}  // namespace shunt::transport

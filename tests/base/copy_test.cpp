#include "base/copy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace shunt {
namespace {

TEST(Copies, MoveJustTheirBytesAtAnyAlignment) {
  struct alignas(4096) Page {
    std::array<std::byte, 512> bytes{};
  };
  Page source;
  for (std::size_t index = 0; index < source.bytes.size(); ++index) source.bytes[index] = std::byte(index % 255 + 1);
  for (const auto copy : {copy_bytes, stream_bytes}) {
    for (const std::size_t size : {0, 1, 63, 64, 65, 128, 300}) {
      for (std::size_t offset = 0; offset < 70; ++offset) {
        Page target;
        Page expected;
        std::copy_n(&source.bytes[3], size, &expected.bytes[offset]);
        copy(&target.bytes[offset], &source.bytes[3], size);
        finish_streaming();
        ASSERT_EQ(target.bytes, expected.bytes) << size << " bytes at " << offset;
      }
    }
  }
}

}  // namespace
}  // namespace shunt

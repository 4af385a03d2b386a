#include "control/venue.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <bit>

#include "base/fail.hpp"

namespace shunt::control {
namespace {

struct PackedAddress {
  std::uint32_t size;
  std::array<char, sizeof(sockaddr_in6)> bytes;
};

struct Packed {
  transport::Token token;
  std::array<PackedAddress, Venue::kMaxAddresses> addresses;
  std::uint64_t count;
  std::uint64_t checksum;
};

std::uint64_t checksum_of(const Packed& packed) {
  return hash_bytes({reinterpret_cast<const char*>(&packed), offsetof(Packed, checksum)});
}

}  // namespace

Venue::Bytes Venue::to_bytes() const {
  Packed packed{.token = token, .addresses = {}, .count = std::min(addresses.size(), kMaxAddresses), .checksum = 0};
  for (std::size_t index = 0; index < packed.count; ++index) {
    PackedAddress& address = packed.addresses[index];
    address.size =
        static_cast<std::uint32_t>(addresses[index].bytes().copy(address.bytes.data(), address.bytes.size()));
  }
  packed.checksum = checksum_of(packed);
  return std::bit_cast<Bytes>(packed);
}

Venue Venue::from_bytes(const Bytes& bytes) {
  const auto packed = std::bit_cast<Packed>(bytes);
  if (packed.checksum != checksum_of(packed) || packed.count == 0 || packed.count > kMaxAddresses) {
    refuse("the unique id is not one that Shunt made, or was not copied whole");
  }
  Venue venue{.token = packed.token};
  for (const PackedAddress& address : std::span(packed.addresses).first(packed.count)) {
    const std::size_t size = std::min<std::size_t>(address.size, address.bytes.size());
    venue.addresses.push_back(Address::from_bytes({address.bytes.data(), size}));
  }
  return venue;
}

}  // namespace shunt::control

// Addresses and the choice of interfaces. Nothing here sends a packet.
#include "base/address.hpp"

#include <gmock/gmock.h>

#include "base/interfaces.hpp"
#include "base/text.hpp"
#include "support/throws.hpp"

namespace shunt::testing {
namespace {

std::string names_of(const std::vector<Interface>& interfaces) {
  std::vector<std::string> names;
  names.reserve(interfaces.size());
  for (const Interface& interface : interfaces) names.push_back(interface.name);
  return join(names, " ");
}

TEST(Address, PrintsAsItWasWrittenAndSurvivesAsBytes) {
  for (const std::string text : {"127.0.0.2:80", "[::1]:65535"}) {
    const Address address = Address::resolve(text).at(0);
    EXPECT_EQ(address.to_string(), text);
    EXPECT_EQ(Address::from_bytes(address.bytes()).to_string(), text);
    EXPECT_EQ(address.with_port(7).port(), 7);
    EXPECT_TRUE(address.is_loopback());
  }
}

TEST(Address, ParseHostTakesOnlyWholeNumericAddresses) {
  EXPECT_EQ(Address::parse_host("192.0.2.1").value().to_string(), "192.0.2.1:0");
  EXPECT_FALSE(Address::parse_host("192.0.2.1").value().is_loopback());
  for (const char* text : {"", "1", "127.1", "eth0", "localhost", "127.0.0.1:80"}) {
    EXPECT_FALSE(Address::parse_host(text)) << text;
  }
}

TEST(Address, ResolveNeedsAPortInRange) {
  for (const char* text : {"127.0.0.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "[::1]"}) {
    EXPECT_THAT([&] { Address::resolve(text); }, throws_error(ErrorCode::invalid_argument, "HOST:PORT")) << text;
  }
}

TEST(Interfaces, FilterFollowsTheSyntaxOfNccl) {
  const Address outside = Address::parse_host("192.0.2.1").value();
  const std::vector<Interface> all{
      {"eth1", outside}, {"eth10", outside}, {"ib0", outside}, {"lo", Address::parse_host("127.0.0.1").value()}};
  const auto select = [&](const char* filter) { return names_of(filter_interfaces(all, filter)); };
  EXPECT_EQ(select("eth1"), "eth1 eth10");
  EXPECT_EQ(select("=eth1"), "eth1");
  EXPECT_EQ(select("lo, ib"), "ib0 lo");
  EXPECT_EQ(select("^eth1"), "ib0");
  EXPECT_EQ(select("^=eth1"), "eth10 ib0");
  EXPECT_EQ(select("^eth,ib"), "lo");
  EXPECT_EQ(select("wlan"), "");
}

TEST(Interfaces, RailsAreAddressesOrAFilterAndDefaultToTheMeeting) {
  Settings settings;
  EXPECT_EQ(names_of(rail_interfaces(settings)), "");
  settings.socket_interfaces = "=lo";
  EXPECT_EQ(names_of(meeting_interfaces(settings)), "lo");
  EXPECT_EQ(names_of(rail_interfaces(settings)), "lo");
  settings.rails = "127.0.0.1, 127.0.0.2";
  EXPECT_EQ(rail_interfaces(settings).at(1).address.host(), "127.0.0.2");
  settings.rails = "absent";
  EXPECT_THAT([&] { rail_interfaces(settings); },
              throws_error(ErrorCode::invalid_argument, "SHUNT_RAILS=absent matches no interface"));
}

}  // namespace
}  // namespace shunt::testing

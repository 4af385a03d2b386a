// The thread that collects every rank's addresses and hands all of them back. It belongs to no communicator, and ends
// with its meeting unless the ranks ask to meet again.
#pragma once

#include <vector>

#include "base/settings.hpp"
#include "control/venue.hpp"

namespace shunt::control {

/// Opens a venue with a random token on this host's meeting interfaces.
Venue open_venue(const Settings& settings);

/// Opens one at those of `addresses` that this host can listen on, and returns them with their ports.
std::vector<Address> open_venue_at(const std::vector<Address>& addresses, const transport::Token& token);

}  // namespace shunt::control

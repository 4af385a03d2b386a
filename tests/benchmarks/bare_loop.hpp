#pragma once

#include <memory>
#include <string>

#include "cli/bench/backend.hpp"

namespace shunt::cli {

/// What the hardware allows, with no library: two processes of `shunt run` exchange slices of 32 KiB through a ring in
/// shared memory, and add them. It sums floats and nothing else, checks nothing, and waits for ever. The ring lies in
/// `file`, which must be new.
std::unique_ptr<Backend> open_bare_loop(const std::string& file);

}  // namespace shunt::cli

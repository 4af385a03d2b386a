#pragma once

namespace shunt::cli {

/// `shunt info`: what this build can do on this host under the settings in the environment. Throws if one is bad.
void print_info(bool json);

}  // namespace shunt::cli

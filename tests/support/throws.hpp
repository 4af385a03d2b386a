#pragma once

#include <gmock/gmock.h>

#include <string>

#include "shunt/error.hpp"

namespace shunt::testing {

/// Matches a function that throws an Error with `code`, whose text holds `part`.
inline auto throws_error(ErrorCode code, const std::string& part) {
  return ::testing::Throws<Error>(::testing::AllOf(::testing::Property(&Error::code, code),
                                                   ::testing::Property(&Error::what, ::testing::HasSubstr(part))));
}

}  // namespace shunt::testing

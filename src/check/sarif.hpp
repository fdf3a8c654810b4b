#pragma once

#include <string>

#include "check/json.hpp"

namespace softwarp::check {

// A log in SARIF 2.1.0, for code scanners.
std::string to_sarif(const Findings& findings);

}  // namespace softwarp::check

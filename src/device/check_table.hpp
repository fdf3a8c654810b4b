#pragma once

#include "support/check_table.hpp"

namespace softwarp::device {

const CheckTable& check_table();
// At the process's end.
void report_unchecked_errors();

}  // namespace softwarp::device

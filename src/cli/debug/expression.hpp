#pragma once

#include <functional>
#include <string_view>

#include "cli/debug/value.hpp"

namespace softwarp::cli {

class Names : public virtual Memory {
 public:
  // Throws if there is no such name.
  virtual Value look_up(const std::string& name) const = 0;

 protected:
  ~Names() = default;
};

using Expression = std::function<Value(const Names&)>;

// C's expressions that change nothing, with casts to built-in types, and gdb's `*pointer@count`. A name may be a PTX
// register's, such as %r1. Throws if the text is malformed.
Expression parse_expression(std::string_view text);

bool is_true(const Value& value, const Memory& memory);

}  // namespace softwarp::cli

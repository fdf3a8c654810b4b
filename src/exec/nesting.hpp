#pragma once

#include <array>

#include "exec/launch.hpp"
#include "ir/nesting.hpp"

namespace softwarp::exec {

// The services of a launch whose kernel may launch others.
class NestingServices : public Services {
 public:
  using Arguments = std::array<uint64_t, 5>;

  // Those of the launch that the host made.
  virtual Services& root() const = 0;
  // `thread` tells the grid's threads apart.
  virtual uint64_t serve(ir::NestingRequest request, uint64_t thread, const Arguments& arguments) = 0;

 protected:
  ~NestingServices() = default;
};

}  // namespace softwarp::exec

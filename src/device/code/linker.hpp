#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "device/code/code.hpp"

namespace softwarp::device {

// Gathers modules for cuLinkComplete.
class Linker {
 public:
  void add(CUjitInputType type, Bytes image, const std::string& name);
  // An image that lasts as long as the linker.
  const std::string& complete();

 private:
  std::vector<lower::Source> sources_;
  std::vector<std::vector<std::byte>> archives_;
  std::string image_;
};

}  // namespace softwarp::device

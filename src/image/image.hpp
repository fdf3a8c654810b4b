#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace softwarp::image {

struct PtxText {
  std::string name;  // for messages
  std::string text;
};

// What a module image offers a device.
struct Choice {
  enum class Outcome { Found, NoPtx, OnlyNewerPtx };
  Outcome outcome = Outcome::Found;
  std::vector<PtxText> modules;  // to be linked together
  std::string remedy;            // one message for the user, unless PTX was found
};

// The bytes of an image that the driver API passes without a size: PTX text, a cubin, a fatbin, or nvcc's wrapper of
// a fatbin. A wrapper gives its fatbin; one from -rdc=true gives the fatbin of each source file.
std::vector<std::span<const std::byte>> delimit(const void* image);

// The PTX with the highest target that is not above `arch` (80 for sm_80), from each image. Throws if one is damaged.
Choice choose_ptx(std::span<const std::span<const std::byte>> images, unsigned arch);

}  // namespace softwarp::image

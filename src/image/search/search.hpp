#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "image/bytes.hpp"
#include "image/target.hpp"

// Finding PTX in any file: a program, a library, an archive, a fatbin, a cubin, or text as people pass it around.
namespace softwarp::image {

struct EmbeddedImage {
  Bytes bytes;  // a fatbin or a cubin
  size_t offset = 0;
  bool relocatable = false;  // from -rdc=true: it is to be linked with the file's other such images
};

struct FoundModule {
  std::string text;
  std::string place;  // "line 3", "fatbin at byte 4096"
  size_t line = 0;    // the file's line on which the text starts, if their lines correspond one to one
  std::optional<Target> target;
  bool relocatable = false;
  std::vector<std::string> repairs;  // everything that was changed or dropped, a phrase each
  size_t copies = 1;
};

struct Findings {
  std::vector<FoundModule> modules;  // each once
  std::vector<std::string> warnings;
  size_t images = 0;  // fatbins and cubins, with or without PTX
};

// Those that are damaged are left out, with a warning each.
std::vector<EmbeddedImage> find_images(Bytes file, std::vector<std::string>& warnings);

// Calls `progress` with the images done and their number. Throws Limit past kMaxImageBytes of PTX in all.
Findings find_modules(Bytes file, const std::function<void(size_t, size_t)>& progress = {});

}  // namespace softwarp::image

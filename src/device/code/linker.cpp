#include "device/code/linker.hpp"

#include "device/objects.hpp"
#include "image/search/search.hpp"

namespace softwarp::device {
namespace {

void append(std::vector<lower::Source>& sources, std::vector<lower::Source> more) {
  sources.insert(sources.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

std::vector<lower::Source> sources_in_host_file(Bytes file) {
  std::vector<std::string> warnings;
  std::vector<Bytes> images;
  for (const image::EmbeddedImage& found : image::find_images(file, warnings)) images.push_back(found.bytes);
  if (!warnings.empty()) throw Refusal(CUDA_ERROR_INVALID_IMAGE, warnings.front());
  return extract_sources(images, "");
}

void check_link(const std::vector<lower::Source>& sources) {
  const Unlocked unlocked;
  make_program(sources, /*validates=*/true);
}

}  // namespace

void Linker::add(CUjitInputType type, Bytes image, const std::string& name) {
  require(type >= 0 && type < CU_JIT_NUM_INPUT_TYPES && !image.empty());
  if (type == CU_JIT_INPUT_NVVM) fail(Failure::Unsupported, "{} is NVVM IR, and only PTX can be linked", name);
  if (type == CU_JIT_INPUT_LIBRARY) {
    archives_.emplace_back(image.begin(), image.end());
    return;
  }
  append(sources_, type == CU_JIT_INPUT_OBJECT ? sources_in_host_file(image) : extract_sources({&image, 1}, name));
}

const std::string& Linker::complete() {
  auto sources = sources_;
  try {
    check_link(sources);
  } catch (const Error&) {
    // Archives are opened only if something is missing: clients add NVIDIA's device runtime whether they call it or
    // not.
    if (archives_.empty()) throw;
    for (const auto& archive : archives_) append(sources, sources_in_host_file(archive));
    check_link(sources);
  }
  return image_ = pack_sources(sources);
}

}  // namespace softwarp::device

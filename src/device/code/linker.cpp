#include "device/code/linker.hpp"

#include "device/objects.hpp"
#include "image/search/search.hpp"
#include "ptx/body.hpp"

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
  return extract_contents(images, "").sources;
}

// A GPU compiles each input as it is added. What needs the other inputs is left for later.
void check_syntax(const lower::Source& source) {
  constexpr size_t kMaxCheckedBytes = 256 << 10;
  if (source.text.size() > kMaxCheckedBytes) return;
  ptx::Module module{.text = {source.name, source.text, source.on_lapse}};
  ptx::index_module(module);
  for (const ptx::Function& function : module.functions) {
    try {
      if (!function.body.empty()) ptx::parse_body(module, function);
    } catch (const Error& error) {
      if (error.failure() != Failure::Unsupported) throw;
    }
  }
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
  if (type == CU_JIT_INPUT_CUBIN && image::target_of(image::as_text(image)))
    refuse(CUDA_ERROR_INVALID_IMAGE, "the input is PTX, and was given as a cubin");
  std::vector<lower::Source> added =
      type == CU_JIT_INPUT_OBJECT ? sources_in_host_file(image) : extract_contents({&image, 1}, name).sources;
  if (type == CU_JIT_INPUT_PTX) check_syntax(added.front());
  append(sources_, std::move(added));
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

#include "device/code/code.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "device/objects.hpp"
#include "image/image.hpp"
#include "image/target.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// Checking more than this at once would delay programs that use a few kernels of thousands.
constexpr size_t kMaxValidatedBytes = 256 << 10;

// Our own image is this line and then, for each module, its name and its text, each ended by a NUL. An empty name ends
// it.
constexpr std::string_view kPackedMagic = "\x7fSoftwarp linked PTX 1\n";

bool is_packed(const void* image) {
  return std::strncmp(static_cast<const char*>(image), kPackedMagic.data(), kPackedMagic.size()) == 0;
}

Bytes delimit_packed(const void* image) {
  const char* end = static_cast<const char*>(image) + kPackedMagic.size();
  while (*end) {
    end += std::strlen(end) + 1;
    end += std::strlen(end) + 1;
  }
  return {static_cast<const std::byte*>(image), reinterpret_cast<const std::byte*>(end + 1)};
}

std::vector<lower::Source> unpack_sources(std::string_view packed) {
  packed.remove_prefix(kPackedMagic.size());
  const auto take = [&] {
    const size_t end = packed.find('\0');
    if (end == packed.npos) refuse(CUDA_ERROR_INVALID_IMAGE, "the linked image is cut short");
    std::string field(packed.substr(0, end));
    packed.remove_prefix(end + 1);
    return field;
  };
  std::vector<lower::Source> sources;
  for (std::string name; !(name = take()).empty();) sources.push_back({name, take()});
  return sources;
}

// What image:: calls bad input is a bad image to the API.
template <typename Reader>
auto read_image(Reader reader) {
  try {
    return reader();
  } catch (const Error& error) {
    if (error.failure() != Failure::InvalidInput) throw;
    throw Refusal(CUDA_ERROR_INVALID_IMAGE, error.what());
  }
}

Bytes bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

}  // namespace

std::vector<lower::Source> extract_sources(std::span<const Bytes> images, const std::string& name) {
  if (images.size() == 1) {
    const std::string_view text(reinterpret_cast<const char*>(images[0].data()), images[0].size());
    if (text.starts_with(kPackedMagic)) return unpack_sources(text);
    // Text is taken whatever its target, since there is no other to choose, and most of it needs nothing new.
    if (image::target_of(text))
      return {{name.empty() ? "module.ptx" : name, std::string(text.substr(0, text.find('\0')))}};
  }
  image::Choice choice = read_image([&] { return image::choose_ptx(images, settings().arch); });
  if (choice.outcome != image::Choice::Outcome::Found) throw Refusal(CUDA_ERROR_NO_BINARY_FOR_GPU, choice.remedy);
  std::vector<lower::Source> sources;
  for (image::PtxText& module : choice.modules) {
    if (module.text.find(".version") == std::string::npos) {
      refuse(CUDA_ERROR_INVALID_IMAGE, "{} is not a fatbin or a cubin, and has no .version as PTX would",
             name.empty() ? "the image" : name);
    }
    const bool is_renamed = !name.empty() && choice.modules.size() == 1;
    sources.push_back({is_renamed ? name : module.name, std::move(module.text)});
  }
  return sources;
}

std::string pack_sources(std::span<const lower::Source> sources) {
  std::string packed(kPackedMagic);
  for (const lower::Source& source : sources) {
    packed.append(source.name.empty() ? "module" : source.name.c_str()).push_back('\0');
    packed.append(source.text.c_str()).push_back('\0');
  }
  packed.push_back('\0');
  return packed;
}

std::shared_ptr<const lower::Program> make_program(std::vector<lower::Source> sources, bool validates) {
  auto program = std::make_shared<const lower::Program>(std::move(sources));
  if (validates && program->text_bytes() <= kMaxValidatedBytes) program->validate();
  return program;
}

std::string read_image_file(const char* path) {
  require(path != nullptr);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "rbe"), std::fclose);
  std::string content;
  char chunk[1 << 14];
  while (file && !std::feof(file.get()) && !std::ferror(file.get()))
    content.append(chunk, std::fread(chunk, 1, sizeof chunk, file.get()));
  if (!file || std::ferror(file.get()))
    refuse(CUDA_ERROR_FILE_NOT_FOUND, "cannot read {}: {}", path, std::strerror(errno));
  return content;
}

Code::Code(const void* image, bool is_preserved) {
  require(image != nullptr);
  images_ = is_packed(image) ? std::vector{delimit_packed(image)} : read_image([&] { return image::delimit(image); });
  if (is_preserved) return;
  copies_.reserve(images_.size());
  for (Bytes& part : images_)
    part = bytes_of(copies_.emplace_back(reinterpret_cast<const char*>(part.data()), part.size()));
}

std::shared_ptr<Code> Code::from_file(const char* path) {
  std::shared_ptr<Code> code(new Code);
  code->images_ = {bytes_of(code->copies_.emplace_back(read_image_file(path)))};
  code->name_ = path;
  return code;
}

void Code::load(bool validates) {
  if (is_loaded_) return;
  {
    const Unlocked unlocked;
    const std::lock_guard lock(loading_);
    if (!program_) program_ = make_program(extract_sources(images_, name_), validates);
    images_.clear();
    copies_.clear();
  }
  kernels_.resize(program_->kernels().size());
  is_loaded_ = true;
}

Kernel& Code::kernel(size_t index) {
  if (!kernels_[index]) kernels_[index] = std::make_unique<Kernel>(program_, index);
  return *kernels_[index];
}

size_t Code::find_kernel(const char* name) const {
  constexpr size_t kMaxListed = 5;
  require(name != nullptr);
  if (const auto index = program_->find_kernel(name)) return *index;
  // A C++ kernel's name lies inside its mangled one.
  std::string similar;
  size_t count = 0;
  for (const lower::KernelInfo& kernel : program_->kernels()) {
    const bool is_listed = program_->kernels().size() <= kMaxListed || kernel.name.find(name) != std::string::npos;
    if (is_listed && count++ < kMaxListed) similar += (similar.empty() ? "; it has " : ", ") + kernel.name;
  }
  refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel named '{}'{}", name, similar);
}

}  // namespace softwarp::device

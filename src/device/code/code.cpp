#include "device/code/code.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "device/leniency.hpp"
#include "device/objects.hpp"
#include "device/properties.hpp"
#include "image/image.hpp"
#include "image/target.hpp"
#include "ptx/lexer.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// Checking more than this at once would delay programs that use a few kernels of thousands.
constexpr size_t kMaxValidatedBytes = 256 << 10;
// Under --strict, for PTX that ptxas has not seen.
constexpr size_t kMaxStrictlyValidatedBytes = 512 << 10;
constexpr size_t kMaxLoweredBytes = 64 << 10;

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

void tolerate_ptx(const std::string& lapse) {
  tolerate(lapse.ends_with(ptx::kUnknownVersion) ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX, "{}",
           lapse);
}

// Text runs whatever its target, since there is no other to choose, and most of it needs nothing new. Within the
// device's generation that is not even a lapse: compilers write the target of whichever GPU they ran on.
Contents contents_of_text(std::string_view text, const image::Target& target, const std::string& name) {
  const unsigned arch = settings().arch;
  if (!target.runs_on(arch) && (target.suffix != 0 || target.arch / 10 != arch / 10)) {
    tolerate(CUDA_ERROR_INVALID_PTX, "{} is for {}, and the device is sm_{} (run with --arch sm_{})", name,
             target.name(), arch, target.arch);
  }
  return {{{name, std::string(text.substr(0, text.find('\0'))), tolerate_ptx}}};
}

void check_static_shared(const std::string& kernel, uint32_t bytes) {
  if (bytes <= architecture().block_shared_bytes) return;
  refuse(CUDA_ERROR_INVALID_PTX, "{} has {} bytes of static shared memory, and a block of sm_{} has at most {}", kernel,
         bytes, architecture().number, architecture().block_shared_bytes);
}

// A GPU compiles all of a module's kernels at once, and so fails for any.
void lower_every_kernel(const lower::Program& program) {
  for (size_t index = 0; index < program.kernels().size(); ++index) {
    try {
      check_static_shared(program.kernels()[index].name, program.lower(index).static_shared_bytes);
    } catch (const Error& error) {
      if (error.failure() == Failure::Limit) throw Error(Failure::InvalidPtx, error.what());
      if (error.failure() != Failure::Unsupported) throw;
    }
  }
}

}  // namespace

Contents extract_contents(std::span<const Bytes> images, const std::string& name) {
  if (images.size() == 1) {
    const std::string_view text(reinterpret_cast<const char*>(images[0].data()), images[0].size());
    if (text.starts_with(kPackedMagic)) return {unpack_sources(text), {.limits_registers = true}};
    if (const auto target = image::target_of(text))
      return contents_of_text(text, *target, name.empty() ? "module.ptx" : name);
  }
  image::Choice choice = read_image([&] { return image::choose_ptx(images, settings().arch); });
  if (choice.outcome != image::Choice::Outcome::Found) throw Refusal(CUDA_ERROR_NO_BINARY_FOR_GPU, choice.remedy);
  Contents contents{.machine_code =
                        read_image([&] { return image::survey_machine_code(images, settings().arch, is_vigilant()); })};
  if (!contents.machine_code.misfit.empty())
    tolerate(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image: {}", contents.machine_code.misfit);
  for (image::PtxText& module : choice.modules) {
    if (module.text.find(".version") == std::string::npos) {
      refuse(CUDA_ERROR_INVALID_IMAGE, "{} is not a fatbin or a cubin, and has no .version as PTX would",
             name.empty() ? "the image" : name);
    }
    const bool is_renamed = !name.empty() && choice.modules.size() == 1;
    contents.sources.push_back({is_renamed ? name : module.name, std::move(module.text),
                                contents.machine_code.is_assembled ? nullptr : tolerate_ptx});
  }
  return contents;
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
  const bool is_unproven = !sources.empty() && sources.front().on_lapse;
  auto program = std::make_shared<const lower::Program>(std::move(sources));
  const bool is_thorough = is_strict() && is_unproven && program->text_bytes() <= kMaxStrictlyValidatedBytes;
  if (is_thorough || (validates && program->text_bytes() <= kMaxValidatedBytes)) program->validate();
  if (is_thorough && program->text_bytes() <= kMaxLoweredBytes) lower_every_kernel(*program);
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
    if (!program_) {
      Contents contents = extract_contents(images_, name_);
      program_ = make_program(std::move(contents.sources), validates);
      machine_code_ = std::move(contents.machine_code);
      machine_code_.limits_registers |= limits_registers || max_threads != 0;
    }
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

const Demands& Code::demands(size_t index) {
  if (const auto known = demands_.find(index); known != demands_.end()) return known->second;
  Kernel& lowered = kernel(index);
  Demands found;
  {
    const Unlocked unlocked;
    check_static_shared(lowered.info().name, lowered.resources().static_shared_bytes);
    found = find_demands(*program_, index, lowered.unit(), machine_code_);
  }
  return demands_.emplace(index, found).first->second;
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

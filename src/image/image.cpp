#include "image/image.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "image/bytes.hpp"
#include "image/elf.hpp"
#include "image/fatbin.hpp"
#include "image/target.hpp"

namespace softwarp::image {
namespace {

constexpr const char* kFatbinMagic = "\x50\xED\x55\xBA";
constexpr const char* kWrapperMagic = "\xB1\x43\x62\x46";

// What nvcc registers for each source file.
struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const void* fatbin;
  const void* const* linked_fatbins;  // in version 2: ended by a null
};

// Reads no further than a NUL, since the image may be a very short text.
bool has_magic(const void* image, const char* magic) {
  return std::strncmp(static_cast<const char*>(image), magic, std::strlen(magic)) == 0;
}

// The caller gave no size, so the image's own headers are believed, up to the limit.
Bytes unbounded(const void* image) {
  if (image == nullptr) fail(Failure::InvalidInput, "a module's image is a null pointer");
  return {static_cast<const std::byte*>(image), kMaxImageBytes};
}

std::vector<Bytes> unwrap(Bytes bytes) {
  const auto wrapper = read<Wrapper>(bytes, 0, "a fatbin's wrapper");
  std::vector<Bytes> images;
  if (wrapper.version == 2 && wrapper.linked_fatbins != nullptr) {
    for (const void* const* fatbin = wrapper.linked_fatbins; *fatbin != nullptr; ++fatbin) {
      images.push_back(fatbin_extent(unbounded(*fatbin)));
    }
  }
  if (images.empty()) images.push_back(fatbin_extent(unbounded(wrapper.fatbin)));
  return images;
}

std::string names_of(const std::vector<Target>& targets) {
  std::vector<std::string> names;
  std::string list;
  for (const Target& target : targets) {
    if (std::find(names.begin(), names.end(), target.name()) != names.end()) continue;
    list += (names.empty() ? "" : ", ") + target.name();
    names.push_back(target.name());
  }
  return list;
}

Choice no_ptx(const std::vector<Target>& machine_code) {
  return {
      Choice::Outcome::NoPtx,
      {},
      fmt::format("a module has no PTX, which is all that Softwarp runs{}. Build it under 'softwarp run', or keep "
                  "its PTX with nvcc's -arch=sm_80 or -lineinfo",
                  machine_code.empty() ? "" : fmt::format(" (it has machine code for {})", names_of(machine_code)))};
}

Choice only_newer(const std::vector<Target>& offered, unsigned arch) {
  const auto lowest = std::min_element(offered.begin(), offered.end(), [](auto a, auto b) { return a.arch < b.arch; });
  return {Choice::Outcome::OnlyNewerPtx,
          {},
          fmt::format("a module has PTX only for {0}, and the device is sm_{1}. Run with --arch sm_{2} "
                      "(SOFTWARP_ARCH=sm_{2}), or build for sm_{1}",
                      names_of(offered), arch, lowest->arch)};
}

Choice accept(std::vector<std::string> texts, std::string_view name, unsigned arch) {
  if (texts.empty()) return no_ptx({});
  Choice choice;
  for (std::string& text : texts) {
    if (const auto target = target_of(text); target && !target->runs_on(arch)) return only_newer({*target}, arch);
    choice.modules.push_back({std::string(name), std::move(text)});
  }
  return choice;
}

std::string name_of(const FatbinEntry& entry) {
  const std::string_view file = entry.source.substr(entry.source.rfind('/') + 1);
  return fmt::format("{}.{}.ptx", file.empty() ? "fatbin" : file.substr(0, file.find(' ')), entry.target.name());
}

Choice choose_from_fatbin(Bytes fatbin, unsigned arch) {
  std::vector<FatbinEntry> entries = fatbin_entries(fatbin);
  // What runs here comes first, the newest foremost. PTX as such beats a cubin's copy, which has lost its source
  // lines; a portable target beats its variant, whose extra instructions may be unsupported.
  const auto rank = [&](const FatbinEntry& entry) {
    const bool runs = entry.target.runs_on(arch);
    return std::tuple(runs, entry.kind == FatbinEntry::Kind::Ptx, entry.target.arch, entry.target.suffix == 0);
  };
  std::sort(entries.begin(), entries.end(), [&](const auto& a, const auto& b) { return rank(a) > rank(b); });

  std::vector<Target> newer;
  std::vector<Target> machine_code;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind == FatbinEntry::Kind::Ptx && !entry.target.runs_on(arch)) {
      newer.push_back(entry.target);
      continue;
    }
    std::vector<std::string> texts = entry.ptx();
    if (texts.empty()) {
      if (entry.kind == FatbinEntry::Kind::Cubin) machine_code.push_back(entry.target);
      continue;
    }
    // A cubin may have been assembled from PTX that is older than itself.
    const Target target = target_of(texts.front()).value_or(entry.target);
    if (target.runs_on(arch)) return accept(std::move(texts), name_of(entry), arch);
    newer.push_back(target);
  }
  return newer.empty() ? no_ptx(machine_code) : only_newer(newer, arch);
}

// nvcc may link libcudadevrt into any program with -rdc. It works only on NVIDIA's driver, and lower/ has its own.
bool is_device_runtime(Bytes image) {
  if (!as_text(image).starts_with(kFatbinMagic)) return false;
  for (const FatbinEntry& entry : fatbin_entries(image)) {
    if (entry.kind != FatbinEntry::Kind::Ptx) continue;
    for (const std::string& text : entry.ptx()) {
      if (text.find("_cuda_device_runtime_cu_") != std::string::npos) return true;
    }
  }
  return false;
}

Choice choose_from(Bytes image, unsigned arch) {
  if (as_text(image).starts_with(kFatbinMagic)) return choose_from_fatbin(image, arch);
  if (is_elf(image)) return accept(Elf(image).embedded_ptx(), "cubin.ptx", arch);
  const std::string_view text = until_nul(as_text(image));
  if (text.size() > kMaxModuleBytes) fail(Failure::Limit, "a module has more than {} bytes of PTX", kMaxModuleBytes);
  std::vector<std::string> texts;
  texts.emplace_back(text);
  return accept(std::move(texts), "module.ptx", arch);
}

}  // namespace

std::vector<Bytes> delimit(const void* image) {
  const Bytes bytes = unbounded(image);
  if (has_magic(image, kWrapperMagic)) return unwrap(bytes);
  if (has_magic(image, kFatbinMagic)) return {fatbin_extent(bytes)};
  if (has_magic(image, ELFMAG)) return {bytes.first(Elf(bytes).size())};
  return {bytes.first(strnlen(static_cast<const char*>(image), kMaxModuleBytes + 1))};
}

Choice choose_ptx(std::span<const Bytes> images, unsigned arch) {
  if (images.empty()) return no_ptx({});
  Choice all;
  for (const Bytes image : images) {
    if (images.size() > 1 && is_device_runtime(image)) continue;
    Choice choice = choose_from(image, arch);
    if (choice.outcome != Choice::Outcome::Found) return choice;
    for (PtxText& module : choice.modules) all.modules.push_back(std::move(module));
  }
  return all;
}

}  // namespace softwarp::image

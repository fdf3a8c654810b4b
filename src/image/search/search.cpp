#include "image/search/search.hpp"

#include <elf.h>

#include <unordered_map>

#include "image/elf.hpp"
#include "image/fatbin.hpp"
#include "image/search/text.hpp"

namespace softwarp::image {
namespace {

std::string_view first_word(std::string_view text) {
  const auto is_in_word = [](char c) { return !is_space(c) && c != '/'; };
  return text.substr(0, std::max<size_t>(leading(text, is_in_word).size(), 1));
}

// One that is restored shares its instruction's line.
std::string_view after_loc(std::string_view text) {
  for (bool is_label = true; !text.empty(); text = after_comments(text)) {
    const std::string_view word = first_word(text);
    const bool is_number = std::isdigit(static_cast<unsigned char>(word[0])) || word[0] == ',' || word[0] == '+';
    if (!is_label && !is_number && word != "function_name" && word != "inlined_at") break;
    is_label = word == "function_name";
    text.remove_prefix(word.size());
  }
  return text;
}

// The same for a module and for the copy in its cubin, which has lost its comments and its debugging data.
size_t fingerprint(std::string_view text) {
  std::string code;
  for (text = after_comments(text); !text.empty(); text = after_comments(text)) {
    const std::string_view word = first_word(text);
    if (word == ".section") break;
    if (word == ".loc") {
      text = after_loc(text);
    } else if (word == ".file") {
      text = from(text, text.find('\n'));
    } else {
      code += word;
      text.remove_prefix(word.size());
    }
  }
  return std::hash<std::string>()(code);
}

class Collector {
 public:
  explicit Collector(Findings& findings) : findings_(findings) {}

  void add(FoundModule module, bool is_cubins_copy = false) {
    bytes_ += module.text.size();
    if (module.text.size() > kMaxModuleBytes || bytes_ > kMaxImageBytes) {
      fail(Failure::Limit, "there is too much PTX: the limits are {} bytes a module and {} a file", kMaxModuleBytes,
           kMaxImageBytes);
    }
    const auto [known, is_new] = indices_.try_emplace(fingerprint(module.text), findings_.modules.size());
    if (!is_new) {
      findings_.modules[known->second].copies += !is_cubins_copy;
      return;
    }
    module.target = target_of(module.text);
    findings_.modules.push_back(std::move(module));
  }

  // Adds the PTX that an image has as such, or else that which its cubins carry.
  void add(const EmbeddedImage& image, FatbinEntry::Kind kind) {
    const bool from_cubin = kind == FatbinEntry::Kind::Cubin;
    const bool is_fatbin = !is_elf(image.bytes);
    const std::string place = fmt::format("{} at byte {}", is_fatbin ? "fatbin" : "cubin", image.offset);
    const auto add_all = [&](std::vector<std::string> texts) {
      for (std::string& text : texts) {
        FoundModule module = {.text = std::move(text), .place = place, .relocatable = image.relocatable};
        if (from_cubin) module.repairs.push_back("recovered from a cubin's line information, which has no comments");
        add(std::move(module), from_cubin);
      }
    };
    try {
      if (!is_fatbin) {
        if (from_cubin) add_all(Elf(image.bytes).embedded_ptx());
        return;
      }
      for (const FatbinEntry& entry : fatbin_entries(image.bytes)) {
        if (entry.kind == kind) add_all(entry.ptx());
      }
    } catch (const Error& error) {
      if (error.failure() == Failure::Limit) throw;
      findings_.warnings.push_back(fmt::format("{}: {}", place, error.what()));
    }
  }

 private:
  Findings& findings_;
  std::unordered_map<size_t, size_t> indices_;
  uint64_t bytes_ = 0;
};

bool is_cubin(std::string_view text) {
  return text.size() >= sizeof(Elf64_Ehdr) && text[EI_CLASS] == ELFCLASS64 &&
         read<Elf64_Ehdr>(as_bytes(text), 0, "").e_machine == EM_CUDA;
}

// In a program, nvcc keeps the inputs of its device link in a section of their own.
Bytes relocatable_section(Bytes file) {
  try {
    return is_elf(file) ? Elf(file).section("__nv_relfatbin") : Bytes();
  } catch (const Error&) {
    return {};  // the images in a damaged program may still be whole
  }
}

}  // namespace

std::vector<EmbeddedImage> find_images(Bytes file, std::vector<std::string>& warnings) {
  constexpr size_t kMostDamaged = 100;
  const std::string_view text = as_text(file);
  const Bytes relocatable = relocatable_section(file);
  std::vector<EmbeddedImage> images;
  size_t fatbin = text.find(kFatbinSignature);
  size_t elf = text.find(ELFMAG);
  for (size_t damaged = 0; std::min(fatbin, elf) != kNowhere;) {
    const size_t at = std::min(fatbin, elf);
    const Bytes rest = file.subspan(at);
    size_t size = 1;
    try {
      if (at == fatbin || is_cubin(as_text(rest))) {
        size = at == fatbin ? fatbin_extent(rest).size() : Elf(rest).size();
        const bool inside = rest.data() >= relocatable.data() && rest.data() < relocatable.data() + relocatable.size();
        images.push_back({rest.first(size), at, inside});
      }
    } catch (const Error& error) {
      if (++damaged > kMostDamaged) fail(Failure::Limit, "more than {} images are damaged", kMostDamaged);
      warnings.push_back(fmt::format("byte {}: {}", at, error.what()));
    }
    if (fatbin < at + size) fatbin = text.find(kFatbinSignature, at + size);
    if (elf < at + size) elf = text.find(ELFMAG, at + size);
  }
  return images;
}

Findings find_modules(Bytes file, const std::function<void(size_t, size_t)>& progress) {
  Findings findings;
  Collector collector(findings);
  const std::vector<EmbeddedImage> images = find_images(file, findings.warnings);
  findings.images = images.size();
  // PTX as such goes first, so that a cubin's poorer copy of it is the one that is left out.
  size_t steps = 0;
  for (const auto kind : {FatbinEntry::Kind::Ptx, FatbinEntry::Kind::Cubin}) {
    for (const EmbeddedImage& image : images) {
      if (progress) progress(steps++ / 2, images.size());
      collector.add(image, kind);
    }
  }

  size_t start = 0;
  const auto search_up_to = [&](size_t end) {
    for (FoundModule& module : modules_in_text(as_text(file).substr(start, end - start), start)) {
      collector.add(std::move(module));
    }
  };
  for (const EmbeddedImage& image : images) {
    search_up_to(image.offset);
    start = image.offset + image.bytes.size();
  }
  search_up_to(file.size());
  return findings;
}

}  // namespace softwarp::image

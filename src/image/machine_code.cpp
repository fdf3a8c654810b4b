#include "image/machine_code.hpp"

#include <algorithm>

#include "image/elf.hpp"

namespace softwarp::image {
namespace {

// Machine code runs only within its generation.
bool runs_on(const Target& cubin, unsigned arch) { return cubin.runs_on(arch) && cubin.arch / 10 == arch / 10; }

std::string describe_misfit(const Target& cubin, unsigned arch) {
  return fmt::format(
      "a module has machine code for {0}, and nothing for the device's sm_{2} (run with --arch sm_{1}, or build for "
      "sm_{2})",
      cubin.name(), cubin.arch, arch);
}

void survey_cubin(const Elf& cubin, unsigned arch, MachineCode& code) {
  const Target target{cubin.architecture()};
  if (target.arch != 0 && !runs_on(target, arch)) code.misfit = describe_misfit(target, arch);
  for (const auto& [kernel, count] : cubin.register_counts()) code.registers.emplace(kernel, count);
}

// Returns whether it has a cubin.
bool survey_fatbin(Bytes fatbin, unsigned arch, bool wants_foreign, MachineCode& code) {
  const std::vector<FatbinEntry> entries = fatbin_entries(fatbin);
  const auto rank = [&](const FatbinEntry& entry) { return std::pair(runs_on(entry.target, arch), entry.target.arch); };
  const FatbinEntry* best = nullptr;
  bool has_fitting_ptx = false;
  for (const FatbinEntry& entry : entries) {
    code.limits_registers |= entry.limits_registers;
    has_fitting_ptx |= entry.kind == FatbinEntry::Kind::Ptx && entry.target.runs_on(arch);
    if (entry.kind == FatbinEntry::Kind::Cubin && (!best || rank(entry) > rank(*best))) best = &entry;
  }
  if (!best) return false;
  if (runs_on(best->target, arch)) {
    code.registers.merge(best->register_counts());
  } else if (!has_fitting_ptx) {
    code.misfit = describe_misfit(best->target, arch);
  } else if (wants_foreign) {
    code.foreign_registers.merge(best->register_counts());
  }
  return true;
}

}  // namespace

MachineCode survey_machine_code(std::span<const Bytes> images, unsigned arch, bool wants_foreign) {
  MachineCode code{.is_assembled = true};
  for (const Bytes image : images) {
    if (is_elf(image)) {
      survey_cubin(Elf(image), arch, code);
    } else {
      code.is_assembled &=
          as_text(image).starts_with(kFatbinSignature) && survey_fatbin(image, arch, wants_foreign, code);
    }
  }
  return code;
}

}  // namespace softwarp::image

#include "image/elf.hpp"

#include <elf.h>

#include <algorithm>

#include "image/source_lines.hpp"

namespace softwarp::image {

bool is_elf(Bytes bytes) { return as_text(bytes).starts_with(ELFMAG); }

Elf::Elf(Bytes bytes) {
  const auto claim = [&](uint64_t offset, uint64_t size, std::string_view what) {
    const Bytes part = slice(bytes, offset, size, what);
    size_ = std::max(size_, offset + size);
    return part;
  };
  const auto header = read<Elf64_Ehdr>(claim(0, sizeof(Elf64_Ehdr), "an ELF header"), 0, "");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    fail(Failure::InvalidInput, "an ELF file is not 64-bit and little-endian");
  }
  machine_ = header.e_machine;
  architecture_ = static_cast<uint8_t>(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0));
  claim(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "an ELF file's table of segments");
  if (header.e_shoff == 0) return;

  // Counts that overflow the header stand in the first section's entry.
  constexpr std::string_view kTable = "an ELF file's table of sections";
  const auto first = read<Elf64_Shdr>(bytes, header.e_shoff, kTable);
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : static_cast<uint32_t>(first.sh_size);
  names_ = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link;
  const Bytes table = claim(header.e_shoff, count * sizeof(Elf64_Shdr), kTable);
  for (uint64_t i = 0; i < count; ++i) {
    const auto entry = read<Elf64_Shdr>(table, i * sizeof(Elf64_Shdr), kTable);
    if (is_cubin() && entry.sh_type == SHT_LOPROC && entry.sh_info == 0)
      attributes_ = claim(entry.sh_offset, entry.sh_size, "a cubin's attributes");
    // A cubin's shared and local memory are sections of NVIDIA's own types, with a size but no bytes in the file.
    const bool stored = entry.sh_type != SHT_NULL && entry.sh_type != SHT_NOBITS && entry.sh_type < SHT_LOPROC;
    sections_.push_back({entry.sh_name, entry.sh_type, entry.sh_link,
                         stored ? claim(entry.sh_offset, entry.sh_size, "an ELF section") : Bytes()});
  }
}

bool Elf::is_cubin() const { return machine_ == EM_CUDA; }

unsigned Elf::architecture() const { return architecture_; }

std::string_view Elf::strings_from(uint32_t table, uint64_t offset) const {
  if (table >= sections_.size() || offset > sections_[table].data.size()) {
    fail(Failure::InvalidInput, "an ELF file is damaged: a name lies outside its table of strings");
  }
  return as_text(sections_[table].data.subspan(offset));
}

std::string_view Elf::string_at(uint32_t table, uint64_t offset) const {
  // Cut, so that a table with no terminators cannot make reading its names take quadratic time.
  constexpr size_t kLongestName = 4096;
  return until_nul(strings_from(table, offset).substr(0, kLongestName));
}

Bytes Elf::section(std::string_view name) const {
  for (const Section& section : sections_) {
    if (!section.data.empty() && string_at(names_, section.name) == name) return section.data;
  }
  return {};
}

template <typename Record, typename Visit>
void Elf::for_each_record(uint32_t section_type, Visit visit) const {
  const auto section =
      std::find_if(sections_.begin(), sections_.end(), [&](const Section& s) { return s.type == section_type; });
  if (section == sections_.end()) return;
  for (size_t at = 0; at + sizeof(Record) <= section->data.size(); at += sizeof(Record)) {
    visit(read<Record>(section->data, at, ""), section->link);
  }
}

std::vector<Elf::Symbol> Elf::symbols() const {
  std::vector<Symbol> result;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    for_each_record<Elf64_Sym>(type, [&](const Elf64_Sym& symbol, uint32_t strings) {
      result.push_back({string_at(strings, symbol.st_name), symbol.st_shndx != SHN_UNDEF,
                        ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    });
  }
  return result;
}

// They are the attributes that cuobjdump shows as EIATTR_REGCOUNT.
std::vector<std::pair<std::string_view, uint32_t>> Elf::register_counts() const {
  struct Attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t bytes;  // of the value that follows, in the format that has one
  };
  struct Count {
    uint32_t symbol;
    uint32_t registers;
  };
  constexpr uint8_t kFormatWithValue = 4;
  constexpr uint8_t kRegisterCount = 0x2f;
  constexpr std::string_view kWhat = "a cubin's attribute";
  const std::vector<Symbol> names = symbols();
  std::vector<std::pair<std::string_view, uint32_t>> counts;
  for (uint64_t at = 0; at < attributes_.size();) {
    const auto attribute = read<Attribute>(attributes_, at, kWhat);
    at += sizeof attribute;
    if (attribute.format != kFormatWithValue) continue;
    if (attribute.kind == kRegisterCount) {
      const auto count = read<Count>(attributes_, at, kWhat);
      if (count.symbol < names.size()) counts.emplace_back(names[count.symbol].name, count.registers);
    }
    at += attribute.bytes;
  }
  return counts;
}

std::vector<std::string_view> Elf::needed_libraries() const {
  std::vector<std::string_view> result;
  for_each_record<Elf64_Dyn>(SHT_DYNAMIC, [&](const Elf64_Dyn& entry, uint32_t strings) {
    if (entry.d_tag == DT_NEEDED) result.push_back(string_at(strings, entry.d_un.d_val));
  });
  return result;
}

std::map<uint64_t, std::string_view> Elf::relocations(std::string_view name) const {
  const std::vector<Symbol> all = symbols();
  std::map<uint64_t, std::string_view> found;
  for (const auto& [prefix, stride] : {std::pair(".rel", sizeof(Elf64_Rel)), std::pair(".rela", sizeof(Elf64_Rela))}) {
    const Bytes table = section(prefix + std::string(name));
    for (size_t at = 0; at + stride <= table.size(); at += stride) {
      const auto entry = read<Elf64_Rel>(table, at, "");
      if (ELF64_R_SYM(entry.r_info) < all.size()) found[entry.r_offset] = all[ELF64_R_SYM(entry.r_info)].name;
    }
  }
  return found;
}

std::vector<std::string> Elf::embedded_ptx() const {
  std::vector<std::string> modules;
  uint64_t total = 0;
  for (const Section& section : sections_) {
    if (section.data.empty() || !strings_from(names_, section.name).starts_with(".nv_debug_ptx_txt")) continue;
    total += section.data.size();
    if (total > size_) fail(Failure::InvalidInput, "a cubin is damaged: its sections of PTX overlap");
    std::string text(as_text(section.data));
    std::replace(text.begin(), text.end(), '\0', '\n');
    // The linker joins sections of one name, so that several modules may follow each other.
    size_t start = 0;
    for (size_t at = text.find(".version"); at != text.npos && (at = text.find("\n.version", at)) != text.npos;) {
      ++at;
      modules.push_back(text.substr(start, at - start));
      start = at;
    }
    modules.push_back(text.substr(start));
  }
  restore_source_lines(*this, modules);
  return modules;
}

}  // namespace softwarp::image

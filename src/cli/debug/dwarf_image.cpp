#include "cli/debug/dwarf_image.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "ptx/lexer.hpp"

namespace softwarp::cli {
namespace {

using ptx::Token;
using Sections = std::map<std::string_view, std::string>;

template <typename T>
void append(std::string& to, const T& value, size_t bytes = sizeof(T)) {
  to.append(reinterpret_cast<const char*>(&value), bytes);
}

std::string elf_of(const Sections& sections) {
  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> headers(1);
  const auto add = [&](std::string_view name, uint32_t type, const std::string& contents) {
    headers.push_back(
        {.sh_name = uint32_t(names.size()), .sh_type = type, .sh_offset = file.size(), .sh_addralign = 1});
    names.append(name).push_back('\0');
    headers.back().sh_size = contents.size();
    file += contents;
  };
  for (const auto& [name, contents] : sections) add(name, SHT_PROGBITS, contents);
  add(".shstrtab", SHT_STRTAB, names);
  file.resize((file.size() + 7) / 8 * 8);
  const Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                             .e_type = ET_EXEC,
                             .e_version = EV_CURRENT,
                             .e_shoff = file.size(),
                             .e_ehsize = sizeof(Elf64_Ehdr),
                             .e_shentsize = sizeof(Elf64_Shdr),
                             .e_shnum = uint16_t(headers.size()),
                             .e_shstrndx = uint16_t(headers.size() - 1)};
  std::memcpy(file.data(), &header, sizeof header);
  for (const Elf64_Shdr& each : headers) append(file, each);
  return file;
}

// The first pass finds the labels, and the second can use them.
class Assembler {
 public:
  explicit Assembler(const ptx::Text& text) : text_(text) {}

  DwarfImage run() {
    read();
    if (sections_[".debug_info"].empty()) return {};
    sections_.clear();
    symbols_.clear();
    read();
    return {elf_of(sections_), std::move(symbols_)};
  }

 private:
  void read() {
    for (ptx::Lexer lexer(text_, text_.content, 1); !lexer.at(Token::Kind::End);) {
      const Token token = lexer.next();
      if (token.kind == Token::Kind::Word && lexer.at(":")) labels_[token.text] = token.line;
      if (token.text == ".section") read_section(lexer);
    }
  }

  void read_section(ptx::Lexer& lexer) {
    std::string& contents = sections_[lexer.next().text];
    lexer.expect("{");
    while (!lexer.accept("}")) {
      if (lexer.at(Token::Kind::Word)) {
        labels_[lexer.next().text] = contents.size();
        lexer.expect(":");
        continue;
      }
      constexpr std::string_view kWidths[] = {".b8", ".b16", ".b32", ".b64"};
      const auto* width = std::ranges::find(kWidths, lexer.peek().text);
      if (width == std::end(kWidths)) lexer.unexpected("a label, or data such as .b8");
      lexer.next();
      do append(contents, sum(lexer), size_t{1} << (width - kWidths));
      while (lexer.accept(","));
    }
  }

  uint64_t sum(ptx::Lexer& lexer) {
    uint64_t total = lexer.at("-") ? 0 : term(lexer);
    while (lexer.at("+") || lexer.at("-")) {
      const bool adds = lexer.next().text == "+";
      total += adds ? term(lexer) : -term(lexer);
    }
    return total;
  }

  uint64_t term(ptx::Lexer& lexer) {
    if (lexer.at(Token::Kind::Number)) return std::strtoull(std::string(lexer.next().text).c_str(), nullptr, 0);
    if (lexer.at(Token::Kind::Dotted)) {
      lexer.next();
      return 0;  // the start of a section
    }
    const std::string_view name = lexer.expect(Token::Kind::Word, "a number or a name").text;
    if (const auto label = labels_.find(name); label != labels_.end()) return label->second;
    symbols_.emplace_back(name);
    return DwarfImage::kFirstSymbol + ((symbols_.size() - 1) << DwarfImage::kSymbolShift);
  }

  const ptx::Text& text_;
  Sections sections_;
  std::map<std::string_view, uint64_t> labels_;
  std::vector<std::string> symbols_;
};

}  // namespace

DwarfImage DwarfImage::assemble(const std::string& module_name, std::string_view ptx) {
  if (ptx.find(".debug_info") == std::string_view::npos) return {};
  const ptx::Text text{module_name, ptx};
  return Assembler(text).run();
}

}  // namespace softwarp::cli

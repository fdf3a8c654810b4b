#include "image/line_table.hpp"

namespace softwarp::image {
namespace {

constexpr std::string_view kWhat = "a table of source lines";

enum Opcode : uint8_t { kExtended, kCopy, kAdvance, kAdvanceLine, kSetFile, kConstantAdvance = 8, kFixedAdvance };
enum ExtendedOpcode : uint8_t { kEndSequence = 1, kSetAddress, kInlinedCall = 0x90 };

struct Cursor {
  Bytes bytes;
  uint64_t at = 0;

  template <typename T>
  T next() {
    const T value = read<T>(bytes, at, kWhat);
    at += sizeof value;
    return value;
  }
  uint64_t number(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift = std::min(shift + 7, 56U)) {
      const auto byte = next<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte & 0x40 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
  }
  std::string_view text() {
    const std::string_view found = until_nul(as_text(slice(bytes, at, bytes.size() - at, kWhat)));
    at += found.size() + 1;
    return found;
  }
};

// ptxas leaves a path's octal escapes as they are, and may take the backslash of the last for the end of its folder.
std::string path_of(std::string_view folder, std::string_view name) {
  constexpr size_t kLongestFolder = 4096;
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  const bool splits_escape = folder.find('\\') != folder.npos && name.find_first_not_of("01234567") >= 3;
  return fmt::format("{}{}{}", folder.substr(0, kLongestFolder), splits_escape ? '\\' : '/', name);
}

class Program {
 public:
  Program(LineTable& table, Cursor cursor) : table_(table), in_(cursor), first_file_(table.files.size()) {}

  void run() {
    read_header();
    while (in_.at < in_.bytes.size()) step(in_.next<uint8_t>());
  }

 private:
  void read_header() {
    const auto version = in_.next<uint16_t>();
    const auto header_bytes = in_.next<uint32_t>();
    const uint64_t start = in_.at + header_bytes;
    step_bytes_ = in_.next<uint8_t>();
    in_.at += version >= 4 ? 2 : 1;
    line_base_ = in_.next<int8_t>();
    line_range_ = in_.next<uint8_t>();
    first_special_ = in_.next<uint8_t>();
    if (version > 4 || !line_range_ || !first_special_) fail(Failure::InvalidInput, "{} has an unknown form", kWhat);
    operand_counts_ = slice(in_.bytes, in_.at, first_special_ - 1, kWhat);
    in_.at += operand_counts_.size();
    std::vector<std::string_view> folders{""};
    for (std::string_view folder = in_.text(); !folder.empty(); folder = in_.text()) folders.push_back(folder);
    for (std::string_view name = in_.text(); !name.empty(); name = in_.text()) {
      const uint64_t folder = in_.number();
      in_.number();
      in_.number();
      table_.files.push_back(path_of(folder < folders.size() ? folders[folder] : "", name));
    }
    // The header ends with where this program's names start among the strings of a linked file.
    if (in_.at + sizeof(uint32_t) <= start) first_name_ = in_.next<uint32_t>();
    in_.at = start;
  }

  void add_row() {
    LineTable::Row row = row_;
    row.file = row.file && row.file <= table_.files.size() - first_file_ ? first_file_ + row.file - 1 : 0;
    if (row.caller > sequence_.rows.size()) row.caller = 0;
    sequence_.rows.push_back(row);
  }

  void step_extended() {
    const uint64_t length = in_.number();
    const uint64_t end = in_.at + slice(in_.bytes, in_.at, length, kWhat).size();
    switch (length ? in_.next<uint8_t>() : 0) {
      case kEndSequence:
        table_.sequences.push_back(std::move(sequence_));
        sequence_ = {};
        row_ = kFirstRow;
        break;
      case kSetAddress:
        if (sequence_.rows.empty()) sequence_.position = in_.at;
        row_.address = in_.next<uint64_t>();
        break;
      case kInlinedCall:
        row_.caller = in_.number();
        row_.function = first_name_ + in_.number();
        break;
      default: break;
    }
    in_.at = end;
  }

  void step(uint8_t opcode) {
    if (opcode >= first_special_) {
      row_.address += uint64_t{step_bytes_} * ((opcode - first_special_) / line_range_);
      row_.line += line_base_ + (opcode - first_special_) % line_range_;
      return add_row();
    }
    switch (opcode) {
      case kExtended: step_extended(); break;
      case kCopy: add_row(); break;
      case kAdvance: row_.address += step_bytes_ * in_.number(); break;
      case kAdvanceLine: row_.line += in_.number(true); break;
      case kSetFile: row_.file = in_.number(); break;
      case kConstantAdvance: row_.address += uint64_t{step_bytes_} * ((255 - first_special_) / line_range_); break;
      case kFixedAdvance: row_.address += in_.next<uint16_t>(); break;
      default:
        for (unsigned i = 0; i < unsigned(operand_counts_[opcode - 1]); ++i) in_.number();
    }
  }

  static constexpr LineTable::Row kFirstRow{.file = 1, .line = 1};

  LineTable& table_;
  Cursor in_;
  size_t first_file_;
  uint32_t first_name_ = 0;
  uint8_t step_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 1;
  uint8_t first_special_ = 1;
  Bytes operand_counts_;
  LineTable::Row row_ = kFirstRow;
  LineTable::Sequence sequence_;
};

}  // namespace

LineTable::LineTable(Bytes section) {
  for (Cursor in{section}; in.at < section.size();) {
    const auto length = in.next<uint32_t>();
    const uint64_t end = in.at + slice(section, in.at, length, kWhat).size();
    if (length) Program(*this, {section.first(end), in.at}).run();
    in.at = end;
  }
}

}  // namespace softwarp::image

#include "cli/debug/debug_info.hpp"

#include <dwarf.h>
#include <libelf.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/debug/dwarf_image.hpp"
#include "cli/debug/dwarf_types.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using Dies = std::vector<Dwarf_Die>;

// A register's number is its name, read as one big-endian integer.
std::string register_name(uint64_t number) {
  std::string name;
  for (; number; number >>= 8) name.insert(name.begin(), char(number));
  return name;
}

// Works out one piece of a location at a time.
class Locator {
 public:
  Locator(const Inferior& inferior, const std::vector<std::string>& symbols) : inferior_(inferior), symbols_(symbols) {}

  Value run(const TypePtr& type, std::span<const Dwarf_Op> steps) {
    Bytes pieces;
    for (const Dwarf_Op& step : steps) {
      if (step.atom != DW_OP_piece) {
        take(step);
        continue;
      }
      const Bytes piece = bytes_of(result(array_of(builtin_type("u8"), step.number)), inferior_);
      pieces.insert(pieces.end(), piece.begin(), piece.end());
      stack_.clear();
      is_value_ = false;
    }
    if (pieces.empty()) return result(type);
    pieces.resize(type->bytes);
    return {.type = type, .bytes = std::move(pieces)};
  }

 private:
  [[noreturn]] static void absent(std::string_view why) { fail(Failure::InvalidInput, "{}", why); }

  uint64_t pop() {
    if (stack_.empty()) absent("optimised out");
    const uint64_t top = stack_.back();
    stack_.pop_back();
    return top;
  }

  uint64_t read_register(uint64_t number) const {
    const std::optional<uint64_t> bits = inferior_.register_named(register_name(number));
    if (!bits) absent("not set yet");
    return *bits;
  }

  void push_address(uint64_t address) {
    const uint64_t index = (address - DwarfImage::kFirstSymbol) >> DwarfImage::kSymbolShift;
    const std::optional<debug::Symbol> symbol =
        index < symbols_.size() ? inferior_.symbol_named(symbols_[index]) : std::nullopt;
    if (!symbol) absent("optimised out");
    space_ = symbol->place.space;
    symbol_bytes_ = symbol->bytes;
    stack_.push_back(symbol->place.address + uint32_t(address));
  }

  void take(const Dwarf_Op& step) {
    switch (step.atom) {
      case DW_OP_addr: return push_address(step.number);
      case DW_OP_regx: stack_.push_back(read_register(step.number)); [[fallthrough]];
      case DW_OP_stack_value: is_value_ = true; return;
      case DW_OP_bregx: return stack_.push_back(read_register(step.number) + step.number2);
      case DW_OP_plus_uconst: return stack_.push_back(pop() + step.number);
      case DW_OP_plus: return stack_.push_back(pop() + pop());
      case DW_OP_constu:
      case DW_OP_consts: return stack_.push_back(step.number);
      case DW_OP_deref: {
        const Value pointer{builtin_type("u64"), Place{std::exchange(space_, debug::Space::Generic), pop()}};
        return stack_.push_back(integer_of(pointer, inferior_));
      }
      default:
        if (step.atom < DW_OP_lit0 || step.atom > DW_OP_lit31)
          absent(fmt::format("at a location with the DWARF operation {:#x}, which is not supported", step.atom));
        return stack_.push_back(step.atom - DW_OP_lit0);
    }
  }

  Value result(TypePtr type) {
    if (is_value_) return Value::of_bits(type, pop());
    // Dynamic shared memory has its size from the launch.
    if (type->kind == Type::Kind::Array && !type->bytes && type->target()->bytes)
      type = array_of(type->target(), symbol_bytes_ / type->target()->bytes);
    return {type, Place{space_, pop()}};
  }

  const Inferior& inferior_;
  const std::vector<std::string>& symbols_;
  std::vector<uint64_t> stack_;
  debug::Space space_ = debug::Space::Generic;
  uint64_t symbol_bytes_ = 0;
  bool is_value_ = false;
};

Value locate(Dwarf_Die die, uint32_t ptx_line, const std::vector<std::string>& symbols, const Inferior& inferior) {
  const TypePtr type = type_of(die);
  if (const auto constant = number_of(die, DW_AT_const_value)) return Value::of_bits(type, *constant);
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(&die, DW_AT_location, &attribute), ptx_line, &steps, &count, 1) != 1) count = 0;
  try {
    return Locator(inferior, symbols).run(type, {steps, count});
  } catch (const Error& error) {
    return {.type = type, .absence = error.what()};
  }
}

bool is_variable(Dwarf_Die die) {
  return dwarf_tag(&die) == DW_TAG_variable || dwarf_tag(&die) == DW_TAG_formal_parameter;
}

// Adds a scope's variables to the last level, and a level for each call that is inlined at this line.
void descend(Dwarf_Die scope, uint32_t ptx_line, std::vector<Dies>& levels) {
  Dies own;
  std::ranges::copy_if(children_of(scope), std::back_inserter(own), is_variable);
  levels.back().insert(levels.back().begin(), own.begin(), own.end());
  for (Dwarf_Die child : children_of(scope)) {
    if (is_variable(child) || dwarf_haspc(&child, ptx_line) != 1) continue;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) levels.emplace_back();
    return descend(child, ptx_line, levels);
  }
}

}  // namespace

struct DebugInfo::Reader {
  DwarfImage image;
  Elf* elf = nullptr;
  Dwarf* dwarf = nullptr;
  Dies functions;
  Dies globals;

  ~Reader() {
    dwarf_end(dwarf);
    elf_end(elf);
  }

  void index(Dwarf_Die scope) {
    for (Dwarf_Die child : children_of(scope)) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_variable && dwarf_hasattr(&child, DW_AT_location)) globals.push_back(child);
      if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_low_pc)) functions.push_back(child);
      if (tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type) index(child);
    }
  }
};

DebugInfo::DebugInfo(const std::string& module_name, std::string_view ptx) : reader_(std::make_unique<Reader>()) {
  Reader& r = *reader_;
  r.image = DwarfImage::assemble(module_name, ptx);
  if (r.image.elf.empty()) return;
  elf_version(EV_CURRENT);
  r.elf = elf_memory(r.image.elf.data(), r.image.elf.size());
  r.dwarf = dwarf_begin_elf(r.elf, DWARF_C_READ, nullptr);
  if (!r.dwarf) fail(Failure::InvalidInput, "cannot read the DWARF of {}: {}", module_name, dwarf_errmsg(-1));
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr; dwarf_get_units(r.dwarf, at, &at, nullptr, nullptr, &unit, nullptr) == 0;) r.index(unit);
}

DebugInfo::~DebugInfo() = default;

std::string DebugInfo::inlined_function(uint32_t ptx_line) const {
  std::string name;
  for (Dies scopes = reader_->functions;;) {
    const auto found = std::ranges::find_if(scopes, [&](Dwarf_Die die) { return dwarf_haspc(&die, ptx_line) == 1; });
    if (found == scopes.end()) return name;
    if (dwarf_tag(&*found) == DW_TAG_inlined_subroutine) name = name_of(*found);
    scopes = children_of(*found);
  }
}

std::vector<Variable> DebugInfo::variables(const debug::Frame& frame, bool is_innermost) const {
  std::vector<Dies> levels(1);
  for (Dwarf_Die function : reader_->functions) {
    if (dwarf_haspc(&function, frame.ptx_line) == 1) descend(function, frame.ptx_line, levels);
  }
  std::vector<Variable> found;
  const auto add = [&](Dwarf_Die die, Variable::Kind kind) {
    if (name_of(die).empty()) return;
    found.push_back({kind, name_of(die), [die, line = frame.ptx_line, this](const Inferior& inferior) {
                       return locate(die, line, reader_->image.symbols, inferior);
                     }});
  };
  // A -G build has one frame for all the calls that are inlined at a line.
  const size_t own = std::min<size_t>(frame.inline_depth, levels.size() - 1);
  for (size_t level = is_innermost ? levels.size() : own + 1; level-- > own;) {
    for (Dwarf_Die die : levels[level])
      add(die, dwarf_tag(&die) == DW_TAG_formal_parameter && level == own ? Variable::Kind::Argument
                                                                          : Variable::Kind::Local);
  }
  for (const Dwarf_Die die : reader_->globals) add(die, Variable::Kind::Global);
  return found;
}

}  // namespace softwarp::cli

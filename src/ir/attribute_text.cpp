// Each attribute's fields are listed once, for a visitor that either prints or parses them.
#include <algorithm>
#include <charconv>

#include "ir/text.hpp"

namespace softwarp::ir {
namespace {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

// Each method takes a field's value and returns its new one.
class Fields {
 public:
  // `names` lists an enumeration's words; "-" stands for a value that is not written.
  template <typename T>
  T choice(T value, std::string_view names, std::string_view prefix = "") {
    return static_cast<T>(visit_choice(static_cast<size_t>(value), split(names, ' '), prefix));
  }
  bool flag(bool value, std::string_view name) { return visit_choice(value, {"-", name}, ""); }
  virtual uint64_t number(uint64_t value, std::string_view prefix) = 0;

 protected:
  ~Fields() = default;
  virtual size_t visit_choice(size_t value, const std::vector<std::string_view>& names, std::string_view prefix) = 0;
};

constexpr std::string_view kRoundings = "- rz rm rp";
constexpr std::string_view kElements = "f16 bf16 tf32 f32 f64 e4m3 e5m2 s8 u8 s4 u4 b1 s32";
constexpr std::string_view kCollectives = "- align shuffle ballot match add min_s min_u max_s max_u and or xor";
constexpr std::string_view kRoutines = ""
#define ROUTINE(name, function, effect) #function " "
#include "ir/routines.def"
#undef ROUTINE
    ;

FloatMode visit(Fields& f, FloatMode m) {
  m.relations = f.choice(m.relations, "- eq gt ge lt le ne num nan equ gtu geu ltu leu neu true");
  m.rounding = f.choice(m.rounding, kRoundings);
  m.ftz = f.flag(m.ftz, "ftz");
  m.ftz_is_optional = f.flag(m.ftz_is_optional, "optional");
  m.contractible = f.flag(m.contractible, "contractible");
  return m;
}

Access visit(Fields& f, Access a) {
  a.space = f.choice(a.space, "global shared local const param generic");
  a.atomic = f.choice(a.atomic,
                      "- add min_s min_u max_s max_u and or xor inc dec exch cas "
                      "fadd half_add half_min half_max brain_add brain_min brain_max");
  a.bytes = f.number(a.bytes, "bytes");
  a.order = f.choice(a.order, "- volatile relaxed acquire release acq_rel seq_cst");
  a.scope = f.choice(a.scope, "block cluster - system");
  a.invariant = f.flag(a.invariant, "invariant");
  a.async = f.flag(a.async, "async");
  a.internal = f.flag(a.internal, "internal");
  return a;
}

MmaShape visit(Fields& f, MmaShape s) {
  s.m = f.number(s.m, "m");
  s.k = f.number(s.k, "k");
  s.d = f.choice(s.d, kElements, "d_");
  s.a = f.choice(s.a, kElements, "a_");
  s.b = f.choice(s.b, kElements, "b_");
  s.c = f.choice(s.c, kElements, "c_");
  s.a_by_columns = f.flag(s.a_by_columns, "a_by_columns");
  s.b_by_rows = f.flag(s.b_by_rows, "b_by_rows");
  s.saturates = f.flag(s.saturates, "saturates");
  s.exclusive_or = f.flag(s.exclusive_or, "xor");
  s.sparse = f.flag(s.sparse, "sparse");
  s.selector = f.number(s.selector, "selector");
  s.rounding = f.choice(s.rounding, kRoundings);
  return s;
}

BarrierMode visit(Fields& f, BarrierMode m) {
  m.kind = f.choice(m.kind, "- arrive count");
  m.aligned = f.flag(m.aligned, "aligned");
  return m;
}

Wait visit(Fields& f, Wait w) {
  w.kind = f.choice(w.kind, "poll poll_in_block phase turn warp block");
  w.collective = f.choice(w.collective, kCollectives);
  w.barrier = visit(f, w.barrier);
  w.whole_block = f.flag(w.whole_block, "whole");
  return w;
}

Attribute visit(Fields& f, AttributeKind kind, Attribute a) {
  switch (kind) {
    case AttributeKind::None: return {};
    case AttributeKind::Number: return f.number(a.bits(), "");
    case AttributeKind::Float: return visit(f, a.as<FloatMode>());
    case AttributeKind::Access: return visit(f, a.as<Access>());
    case AttributeKind::Mma: return visit(f, a.as<MmaShape>());
    case AttributeKind::Barrier: return visit(f, a.as<BarrierMode>());
    case AttributeKind::Wait: return visit(f, a.as<Wait>());
    case AttributeKind::Collective: return f.choice(a.as<Collective>(), kCollectives);
    case AttributeKind::Note:
      return f.choice(a.as<NoteKind>(), "instruction async_commit async_wait local_object probe");
    case AttributeKind::Special:
      return f.choice(a.as<Special>(),
                      "thread_x thread_y thread_z block_size_x block_size_y block_size_z block_x block_y block_z "
                      "grid_size_x grid_size_y grid_size_z cluster_size_x cluster_size_y cluster_size_z cluster_rank "
                      "is_explicit_cluster lane warp processor processor_count dynamic_shared_bytes "
                      "local_bytes significand exponent_min exponent_max "
                      "shared_window constant_bank parameters grid_id grid_workspace local_memory");
    case AttributeKind::Failure:
      return f.choice(
          a.as<Failure>(),
          "invalid_input invalid_ptx unsupported limit out_of_memory internal illegal_address "
          "misaligned_address illegal_instruction invalid_pc stack_overflow trap assertion deadlock timeout");
    case AttributeKind::Param: {
      const auto field = a.as<ParamField>();
      return ParamField{uint32_t(f.number(field.offset, "at")), uint32_t(f.number(field.bytes, "bytes"))};
    }
    case AttributeKind::Routine: {
      const auto use = a.as<RoutineUse>();
      return RoutineUse{f.choice(use.id, kRoutines), uint32_t(f.number(use.variant, "variant"))};
    }
  }
  return {};
}

class Printer final : public Fields {
 public:
  std::string text;

  uint64_t number(uint64_t value, std::string_view prefix) override {
    if (value || prefix.empty()) text += fmt::format(".{}{}", prefix, value);
    return value;
  }

 private:
  size_t visit_choice(size_t value, const std::vector<std::string_view>& names, std::string_view prefix) override {
    if (value >= names.size()) fail(Failure::Internal, "an attribute's value {} has no name", value);
    if (names[value] != "-") text.append(".").append(prefix).append(names[value]);
    return value;
  }
};

class Parser final : public Fields {
 public:
  explicit Parser(std::string_view text) : words(split(text, '.')) {}
  std::vector<std::string_view> words;

  uint64_t number(uint64_t, std::string_view prefix) override {
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (!word->starts_with(prefix)) continue;
      uint64_t value = 0;
      const auto [end, error] = std::from_chars(word->begin() + prefix.size(), word->end(), value);
      if (error != std::errc() || end != word->end()) continue;
      words.erase(word);
      return value;
    }
    return 0;
  }

 private:
  size_t visit_choice(size_t, const std::vector<std::string_view>& names, std::string_view prefix) override {
    for (size_t i = 0; i < names.size(); ++i) {
      if (std::erase(words, std::string(prefix).append(names[i]))) return i;
    }
    const auto silent = std::find(names.begin(), names.end(), "-");
    if (silent == names.end()) fail(Failure::InvalidInput, "a word such as .{}{} is missing", prefix, names.front());
    return silent - names.begin();
  }
};

}  // namespace

std::string print_attribute(AttributeKind kind, Attribute attribute) {
  Printer printer;
  visit(printer, kind, attribute);
  return printer.text;
}

Attribute parse_attribute(AttributeKind kind, std::string_view words) {
  Parser parser(words);
  const Attribute attribute = visit(parser, kind, {});
  if (!parser.words.empty()) fail(Failure::InvalidInput, "unknown word .{}", parser.words.front());
  return attribute;
}

}  // namespace softwarp::ir

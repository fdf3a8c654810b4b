#include <algorithm>
#include <charconv>
#include <map>

#include "ir/text.hpp"

namespace softwarp::ir {
namespace {

constexpr Op kOps[] = {
#define OP(name, ...) Op::name,
#include "ir/ops.def"
#undef OP
};

// The words of one line. Brackets and "=" are words; spaces, commas and colons only part them.
class Words {
 public:
  explicit Words(std::string_view line) : rest_(line.substr(0, line.find("//"))) {}

  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r,:"), rest_.size()));
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(" \t\r,:()="), 1));
  }
  std::string_view take() {
    const std::string_view word = peek();
    if (word.empty()) fail(Failure::InvalidInput, "the line ends too early");
    rest_.remove_prefix(word.size());
    return word;
  }
  bool accept(std::string_view word) { return peek() == word && !take().empty(); }

  uint64_t number(std::string_view prefix = "") {
    const std::string_view word = take();
    std::string_view digits = word.starts_with(prefix) ? word.substr(prefix.size()) : "";
    const bool is_negative = digits.starts_with('-');
    const bool is_hex = digits.starts_with("0x");
    digits.remove_prefix(is_hex ? 2 : is_negative);
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
    if (error != std::errc() || end != digits.end()) fail(Failure::InvalidInput, "unexpected '{}'", word);
    return is_negative ? -value : value;
  }
  uint64_t number_after(std::string_view label) {
    if (!accept(label)) fail(Failure::InvalidInput, "expected '{}'", label);
    return number();
  }
  Type type() {
    const uint64_t bits = number("b");
    for (const Type type : {Type::B1, Type::B16, Type::B32, Type::B64}) {
      if (width(type) == bits) return type;
    }
    fail(Failure::InvalidInput, "there is no type b{}", bits);
  }

 private:
  std::string_view rest_;
};

// Values and blocks must be defined in the text before they are used, but for the targets of edges.
class Parser {
 public:
  Unit unit;

  void parse_line(Words words) {
    if (words.peek().empty()) return;
    if (words.accept("function")) {
      unit.functions.emplace_back().name = words.take();
      function().frame_bytes = words.accept("frame") ? words.number() : 0;
      values_.clear();
    } else if (words.accept("variable")) {
      function().new_variable(words.type());
    } else if (words.accept("table")) {
      Table& table = function().tables.emplace_back();
      while (!words.peek().empty()) table.entries.push_back(words.number());
    } else if (words.accept("layout")) {
      parse_layout(words);
    } else if (is_block(words.peek())) {
      if (words.number("b") != function().new_block()) fail(Failure::InvalidInput, "blocks must be numbered in order");
      if (!words.accept("(")) return;
      while (!words.accept(")")) block().params.push_back(define(words));
    } else {
      parse_inst(words);
    }
  }

 private:
  static bool is_block(std::string_view word) { return word.size() > 1 && word[0] == 'b' && word[1] <= '9'; }

  Function& function() {
    if (unit.functions.empty()) fail(Failure::InvalidInput, "expected 'function'");
    return unit.functions.back();
  }
  Block& block() {
    if (function().blocks.empty()) fail(Failure::InvalidInput, "expected 'b0:'");
    return function().blocks.back();
  }

  Value define(Words& words) {
    const std::string_view name = words.take();
    const Value value = function().new_value(words.type());
    if (!values_.emplace(name, value).second) fail(Failure::InvalidInput, "{} is defined twice", name);
    return value;
  }

  Value use(Words& words) {
    if (!words.peek().starts_with('%')) {
      const uint64_t bits = words.number();
      return function().constant(words.type(), bits);
    }
    const auto found = values_.find(words.peek());
    if (found == values_.end()) fail(Failure::InvalidInput, "{} is not defined", words.peek());
    words.take();
    return found->second;
  }

  void parse_layout(Words& words) {
    Layout& layout = function().layouts.emplace_back();
    layout.access = parse_attribute(AttributeKind::Access, words.take()).as<Access>();
    layout.bases = words.number_after("bases");
    layout.index_scale = words.number_after("scale");
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      layout.group[lane] = words.number();
      layout.offset[lane] = int64_t(words.number());
    }
    while (words.accept("index")) {
      Layout::Index& index = layout.narrow_indexes.emplace_back();
      index.scale = int64_t(words.number());
      for (int32_t& distance : index.distance) distance = int32_t(words.number());
    }
  }

  void parse_inst(Words& words) {
    Inst inst{.first_result = Value(function().value_count())};
    if (words.peek().starts_with('%')) {
      for (; !words.accept("="); ++inst.result_count) define(words);
    }
    const std::string_view word = words.take();
    const std::string_view name = word.substr(0, word.find('.'));
    const Op* op = std::find_if(std::begin(kOps), std::end(kOps), [&](Op each) { return info(each).text == name; });
    if (op == std::end(kOps)) fail(Failure::InvalidInput, "unknown operation '{}'", name);
    inst.op = *op;
    inst.attribute = parse_attribute(info(*op).attribute, word.substr(name.size()));
    while (!words.peek().empty() && !is_block(words.peek())) inst.args.push_back(use(words));
    while (!words.peek().empty()) {
      Edge& edge = block().edges.emplace_back(Edge{BlockId(words.number("b")), {}});
      if (!words.accept("(")) continue;
      while (!words.accept(")")) edge.args.push_back(use(words));
    }
    if (inst.op == Op::Return) {
      function().results.clear();
      for (const Value arg : inst.args) function().results.push_back(function().type(arg));
    }
    block().insts.push_back(std::move(inst));
  }

  std::map<std::string_view, Value> values_;
};

}  // namespace

Unit parse(std::string_view text) {
  Parser parser;
  for (size_t line = 1; !text.empty(); ++line) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    try {
      parser.parse_line(Words(text.substr(0, std::min(text.find('\n'), end))));
    } catch (const Error& error) {
      fail(Failure::InvalidInput, "line {}: {}", line, error.what());
    }
    text.remove_prefix(end);
  }
  return std::move(parser.unit);
}

}  // namespace softwarp::ir

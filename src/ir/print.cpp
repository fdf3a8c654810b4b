#include <cstdlib>
#include <utility>

#include "ir/text.hpp"

namespace softwarp::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function), numbers_(function.value_count(), UINT32_MAX) {
    uint32_t next = 0;
    for (const Block& block : function.blocks) {
      for (const Value param : block.params) numbers_[param] = next++;
      for (const Inst& inst : block.insts) {
        for (unsigned i = 0; i < inst.result_count; ++i) numbers_[inst.result(i)] = next++;
      }
    }
  }

  std::string run() {
    text_ = fmt::format("function {} frame {}\n", function_.name, function_.frame_bytes);
    for (const Type type : function_.variables) text_ += fmt::format("variable b{}\n", width(type));
    for (const Table& table : function_.tables) print_table(table);
    for (const Layout& layout : function_.layouts) print_layout(layout);
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      const Block& block = function_.blocks[b];
      text_ += fmt::format("b{}", b);
      print_parenthesised(block.params, true);
      text_ += ":\n";
      for (const Inst& inst : block.insts) print_inst(inst, &inst == &block.terminator() ? block.edges : kNoEdges);
    }
    return std::move(text_);
  }

 private:
  static inline const std::vector<Edge> kNoEdges;

  void print_table(const Table& table) {
    text_ += "table";
    for (const uint64_t entry : table.entries) text_ += fmt::format(" {}", int64_t(entry));
    text_ += '\n';
  }

  void print_layout(const Layout& layout) {
    text_ += fmt::format("layout {} bases {} scale {}", print_attribute(AttributeKind::Access, layout.access),
                         layout.bases, layout.index_scale);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      text_ += fmt::format(" {}:{}", layout.group[lane], layout.offset[lane]);
    }
    for (const Layout::Index& index : layout.narrow_indexes) {
      text_ += fmt::format(" index {}", index.scale);
      for (const int32_t distance : index.distance) text_ += fmt::format(" {}", distance);
    }
    text_ += '\n';
  }

  void print_value(Value value, bool is_definition) {
    const Type type = function_.type(value);
    if (!function_.is_constant(value)) {
      text_ += fmt::format("%{}", numbers_[value]);
      if (!is_definition) return;
    } else if (const int64_t number = sign_extend(function_.bits(value), type); std::abs(number / 2) < 1 << 19) {
      text_ += std::to_string(type == Type::B1 ? -number : number);
    } else {
      text_ += fmt::format("{:#x}", function_.bits(value));
    }
    text_ += fmt::format(":b{}", width(type));
  }

  void print_parenthesised(const std::vector<Value>& values, bool are_definitions) {
    for (size_t i = 0; i < values.size(); ++i) {
      text_ += i ? ", " : "(";
      print_value(values[i], are_definitions);
    }
    if (!values.empty()) text_ += ')';
  }

  void print_inst(const Inst& inst, const std::vector<Edge>& edges) {
    text_ += "  ";
    for (unsigned i = 0; i < inst.result_count; ++i) {
      print_value(inst.result(i), true);
      text_ += i + 1 < inst.result_count ? ", " : " = ";
    }
    text_.append(info(inst.op).text).append(print_attribute(info(inst.op).attribute, inst.attribute));
    const char* separator = " ";
    for (const Value arg : inst.args) {
      text_ += std::exchange(separator, ", ");
      print_value(arg, false);
    }
    for (const Edge& edge : edges) {
      text_ += fmt::format("{}b{}", std::exchange(separator, ", "), uint32_t{edge.to});
      print_parenthesised(edge.args, false);
    }
    text_ += '\n';
  }

  const Function& function_;
  std::vector<uint32_t> numbers_;
  std::string text_;
};

}  // namespace

std::string print(const Function& function) { return Printer(function).run(); }

std::string print(const Unit& unit) {
  std::string text;
  for (const Function& function : unit.functions) text += print(function);
  return text;
}

}  // namespace softwarp::ir

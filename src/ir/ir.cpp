#include "ir/ir.hpp"

namespace softwarp::ir {

const OpInfo& info(Op op) {
  static constexpr OpInfo kTable[] = {
#define OP(name, text, signature, attribute, effect) {text, signature, AttributeKind::attribute, Effect::effect},
#include "ir/ops.def"
#undef OP
  };
  return kTable[static_cast<size_t>(op)];
}

Value Function::new_value(Type type) {
  values_.push_back({type, false, 0});
  return Value(values_.size() - 1);
}

Value Function::constant(Type type, uint64_t bits) {
  bits &= all_ones(type);
  const auto [entry, added] = constants_[static_cast<size_t>(type)].try_emplace(bits, Value(values_.size()));
  if (added) values_.push_back({type, true, bits});
  return entry->second;
}

BlockId Function::new_block() {
  blocks.emplace_back();
  return BlockId(blocks.size() - 1);
}

Variable Function::new_variable(Type type) {
  variables.push_back(type);
  return Variable(variables.size() - 1);
}

std::string Unit::describe(uint32_t site) const {
  const Site& at = sites[site];
  const std::string ptx = fmt::format("{}:{}", strings[at.module], at.ptx_line);
  return at.source_line ? fmt::format("{}:{} ({})", strings[at.source_file], at.source_line, ptx) : ptx;
}

}  // namespace softwarp::ir

#include "ir/ir.hpp"

#include <algorithm>

namespace softwarp::ir {

const OpInfo& info(Op op) {
  static constexpr OpInfo kTable[] = {
#define OP(name, text, signature, attribute, effect, traits) \
  {text, signature, AttributeKind::attribute, Effect::effect, traits},
#include "ir/ops.def"
#undef OP
  };
  return kTable[static_cast<size_t>(op)];
}

RoutineEffect effect(RoutineId routine) {
  static constexpr RoutineEffect kEffects[] = {
#define ROUTINE(name, function, effect) RoutineEffect::effect,
#include "ir/routines.def"
#undef ROUTINE
  };
  return kEffects[static_cast<size_t>(routine)];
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

uint32_t Function::add_table(Table table) {
  const auto found = std::find(tables.begin(), tables.end(), table);
  if (found != tables.end()) return found - tables.begin();
  tables.push_back(std::move(table));
  return tables.size() - 1;
}

uint32_t Unit::add_site(Site site) {
  for (const SourceFrame& frame : trace(site)) {
    if (!frame.line) continue;
    site.source_file = frame.file;
    site.source_line = frame.line;
    if (!frame.is_library) break;
  }
  if (!site.original) site.original = sites.size();
  sites.push_back(site);
  return sites.size() - 1;
}

std::vector<SourceFrame> Unit::trace(const Site& site) const {
  constexpr size_t kMaxDepth = 64;
  std::vector<SourceFrame> chain;
  for (const Site* at = &site; at->frame && chain.size() < kMaxDepth; at = &sites[at->call]) {
    for (uint32_t frame = at->frame; frame && chain.size() < kMaxDepth; frame = frames[frame].inlined_at) {
      chain.push_back(frames[frame]);
    }
  }
  return chain;
}

std::string Unit::describe(uint32_t site) const {
  const Site& at = sites[site];
  const std::string ptx = fmt::format("{}:{}", strings[at.module], at.ptx_line);
  return at.source_line ? fmt::format("{}:{} ({})", strings[at.source_file], at.source_line, ptx) : ptx;
}

}  // namespace softwarp::ir

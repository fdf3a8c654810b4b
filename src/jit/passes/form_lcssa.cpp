#include <optional>

#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Returns whether any value escaped.
bool pass_escaping_values(Function& function) {
  const Loops loops(function);
  std::vector<std::vector<BlockId>> exits(function.blocks.size());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Edge& edge : function.blocks[b].edges) {
      for (BlockId loop = loops.header(block_id(b)); !loops.contains(loop, edge.to); loop = loops.outer(loop)) {
        exits[loop].push_back(edge.to);
      }
    }
  }

  // Each value that escapes goes through a variable, and build_ssa does the rest.
  const std::vector<Definition> defined = definitions(function);
  std::vector<std::optional<Variable>> variables(function.value_count());
  std::vector<std::vector<BlockId>> forced;
  std::vector<std::vector<Inst>> reads(function.blocks.size());
  std::vector<std::vector<Inst>> writes(function.blocks.size());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for_each_use(function.blocks[b], [&](Value& value) {
      const auto [home, maker] = defined[value];
      if (home == kNoBlock || loops.contains(loops.header(home), block_id(b))) return;
      if (maker && maker->args.empty() && info(maker->op).effect == Effect::Pure) return;
      if (!variables[value]) {
        variables[value] = function.new_variable(function.type(value));
        writes[home].push_back({.op = Op::Write, .attribute = *variables[value], .args = {value}});
        std::vector<BlockId>& targets = forced.emplace_back();
        for (BlockId loop = loops.header(home); loop != kNoBlock; loop = loops.outer(loop)) {
          targets.insert(targets.end(), exits[loop].begin(), exits[loop].end());
        }
      }
      reads[b].push_back({Op::Read, 1, function.new_value(function.type(value)), 0, *variables[value], {}});
      value = reads[b].back().result();
    });
  }
  if (forced.empty()) return false;
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    std::vector<Inst>& insts = function.blocks[b].insts;
    insts.insert(insts.begin(), reads[b].begin(), reads[b].end());
    insts.insert(insts.end() - 1, writes[b].begin(), writes[b].end());
  }
  build_ssa(function, forced);
  return true;
}

}  // namespace

// A new parameter may itself lie in a later loop, and escape from that.
void form_lcssa(Function& function) {
  while (pass_escaping_values(function)) continue;
}

}  // namespace softwarp::jit

// A GPU's binary32 arithmetic gives one NaN, where a CPU's passes payloads on. Arithmetic cannot tell the two apart,
// so a result stays "loose" through further arithmetic, selects and parameters, until something reads its bits.
#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace softwarp::ir {
namespace {

bool is_float_mma(const Inst& inst) { return inst.op == Op::Mma && inst.attribute.as<MmaShape>().d == Element::F32; }

bool makes_loose(const Function& function, const Inst& inst) {
  if (!inst.result_count || function.type(inst.result()) != Type::B32) return false;
  return has(inst.op, kArithmetic) || inst.op == Op::HalfToF || is_float_mma(inst);
}

// Whether the result is one of the operands, but perhaps for the sign.
bool passes_on(const Inst& inst) {
  return inst.op == Op::Select || inst.op == Op::FNeg || inst.op == Op::FAbs || inst.op == Op::FFlush;
}

bool ignores_payloads(const Function& function, const Inst& inst, size_t operand) {
  if (inst.op == Op::And && function.is_constant(inst.args[1])) return (function.bits(inst.args[1]) & 0x807fffff) == 0;
  if (is_float_mma(inst)) {
    const auto shape = inst.attribute.as<MmaShape>();
    return shape.c == Element::F32 && !shape.sparse && operand >= inst.args.size() - inst.result_count;
  }
  return has(inst.op, kArithmetic) || inst.op == Op::FCmp || inst.op == Op::FToS || inst.op == Op::FToU ||
         inst.op == Op::FToHalf || inst.op == Op::FCanonical;
}

// Marks all that the marked values flow to.
void spread(std::vector<bool>& marked, const std::vector<std::vector<Value>>& flows) {
  std::vector<Value> pending;
  for (size_t value = 0; value < marked.size(); ++value) {
    if (marked[value]) pending.push_back(Value(value));
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Value next : flows[value]) {
      if (!marked[next]) pending.push_back(next);
      marked[next] = true;
    }
  }
}

}  // namespace

void canonicalize_nans(Function& function) {
  const size_t count = function.value_count();
  std::vector<std::vector<Value>> flows(count);
  std::vector<std::vector<Value>> sources(count);
  std::vector<bool> is_loose(count);
  std::vector<bool> is_exact(count);  // may be a NaN whose payload must be kept
  std::vector<bool> is_seen(count);
  const auto connect = [&](Value from, Value to) {
    flows[from].push_back(to);
    sources[to].push_back(from);
    if (function.is_constant(from))
      is_exact[from] = (function.bits(from) & INT32_MAX) > 0x7f800000 && function.bits(from) != INT32_MAX;
  };
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      for (size_t i = inst.op == Op::Select; i < inst.args.size(); ++i) {
        if (passes_on(inst)) connect(inst.args[i], inst.result());
        if (!passes_on(inst) && !ignores_payloads(function, inst, i)) is_seen[inst.args[i]] = true;
      }
      if (passes_on(inst) || inst.op == Op::SToF || inst.op == Op::UToF) continue;
      for (unsigned i = 0; i < inst.result_count; ++i)
        (makes_loose(function, inst) ? is_loose : is_exact)[inst.result(i)] = true;
    }
    for (const Edge& edge : block.edges) {
      for (size_t i = 0; i < edge.args.size(); ++i) connect(edge.args[i], function.blocks[edge.to].params[i]);
    }
  }
  spread(is_loose, flows);
  spread(is_exact, flows);
  spread(is_seen, sources);

  const auto tighten = [&](Rewriter& b, Value& value) {
    if (is_loose[value] && !is_exact[value]) value = b.op(Op::FCanonical, {value});
  };
  const auto needs_tight_sources = [&](Value value) { return is_exact[value] && is_seen[value]; };
  rewrite(function, [&](Rewriter& b, Inst& inst) {
    for (size_t i = 0; i < inst.args.size(); ++i) {
      if (passes_on(inst) ? needs_tight_sources(inst.result()) : !ignores_payloads(function, inst, i))
        tighten(b, inst.args[i]);
    }
    return false;
  });
  for (size_t id = 0; id < function.blocks.size(); ++id) {
    Block& block = function.blocks[id];
    Inst terminator = std::move(block.terminator());
    block.insts.pop_back();
    Rewriter b(function, block_id(id));
    b.set_site(terminator.site);
    for (Edge& edge : block.edges) {
      for (size_t i = 0; i < edge.args.size(); ++i) {
        if (needs_tight_sources(function.blocks[edge.to].params[i])) tighten(b, edge.args[i]);
      }
    }
    block.insts.push_back(std::move(terminator));
  }
}

void loosen_permutes(Function& function) {
  const std::vector<Definition> defined = definitions(function);
  std::vector<bool> is_seen(function.value_count());
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      for (size_t i = 0; i < inst.args.size(); ++i) {
        if (!ignores_payloads(function, inst, i)) is_seen[inst.args[i]] = true;
      }
    }
    for (const Edge& edge : block.edges) {
      for (const Value arg : edge.args) is_seen[arg] = true;
    }
  }
  for (Block& block : function.blocks) {
    for (Inst& inst : block.insts) {
      if (inst.op != Op::Permute || is_seen[inst.result()]) continue;
      const Inst* maker = defined[inst.args[0]].inst;
      if (maker && maker->op == Op::FCanonical) inst.args[0] = maker->args[0];
    }
  }
}

}  // namespace softwarp::ir

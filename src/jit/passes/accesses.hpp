#pragma once

#include <utility>
#include <vector>

#include "ir/cfg.hpp"

namespace softwarp::jit {

// With more bases than this, computing the addresses in vectors is cheaper.
constexpr unsigned kMaxBases = 8;

inline bool is_access(const ir::Inst& inst) { return inst.op == ir::Op::Load || inst.op == ir::Op::Store; }

inline bool is_order(ir::Op op) {
  return op == ir::Op::LtS || op == ir::Op::LtU || op == ir::Op::LeS || op == ir::Op::LeU;
}

inline size_t element_count(const ir::Inst& access) {
  return access.op == ir::Op::Load ? access.result_count : access.args.size() - 2;
}

// For each parameter, what the edges pass to it.
inline std::vector<std::vector<ir::Value>> arriving_values(const ir::Function& function) {
  std::vector<std::vector<ir::Value>> arriving(function.value_count());
  for (const ir::Block& block : function.blocks) {
    for (const ir::Edge& edge : block.edges) {
      for (size_t i = 0; i < edge.args.size(); ++i)
        arriving[function.blocks[edge.to].params[i]].push_back(edge.args[i]);
    }
  }
  return arriving;
}

// What each value is, as far as addresses care. Unlike ir::definitions, this outlasts edits.
class AddressParts {
 public:
  struct Parts {
    ir::Op op = ir::Op::Exit;
    ir::Value a{}, b{};
  };

  explicit AddressParts(const ir::Function& function) : function_(function), parts_(function.value_count()) {
    for (const ir::Block& block : function.blocks) {
      for (const ir::Inst& inst : block.insts) {
        if (inst.result_count && !inst.args.empty())
          parts_[inst.result()] = {inst.op, inst.args.front(), inst.args.back()};
      }
    }
  }

  Parts of(ir::Value value) const { return parts_[value]; }

  // An address as a root and a small constant.
  std::pair<ir::Value, int64_t> split(ir::Value address) const {
    constexpr int64_t kReach = 1 << 21;
    const Parts sum = parts_[address];
    if (sum.op != ir::Op::Add || !function_.is_constant(sum.b)) return {address, 0};
    const int64_t added = ir::sign_extend(function_.bits(sum.b), function_.type(address));
    return added > -kReach && added < kReach ? std::pair(sum.a, added) : std::pair(address, int64_t{0});
  }

 private:
  const ir::Function& function_;
  std::vector<Parts> parts_;
};

}  // namespace softwarp::jit

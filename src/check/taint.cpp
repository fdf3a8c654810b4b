#include "check/taint.hpp"

#include <algorithm>
#include <utility>

#include "ir/mma_layout.hpp"
#include "ir/routines.hpp"

namespace softwarp::check {
namespace {

using exec::kWarpSize;
using exec::LanesOf;
using exec::Mask;
using ir::Op;

uint64_t lane_value(ir::Type type, const void* lanes, unsigned lane) {
  if (type == ir::Type::B1) return *static_cast<const Mask*>(lanes) >> lane & 1;
  const unsigned bytes = ir::width(type) / 8;
  uint64_t value = 0;
  std::memcpy(&value, static_cast<const std::byte*>(lanes) + size_t{lane} * bytes, bytes);
  return value;
}

// A lane's results come from other lanes' operands, so its own say nothing about them.
bool mixes_lanes(const ir::Inst& routine) {
  return routine.attribute.as<ir::RoutineUse>().id == ir::RoutineId::MatrixProduct;
}

Taint from_absent_lane(const exec::Warp& warp, unsigned lane, unsigned source, uint32_t site) {
  return {UINT32_MAX, {source, site, uint16_t(warp.index * kWarpSize + lane)}};
}

}  // namespace

void WarpTaints::set(ir::Value value, unsigned lane, Taint taint) {
  taint.bits &= ir::all_ones(function_->type(value));
  if (!taint.bits) return;
  if (is_clean()) lanes_.resize(function_->value_count());
  lanes_[value] |= 1U << lane;
  taints_[value][lane] = taint;
}

// Exact where programs pack and mask values. Elsewhere one undefined bit spoils the result.
uint64_t WarpTaints::lanewise(const exec::Step& step, unsigned lane, const Taint* args) const {
  const auto type = [&](size_t i) { return function_->type(step.inst.args[i]); };
  const auto value = [&](size_t i) { return lane_value(type(i), step.args[i], lane); };
  const uint64_t a = args[0].bits;
  const uint64_t b = args[1].bits;
  const auto is_zero = [&](size_t i) { return !args[i].bits && !value(i); };
  switch (step.inst.op) {
    case Op::And: return (a | b) & (a | value(0)) & (b | value(1));
    case Op::Or: return (a | b) & (a | ~value(0)) & (b | ~value(1));
    case Op::Mul:
      if (is_zero(0) || is_zero(1)) return 0;
      [[fallthrough]];
    case Op::Add:
    case Op::Sub: return (a | b) | -(a | b);
    case Op::Xor:
    case Op::ZExt:
    case Op::Trunc: return a | b;
    case Op::SExt: return ir::sign_extend(a, type(0));
    case Op::Shl: return b ? UINT64_MAX : value(1) < 64 ? a << value(1) : 0;
    case Op::ShrU: return b ? UINT64_MAX : value(1) < 64 ? a >> value(1) : 0;
    case Op::ShrS: return b ? UINT64_MAX : ir::sign_extend(a, type(0)) >> std::min<uint64_t>(value(1), 63);
    case Op::Select: return a ? UINT64_MAX : args[value(0) ? 1 : 2].bits;
    case Op::Eq:
    case Op::Ne: return !((value(0) ^ value(1)) & ~(a | b));
    case Op::Prmt: {
      uint64_t bits = args[2].bits ? UINT64_MAX : 0;
      for (unsigned byte = 0; byte < 4; ++byte) {
        if ((a | b << 32) >> 8 * (value(2) >> 4 * byte & 7) & 0xff) bits |= 0xffU << 8 * byte;
      }
      return bits;
    }
    default: return UINT64_MAX;
  }
}

void WarpTaints::propagate(const exec::Step& step) {
  if (is_clean()) return;
  const ir::Inst& inst = step.inst;
  for (unsigned i = 0; i < inst.result_count; ++i) lanes_[inst.result(i)] &= ~step.lanes;
  Mask affected = 0;
  for (const ir::Value arg : inst.args) affected |= lanes_[arg] & step.lanes;
  if (!affected) return;
  if (inst.op == Op::Mma) return multiply_matrices(step);
  const auto first_taint = [&](unsigned lane) {
    const auto is_tainted = [&](ir::Value arg) { return lanes_[arg] >> lane & 1; };
    return get(*std::find_if(inst.args.begin(), inst.args.end(), is_tainted), lane);
  };
  if (inst.op == Op::Vote || inst.op == Op::Combine) {
    const Taint all{inst.op == Op::Vote ? affected : UINT64_MAX, first_taint(std::countr_zero(affected)).origin};
    for (const unsigned lane : LanesOf(step.lanes)) set(inst.result(), lane, all);
  } else if (ir::info(inst.op).effect == ir::Effect::Lanewise) {
    for (const unsigned lane : LanesOf(affected)) {
      Taint args[3];
      for (size_t i = 0; i < inst.args.size(); ++i) args[i] = get(inst.args[i], lane);
      const bool takes_last = inst.op == Op::Select && !args[0].bits && !lane_value(ir::Type::B1, step.args[0], lane);
      set(inst.result(), lane, {lanewise(step, lane, args), takes_last ? args[2].origin : first_taint(lane).origin});
    }
  } else if (inst.op == Op::Routine && inst.result_count && !mixes_lanes(inst)) {
    for (const unsigned lane : LanesOf(affected)) set(inst.result(), lane, {UINT64_MAX, first_taint(lane).origin});
  }
}

// An element of D depends on a row of A, a column of B and an element of C.
void WarpTaints::multiply_matrices(const exec::Step& step) {
  using ir::Fragment;
  const auto shape = step.inst.attribute.as<ir::MmaShape>();
  if (ir::product_count(shape) > 1) return;
  Taint rows[16];
  Taint columns[ir::kMmaColumns];
  Taint sums[16][ir::kMmaColumns];
  const ir::Value* operand = step.inst.args.data();
  for (const auto matrix : {Fragment::A, Fragment::B, Fragment::C}) {
    const Fragment fragment{shape, matrix};
    for (unsigned r = 0; r < fragment.registers(); ++r, ++operand) {
      for (const unsigned lane : LanesOf(lanes(*operand))) {
        for (unsigned e = 0; e < (matrix == Fragment::C ? fragment.per_register() : 1); ++e) {
          const auto [row, column] = fragment.position(lane, r * fragment.per_register() + e);
          (matrix == Fragment::A   ? rows[row]
           : matrix == Fragment::B ? columns[column]
                                   : sums[row][column]) = get(*operand, lane);
        }
      }
    }
  }
  const Fragment d{shape, Fragment::D};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned index = 0; index < d.elements(); ++index) {
      const auto [row, column] = d.position(lane, index);
      const Taint& cause = rows[row].bits ? rows[row] : columns[column].bits ? columns[column] : sums[row][column];
      if (cause.bits) set(step.inst.result(index / d.per_register()), lane, {UINT64_MAX, cause.origin});
    }
  }
}

void WarpTaints::pass_arguments(Mask lanes, const ir::Edge& edge) {
  if (is_clean()) return;
  const std::vector<ir::Value>& params = function_->blocks[edge.to].params;
  // All are read before any is written, since a parameter may feed another.
  std::vector<std::tuple<ir::Value, unsigned, Taint>> passed;
  for (size_t i = 0; i < params.size(); ++i) {
    for (const unsigned lane : LanesOf(lanes & lanes_[edge.args[i]])) {
      passed.emplace_back(params[i], lane, get(edge.args[i], lane));
    }
  }
  for (const ir::Value param : params) lanes_[param] &= ~lanes;
  for (const auto& [param, lane, taint] : passed) set(param, lane, taint);
}

void WarpTaints::shuffle(const exec::Step& step) {
  if (is_clean() && step.lanes == exec::kAllLanes) return;
  for (const unsigned lane : LanesOf(step.lanes)) {
    const unsigned source = static_cast<const uint32_t*>(step.args[1])[lane] % kWarpSize;
    set(step.inst.result(), lane,
        step.lanes >> source & 1 ? get(step.inst.args[0], source)
                                 : from_absent_lane(step.warp, lane, source, step.inst.site));
  }
}

void WarpTaints::post(const exec::Step& step) {
  posted_.resize(kWarpSize);
  post_site_ = step.inst.site;
  for (const unsigned lane : LanesOf(step.lanes)) posted_[lane] = get(step.inst.args[0], lane);
}

void WarpTaints::answer_shuffle(const exec::Warp& warp, Mask party) {
  answers_.resize(kWarpSize);
  for (const unsigned lane : LanesOf(party)) {
    const unsigned source = warp.mailbox[2].b32[lane] % kWarpSize;
    answers_[lane] = party >> source & 1 ? posted_[source] : from_absent_lane(warp, lane, source, post_site_);
  }
}

void WarpTaints::collect(const exec::Step& step) {
  if (answers_.empty()) return;
  for (const unsigned lane : LanesOf(step.lanes)) set(step.inst.result(), lane, std::exchange(answers_[lane], {}));
}

}  // namespace softwarp::check

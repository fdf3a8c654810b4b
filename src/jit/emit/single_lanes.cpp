// The way out where an access's layout cannot be used, as when a 32-bit index wraps around within a warp: a lane at a
// time. That is rare, so the code is as short as it can be, and needs no vector register.
#include <algorithm>

#include "jit/emit/access.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;

class SingleLanes {
 public:
  SingleLanes(Emitter& e, const ir::Inst& inst)
      : e_(e), inst_(inst), layout_(e.function.layouts[inst.attribute.bits()]) {}

  // A base is exact for the first lane of its group, so a lane is off by as much as it has wrapped more than that one.
  void visit_lanes(Value* lanes, VisitLane visit) {
    llvm::Type* word = e_.getInt64Ty();
    for (unsigned group = 0; group < layout_.bases; ++group) {
      const auto leader = uint64_t(std::ranges::find(layout_.group, group) - layout_.group.begin());
      Value* base = e_.CreateAdd(operand(group), e_.getInt64(layout_.offset[0]));
      e_.CreateStore(e_.CreateAdd(base, excess(e_.getInt64(leader))), e_.at(e_.scratch(0), int64_t{8} * group));
    }
    e_.for_each_lane(lanes, [&](Value* lane) {
      Value* place = e_.read(word, e_.CreateGEP(word, places(), lane));
      Value* base = e_.read(word, e_.CreateGEP(word, e_.scratch(0), e_.CreateAnd(place, 0xff)));
      Value* address = e_.CreateSub(e_.CreateAdd(base, e_.CreateAShr(place, 8)), excess(lane));
      visit(lane, e_.CreateIntToPtr(address, e_.getPtrTy()));
    });
  }

 private:
  Value* operand(size_t index) {
    return e_.CreateZExt(e_.as_integer(e_.scalar(inst_.args[1 + index])), e_.getInt64Ty());
  }

  // For each lane, its offset from lane 0's, above a byte with its group.
  Value* places() {
    std::array<uint64_t, kWarpSize> entries;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      entries[lane] = uint64_t(layout_.offset[lane] - layout_.offset[0]) << 8 | layout_.group[lane];
    return e_.constant_array(entries);
  }

  // How far the layout's address for a lane lies past its true one.
  Value* excess(Value* lane) {
    Value* sum = e_.getInt64(0);
    for (size_t i = 0; i < layout_.narrow_indexes.size(); ++i) {
      const ir::Layout::Index& index = layout_.narrow_indexes[i];
      exec::Mask below = 0;
      for (unsigned each = 0; each < kWarpSize; ++each) below |= exec::Mask{index.distance[each] < 0} << each;
      const auto has_lane = [&](Value* mask) { return e_.CreateAnd(e_.CreateLShr(mask, lane), 1); };
      Value* wrapped = operand(layout_.bases + i);
      Value* turns = has_lane(wrapped);
      if (below) turns = e_.CreateSub(has_lane(e_.CreateAnd(wrapped, ~below)), has_lane(e_.CreateAnd(wrapped, below)));
      sum = e_.CreateAdd(e_.CreateMul(turns, e_.getInt64(uint64_t(index.scale) << 32)), sum);
    }
    return sum;
  }

  Emitter& e_;
  const ir::Inst& inst_;
  const ir::Layout& layout_;
};

}  // namespace

void visit_single_lanes(Emitter& e, const ir::Inst& inst, Value* lanes, VisitLane visit) {
  SingleLanes(e, inst).visit_lanes(lanes, visit);
}

}  // namespace softwarp::jit

// Stores wait for the last of their run, as long as nothing between could read or write their bytes. That the lanes'
// runs don't overlap must be known, or a later lane's first word would win over an earlier lane's last.
#include <algorithm>
#include <map>
#include <utility>

#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

constexpr int64_t kMaxRun = 4;  // elements

// The least distance between two lanes' addresses, as far as is known.
int64_t least_gap(const Shape* shape) {
  if (!shape || shape->group_count() > 1) return 0;
  std::array<int64_t, kWarpSize> offsets = shape->offset;
  std::ranges::sort(offsets);
  uint64_t gap = INT64_MAX;
  for (unsigned i = 1; i < kWarpSize; ++i) gap = std::min(gap, uint64_t(offsets[i]) - uint64_t(offsets[i - 1]));
  return int64_t(gap);
}

bool is_plain_store(const Inst& inst) {
  const auto access = inst.attribute.as<Access>();
  return inst.op == Op::Store && element_count(inst) == 1 && access.bytes >= 4 && access.order == Order::Weak &&
         (access.space == Space::Global || access.space == Space::Shared);
}

class StoreMerger {
 public:
  StoreMerger(Function& function, const Analysis& analysis)
      : function_(function), analysis_(analysis), parts_(function) {}

  void run() {
    for (Block& block : function_.blocks) {
      for (Inst& inst : block.insts) visit(inst);
      const auto is_merged = [](const Inst& inst) { return inst.op == Op::Store && inst.args.empty(); };
      std::erase_if(block.insts, is_merged);
    }
  }

 private:
  std::pair<Value, int64_t> place_of(const Inst& access) const { return parts_.split(access.args[1]); }

  bool belongs(const Inst& store) const {
    const Inst& first = *waiting_.begin()->second;
    return std::ssize(waiting_) < kMaxRun && place_of(store).first == place_of(first).first &&
           store.args[0] == first.args[0] && store.attribute == first.attribute &&
           std::abs(place_of(store).second - place_of(first).second) < kMaxRun * first.attribute.as<Access>().bytes &&
           !waiting_.contains(place_of(store).second);
  }

  bool may_pass(const Inst& inst) const {
    if (inst.op == Op::Trap) return inst.attribute == Failure::MisalignedAddress;  // it may guard the next store
    if (!is_access(inst)) return !has_side_effects(inst.op);
    const auto access = inst.attribute.as<Access>();
    const Space own = waiting_.begin()->second->attribute.as<Access>().space;
    return access.order == Order::Weak && access.space != own && access.space != Space::Generic;
  }

  void visit(Inst& inst) {
    if (!waiting_.empty() && !(is_plain_store(inst) ? belongs(inst) : may_pass(inst))) merge_waiting();
    if (is_plain_store(inst)) waiting_[place_of(inst).second] = &inst;
  }

  // Only all of them at once, so that none passes another.
  void merge_waiting() {
    const auto stores = std::exchange(waiting_, {});
    const Inst first = *stores.begin()->second;
    const int64_t bytes = first.attribute.as<Access>().bytes;
    std::vector<Value> args{first.args[0], first.args[1]};
    int64_t length = 0;
    for (const auto& [offset, store] : stores) {
      if (offset != stores.begin()->first + length || function_.type(store->args[2]) != function_.type(first.args[2]))
        return;
      args.push_back(store->args[2]);
      length += bytes;
    }
    if (length > least_gap(analysis_.shape(place_of(first).first))) return;
    Inst* last = nullptr;
    for (const auto& [offset, store] : stores) {
      store->args.clear();
      last = std::max(last, store);
    }
    last->args = std::move(args);
  }

  Function& function_;
  const Analysis& analysis_;
  AddressParts parts_;
  std::map<int64_t, Inst*> waiting_;  // by displacement
};

}  // namespace

void merge_stores(Function& function, const Analysis& analysis) { StoreMerger(function, analysis).run(); }

}  // namespace softwarp::jit

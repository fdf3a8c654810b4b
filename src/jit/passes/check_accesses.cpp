#include <algorithm>
#include <map>

#include "ir/known_bits.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Looks through loops that step a pointer by whole elements, since its start is often the same in all lanes.
class Alignments {
 public:
  Alignments(const Function& function, const AddressParts& parts)
      : parts_(parts), ones_(possible_ones(function)), arriving_(arriving_values(function)) {}

  // A value that has the same low bits.
  Value origin(Value address, uint64_t low_bits) const {
    constexpr size_t kMaxSteps = 32;
    std::vector<Value> seen{address};
    std::optional<Value> found;
    const auto follow = [&](Value value) {
      if (std::ranges::find(seen, value) == seen.end()) seen.push_back(value);
    };
    for (size_t i = 0; i < seen.size(); ++i) {
      const auto [op, a, b] = parts_.of(seen[i]);
      if (op == Op::Add && !(ones_[a] & low_bits && ones_[b] & low_bits)) {
        follow(ones_[b] & low_bits ? b : a);
      } else if (!arriving_[seen[i]].empty()) {
        std::ranges::for_each(arriving_[seen[i]], follow);
      } else if (found) {
        return address;
      } else {
        found = seen[i];
      }
      if (seen.size() > kMaxSteps) return address;
    }
    return found.value_or(address);
  }

 private:
  const AddressParts& parts_;
  std::vector<uint64_t> ones_;
  std::vector<std::vector<Value>> arriving_;
};

}  // namespace

void check_accesses(Function& function) {
  // Local accesses from one root, in one block and under one predicate, share a check of their whole reach.
  const AddressParts parts(function);
  std::map<std::tuple<size_t, Value, Value>, std::pair<int64_t, int64_t>> reaches;
  const auto size_of = [](const Inst& inst) {
    return int64_t(inst.attribute.as<Access>().bytes * element_count(inst));
  };
  const auto is_local = [](const Inst& inst) {
    return is_access(inst) && inst.attribute.as<Access>().space == Space::Local;
  };
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Inst& inst : function.blocks[b].insts) {
      if (!is_local(inst)) continue;
      const auto [root, offset] = parts.split(inst.args[1]);
      auto& [first, end] = reaches.try_emplace({b, root, inst.args[0]}, offset, offset).first->second;
      first = std::min(first, offset);
      end = std::max(end, offset + size_of(inst));
    }
  }

  const Alignments alignments(function, parts);
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    if (!is_access(inst) || inst.attribute.as<Access>().internal) return false;
    const Value predicate = inst.args[0];
    const Value address = inst.args[1];
    const uint64_t low_bits = size_of(inst) - 1;
    const Value excess = b.bit_and(alignments.origin(address, low_bits), low_bits);
    b.trap_if(b.bit_and(predicate, b.ne(excess, 0U)), Failure::MisalignedAddress);
    const Value root = parts.split(address).first;
    const auto reach = is_local(inst) ? reaches.extract({b.block(), root, predicate}) : decltype(reaches)::node_type();
    if (!reach) return false;
    const auto [first, end] = reach.mapped();
    const auto overruns = [&](Value size) {
      const Value start = b.add(root, first);
      const Value starts_late = b.lt_u(b.sub(size, end - first), start);
      return b.bit_or(b.lt_u(size, end - first), starts_late);
    };
    // The frame is always there, which settles most checks now.
    const Value is_past_stack = overruns(b.special(Special::LocalBytes));
    const Value is_past = b.bit_and(overruns(b.u32(function.frame_bytes)), is_past_stack);
    b.trap_if(b.bit_and(predicate, is_past), Failure::IllegalAddress);
    return false;
  });
}

}  // namespace softwarp::jit

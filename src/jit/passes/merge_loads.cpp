#include <algorithm>
#include <map>
#include <set>

#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Scalar loads from one root under one predicate, with no write between them that could matter.
struct Family {
  std::set<int64_t> bytes;  // that they read, counted from the root
  struct Run {
    unsigned words;
    std::vector<Value> loaded;
  };
  std::map<int64_t, Run> runs;  // by first byte
};

// Whether a lane's next bytes are its own. If they are its neighbour's, plain vector loads serve better.
bool are_apart(const Shape* shape, int64_t bytes) {
  if (!shape) return true;
  bool is_mixed = false;
  for (unsigned lane = 1; lane < kWarpSize; ++lane) {
    const int64_t step = shape->offset[lane] - shape->offset[lane - 1];
    const bool is_same_group = shape->leader[lane] == shape->leader[lane - 1];
    if (is_same_group && step && std::abs(step) < bytes) return false;
    is_mixed |= lane % 8 && (step || !is_same_group);
  }
  return is_mixed;
}

void find_runs(Family& family, const Shape* shape, int64_t word) {
  for (auto next = family.bytes.begin(); next != family.bytes.end();) {
    const int64_t first = *next;
    int64_t length = 1;
    while (length < 4 * word && family.bytes.contains(first + length)) ++length;
    length = int64_t(std::bit_floor(uint64_t(length)));
    while (length >= word && !are_apart(shape, length)) length /= 2;
    if (length >= word) family.runs[first] = {unsigned(length / word), {}};
    next = family.bytes.lower_bound(first + std::max<int64_t>(length, 1));
  }
}

uint8_t word_bytes(Access access) { return std::max<uint8_t>(access.bytes, 4); }

bool may_change_memory(const Inst& inst) {
  if (inst.op == Op::Trap) return inst.attribute != Failure::MisalignedAddress;  // it may guard the next load
  if (inst.op == Op::Store) return inst.attribute.as<Access>().space != Space::Local;
  return has_side_effects(inst.op) || (inst.op == Op::Load && inst.attribute.as<Access>().order != Order::Weak);
}

}  // namespace

void merge_loads(Function& function, const Analysis& analysis) {
  const AddressParts parts(function);
  using Key = std::tuple<size_t, Value, Value, uint64_t>;
  std::map<Key, Family> families;
  std::map<Value, Family*> family_of;
  size_t writes = 0;
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    const size_t at_start = writes;
    for (const Inst& inst : function.blocks[b].insts) {
      writes += may_change_memory(inst);
      auto access = inst.attribute.as<Access>();
      if (inst.op != Op::Load || inst.result_count > 1 || access.order != Order::Weak || access.space == Space::Local) {
        continue;
      }
      const auto [root, offset] = parts.split(inst.args[1]);
      const int64_t end = offset + std::exchange(access.bytes, word_bytes(access));
      Family& family = families[{access.invariant ? at_start : writes, root, inst.args[0], Attribute(access).bits()}];
      for (int64_t byte = offset; byte < end; ++byte) family.bytes.insert(byte);
      family_of[inst.result()] = &family;
    }
  }
  for (auto& [key, family] : families)
    find_runs(family, analysis.shape(std::get<1>(key)), Attribute(std::get<3>(key)).as<Access>().bytes);

  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    if (inst.op != Op::Load || !family_of.contains(inst.result())) return false;
    auto access = inst.attribute.as<Access>();
    const auto [root, offset] = parts.split(inst.args[1]);
    auto& runs = family_of[inst.result()]->runs;
    const auto after = runs.upper_bound(offset);
    if (after == runs.begin()) return false;
    auto& [first, run] = *std::prev(after);
    const int64_t at = offset - first;
    const unsigned bytes = std::exchange(access.bytes, word_bytes(access));
    const unsigned word = access.bytes;
    const Type type = word == 8 ? Type::B64 : Type::B32;
    if (at / word >= run.words || at % word + bytes > word) return false;
    if (run.loaded.empty())
      run.loaded = b.emit(Op::Load, std::vector(run.words, type), {inst.args[0], b.add(root, first)}, access);
    const Value field = b.bit_and(b.shr_u(run.loaded[at / word], at % word * 8), UINT64_MAX >> (64 - 8 * bytes));
    b.replace(inst.result(), b.resize(field, b.type(inst.result())));
    return true;
  });
}

}  // namespace softwarp::jit

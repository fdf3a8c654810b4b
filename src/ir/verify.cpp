#include "ir/verify.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <optional>

#include "ir/cfg.hpp"

namespace softwarp::ir {
namespace {

// Checks types against one side of a signature. `common` is the width that T, I and F have taken so far.
bool matches(std::string_view letters, const std::vector<Type>& types, std::optional<Type>& common) {
  const bool is_open = letters.ends_with('*');
  if (is_open) letters.remove_suffix(1);
  if (is_open ? types.size() < letters.size() : types.size() != letters.size()) return false;
  for (size_t i = 0; i < letters.size(); ++i) {
    const char letter = letters[i];
    if (letter == '?') continue;
    if (const size_t fixed = std::string_view("1hwd").find(letter); fixed != std::string_view::npos) {
      if (types[i] != Type(fixed)) return false;
      continue;
    }
    const Type least = letter == 'T' ? Type::B1 : letter == 'I' ? Type::B16 : Type::B32;
    if (types[i] < least || types[i] != common.value_or(types[i])) return false;
    common = types[i];
  }
  return true;
}

size_t edge_count(Op op) { return op == Op::Branch ? 2 : op == Op::Return || op == Op::Exit ? 0 : 1; }

class Verifier {
 public:
  Verifier(const Function& function, const Unit* unit, unsigned forms = 0)
      : function_(function), unit_(unit), forms_(forms) {}

  void run() {
    check(!function_.blocks.empty(), "the function has no block");
    for (block_ = block_id(0); block_ < function_.blocks.size(); block_ = block_id(block_ + 1)) check_structure();
    if (faults_.empty()) check_dominance();
    if (faults_.empty() && forms_ & kOrdered) check_order();
    if (faults_.empty() && forms_ & kLcssa) check_loops_are_closed();
    if (!faults_.empty()) fail(Failure::Internal, "malformed IR in {}:{}", function_.name, faults_);
  }

 private:
  void check(bool condition, std::string_view reason) {
    if (condition) return;
    faults_ += fmt::format("\n  b{}", uint32_t{block_});
    if (inst_) faults_ += fmt::format(", {}", info(inst_->op).text);
    if (inst_ && inst_->site && unit_) faults_ += fmt::format(" from {}", unit_->describe(inst_->site));
    faults_ += fmt::format(": {}", reason);
  }

  std::vector<Type> types(const std::vector<Value>& values) const {
    std::vector<Type> result;
    for (const Value value : values) result.push_back(function_.type(value));
    return result;
  }

  void check_structure() {
    const Block& block = function_.blocks[block_];
    inst_ = nullptr;
    check(!block.insts.empty(), "the block is empty");
    for (const Inst& inst : block.insts) {
      inst_ = &inst;
      const bool is_last = &inst == &block.terminator();
      check((info(inst.op).effect == Effect::Terminates) == is_last, "a block ends with its one terminator");
      if (is_last) check(block.edges.size() == edge_count(inst.op), "wrong number of edges");
      check_types(inst);
      check(!(forms_ & kOrdered) || (inst.op != Op::Read && inst.op != Op::Write), "a variable is left");
      check(!(forms_ & kWaitsExpanded) || (inst.op != Op::Sync && inst.op != Op::Barrier), "a wait is not expanded");
    }
    for (const Edge& edge : block.edges) {
      const bool exists = edge.to != 0 && edge.to < function_.blocks.size();
      check(exists, "an edge leads to the entry or to no block");
      if (exists) check(types(edge.args) == types(function_.blocks[edge.to].params), "an edge's arguments don't fit");
    }
  }

  void check_types(const Inst& inst) {
    const std::string_view signature = info(inst.op).signature;
    const size_t colon = signature.find(':');
    const std::vector<Type> args = types(inst.args);
    std::vector<Type> results;
    for (unsigned i = 0; i < inst.result_count; ++i) results.push_back(function_.type(inst.result(i)));
    std::optional<Type> common;
    if (!matches(signature.substr(0, colon), results, common) || !matches(signature.substr(colon + 1), args, common)) {
      return check(false, fmt::format("the types don't fit {}", signature));
    }
    check(has(inst.op, kUnlimited) || (args.size() <= kMaxOperands && results.size() <= kMaxResults),
          "more operands or results than the engines have room for");
    const uint64_t number = inst.attribute.bits();
    switch (inst.op) {
      case Op::ZExt:
      case Op::SExt: return check(results[0] > args[0], "an extension must widen");
      case Op::Trunc: return check(results[0] < args[0], "a truncation must narrow");
      case Op::SToF:
      case Op::UToF: return check(args[0] >= Type::B32, "the integer is too narrow");
      case Op::FToS:
      case Op::FToU: return check(results[0] >= Type::B32, "the integer is too narrow");
      case Op::Load: return check_access(inst, args[1], results);
      case Op::Store: return check_access(inst, args[1], std::span(args).subspan(2));
      case Op::Atomic: return check_access(inst, args[1], results);
      case Op::Read:
      case Op::Write:
        return check(number < function_.variables.size() &&
                         function_.variables[number] == (inst.op == Op::Read ? results : args)[0],
                     "no variable of this type has this number");
      case Op::Return: return check(args == function_.results, "the results are not the function's");
      case Op::Call:
        return check(!unit_ || (number < unit_->functions.size() && results == unit_->functions[number].results &&
                                args.size() == unit_->functions[number].blocks.at(0).params.size()),
                     "the call does not fit its callee");
      case Op::Wrapped:
      case Op::Table: return check(number < function_.tables.size(), "no table has this number");
      case Op::LoadLanes:
      case Op::StoreLanes: return check(number < function_.layouts.size(), "no layout has this number");
      default: return;
    }
  }

  void check_access(const Inst& inst, Type address, std::span<const Type> elements) {
    const auto access = inst.attribute.as<Access>();
    const bool is_short = access.space == Space::Shared || access.space == Space::Local;
    check(address == (is_short ? Type::B32 : Type::B64), "the address has the wrong width for its space");
    check(std::has_single_bit(access.bytes) && access.bytes <= 8, "an element has 1, 2, 4 or 8 bytes");
    check((!elements.empty() && elements.size() <= 4) || elements.size() == 8, "a vector has 1 to 4 elements, or 8");
    for (const Type type : elements) check(width(type) >= 8U * access.bytes, "a value is narrower than its element");
  }

  void check_dominance() {
    const Dominators dominators(function_);
    const std::vector<Definition> defined = definitions(function_);
    for (const BlockId id : reverse_postorder(function_)) {
      block_ = id;
      const auto check_use = [&](Value value) {
        const auto [home, maker] = defined[value];
        const bool is_before =
            home == id ? !maker || maker < inst_ : home != kNoBlock && dominators.dominates(home, id);
        check(function_.is_constant(value) || is_before, "an operand is not defined on every path to its use");
      };
      for (const Inst& inst : function_.blocks[id].insts) {
        inst_ = &inst;
        for (const Value arg : inst.args) check_use(arg);
      }
      for (const Edge& edge : function_.blocks[id].edges) {
        for (const Value arg : edge.args) check_use(arg);
      }
    }
  }

  void check_order() {
    inst_ = nullptr;
    const std::vector<std::vector<BlockId>> sources = predecessors(function_);
    for (block_ = block_id(1); block_ < sources.size(); block_ = block_id(block_ + 1)) {
      std::vector<BlockId> latches;
      std::ranges::copy_if(sources[block_], std::back_inserter(latches), [&](BlockId from) { return from >= block_; });
      if (latches.empty()) continue;
      check(latches.size() == 1 && function_.blocks[latches[0]].terminator().op == Op::Jump,
            "one Jump, and no other edge, leads back to a loop's header");
      check(sources[block_].size() == latches.size() + 1, "one edge enters a loop");
    }
  }

  void check_loops_are_closed() {
    const Loops loops(function_);
    const std::vector<Definition> defined = definitions(function_);
    for (block_ = block_id(0); block_ < function_.blocks.size(); block_ = block_id(block_ + 1)) {
      for_each_use(function_.blocks[block_], [&](Value value) {
        const auto [home, maker] = defined[value];
        if (home == kNoBlock || (maker && maker->args.empty() && info(maker->op).effect == Effect::Pure)) return;
        check(loops.contains(loops.header(home), block_), "a value leaves a loop, but not as a parameter");
      });
    }
  }

  const Function& function_;
  const Unit* unit_;
  const unsigned forms_;
  BlockId block_{};
  const Inst* inst_ = nullptr;
  std::string faults_;
};

}  // namespace

void verify(const Function& function) { Verifier(function, nullptr).run(); }

void verify_after(std::string_view pass, const Function& function, unsigned forms) {
  try {
    Verifier(function, nullptr, forms).run();
  } catch (const Error& error) {
    fail(Failure::Internal, "after {}: {}", pass, error.what());
  }
}

void verify(const Unit& unit) {
  for (const Function& function : unit.functions) Verifier(function, &unit).run();
}

}  // namespace softwarp::ir

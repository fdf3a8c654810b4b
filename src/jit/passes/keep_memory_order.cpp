// A warp that loads adjacent vectors, works on each element alike and stores adjacent vectors would transpose them on
// the way in and back on the way out. It does not matter which lane works on which element, so they stay as they lie.
#include <algorithm>
#include <map>
#include <set>

#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;
using Tuple = std::vector<Value>;  // one value for each element of a vector

class Relabeller {
 public:
  Relabeller(Function& function, const Analysis& analysis) : function_(function), analysis_(analysis) {}

  void run() {
    const std::vector<Definition> defined = definitions(function_);
    for (auto id = block_id(0); id < function_.blocks.size(); id = block_id(id + 1)) {
      for (const Inst& inst : function_.blocks[id].insts) {
        const bool matches = inst.op == Op::Store && is_dense(id, inst) && match(defined, id, stored_by(inst), 0);
        if (matches) chosen_.emplace(id, inst.args[1], stored_by(inst));
      }
    }
    if (chosen_.empty()) return;
    rewrite(function_, [&](Rewriter& b, const Inst& inst) {
      if (inst.op == Op::Load && matched_.contains(results_of(inst))) load_rows(b, inst);
      const bool is_chosen = inst.op == Op::Store && chosen_.contains({b.block(), inst.args[1], stored_by(inst)}) &&
                             is_dense(b.block(), inst);
      for (size_t i = 0; is_chosen && i < element_count(inst); ++i) {
        b.store(inst.args[0], row_address(b, inst, i), relabel(b, stored_by(inst))[i], inst.attribute.as<Access>());
      }
      return is_chosen;
    });
  }

 private:
  static constexpr int kMaxDepth = 64;

  static Tuple stored_by(const Inst& store) { return {store.args.begin() + 2, store.args.end()}; }
  static Tuple results_of(const Inst& load) {
    Tuple results;
    for (unsigned i = 0; i < load.result_count; ++i) results.push_back(load.result(i));
    return results;
  }

  // Whether every lane takes part, and their vectors follow each other without gaps.
  bool is_dense(BlockId block, const Inst& inst) const {
    const auto access = inst.attribute.as<Access>();
    const Shape* shape = analysis_.shape(inst.args[1]);
    if (element_count(inst) == 1 || access.order != Order::Weak || !analysis_.flow.is_full(block) ||
        !analysis_.is_uniform(inst.args[0]) || !shape || shape->group_count() > 1) {
      return false;
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (shape->distance(lane) != int64_t(element_count(inst) * access.bytes * lane)) return false;
    }
    return true;
  }

  bool match(const std::vector<Definition>& defined, BlockId block, const Tuple& tuple, int depth) {
    if (matched_.contains(tuple)) return defined[tuple[0]].block == block;
    if (std::count(tuple.begin(), tuple.end(), tuple[0]) == std::ssize(tuple)) return analysis_.is_uniform(tuple[0]);
    const Inst* first = defined[tuple[0]].inst;
    const auto is_alike = [&](Value value) {
      const auto [home, maker] = defined[value];
      return maker && home == block && maker->op == first->op && maker->attribute == first->attribute &&
             function_.type(value) == function_.type(tuple[0]) &&
             function_.type(maker->args.back()) == function_.type(first->args.back());
    };
    if (!first || first->args.empty() || depth > kMaxDepth || !std::all_of(tuple.begin(), tuple.end(), is_alike))
      return false;
    Match found{*first, {}};
    if (first->op == Op::Load) {
      if (tuple != results_of(*first) || !is_dense(block, *first)) return false;
    } else if (info(first->op).effect != Effect::Lanewise) {
      return false;
    }
    for (size_t i = 0; first->op != Op::Load && i < first->args.size(); ++i) {
      Tuple& operands = found.operands.emplace_back();
      for (const Value value : tuple) operands.push_back(defined[value].inst->args[i]);
      if (!match(defined, block, operands, depth + 1)) return false;
    }
    matched_.emplace(tuple, std::move(found));
    return true;
  }

  // Lanes now take the elements of one row of 32 in turn.
  static Value row_address(Rewriter& b, const Inst& access, size_t row) {
    const Value address = access.args[1];
    const uint64_t bytes = access.attribute.as<Access>().bytes;
    Table back;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      back.entries.push_back(lane * (element_count(access) - 1) * bytes);
    const Value table = b.emit(Op::Table, b.type(address), {}, b.function().add_table(std::move(back)));
    return b.add(b.sub(address, table), row * kWarpSize * bytes);
  }

  void load_rows(Rewriter& b, const Inst& load) {
    Tuple& rows = relabelled_[results_of(load)];
    for (unsigned i = 0; i < load.result_count; ++i) {
      rows.push_back(
          b.load(b.type(load.result(i)), load.args[0], row_address(b, load, i), load.attribute.as<Access>()));
    }
  }

  Tuple relabel(Rewriter& b, const Tuple& tuple) {
    if (!matched_.contains(tuple)) return tuple;
    if (relabelled_.contains(tuple)) return relabelled_[tuple];
    const Match& found = matched_.at(tuple);
    std::vector<Inst> copies(tuple.size(), found.example);
    for (size_t i = 0; i < found.operands.size(); ++i) {
      const Tuple operands = relabel(b, found.operands[i]);
      for (size_t row = 0; row < copies.size(); ++row) copies[row].args[i] = operands[row];
    }
    Tuple rows;
    for (const Inst& copy : copies) rows.push_back(b.emit_like(copy)[0]);
    return relabelled_[tuple] = rows;
  }

  struct Match {
    Inst example;
    std::vector<Tuple> operands;
  };

  Function& function_;
  const Analysis& analysis_;
  std::map<Tuple, Match> matched_;
  std::map<Tuple, Tuple> relabelled_;
  std::set<std::tuple<BlockId, Value, Tuple>> chosen_;  // stores, by block, address and values
};

}  // namespace

void keep_memory_order(Function& function, const Analysis& analysis) { Relabeller(function, analysis).run(); }

}  // namespace softwarp::jit

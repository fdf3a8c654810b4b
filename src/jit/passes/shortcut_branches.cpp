// The tests rest on shapes, which the next analysis must find again. So the blocks keep their order, and each new edge
// is a copy of one that lanes could take from the same place before.
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"
#include "jit/passes/prover.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class Shortcutter {
 public:
  Shortcutter(Function& function, const Analysis& analysis)
      : function_(function), analysis_(analysis), prover_(function, analysis), loops_(function), b_(function) {}

  void run() {
    std::vector<BlockId> order;
    for (size_t id = 0, count = function_.blocks.size(); id < count; ++id) {
      size_t added = function_.blocks.size();
      if (analysis_.flow.diverges[id]) shortcut(block_id(id));
      order.push_back(block_id(id));
      while (added < function_.blocks.size()) order.push_back(block_id(added++));
    }
    renumber_blocks(function_, order);
    rewrite(function_, [&](Rewriter& b, const Inst& inst) {
      const Prover::Proof proof = inst.op == Op::Surely ? prover_.prove(b, inst.args[0], true) : std::nullopt;
      if (proof) b.replace(inst.result(), *proof);
      return proof.has_value();
    });
    remove_dead_code(function_);
  }

 private:
  void shortcut(BlockId id) {
    Inst last = std::move(function_.blocks[id].terminator());
    function_.blocks[id].insts.pop_back();
    const std::vector<Edge> edges = std::move(function_.blocks[id].edges);
    b_.move_to(id);
    b_.set_site(last.site);
    // The nearer way first: it stays in the loop, or in bounds.
    const size_t nearer = edges.back().to < edges.front().to;
    for (size_t i = 0; i < edges.size(); ++i) {
      const size_t way = i ^ nearer;
      if (loops_.is_header(edges[way].to)) continue;  // which only one edge may enter
      const Prover::Proof proof = prover_.prove(b_, last.args[0], last.op == Op::Branch && way == 0);
      if (!proof) continue;
      const BlockId otherwise = function_.new_block();
      b_.branch(*proof, edges[way].to, otherwise);
      function_.blocks[b_.block()].edges[0] = edges[way];
      b_.move_to(otherwise);
    }
    function_.blocks[b_.block()].insts.push_back(std::move(last));
    function_.blocks[b_.block()].edges = edges;
  }

  Function& function_;
  const Analysis& analysis_;
  Prover prover_;
  Loops loops_;
  Builder b_;
};

}  // namespace

void shortcut_branches(Function& function, const Analysis& analysis) { Shortcutter(function, analysis).run(); }

}  // namespace softwarp::jit

#include <algorithm>
#include <utility>

#include "interp/chain.hpp"
#include "interp/interpreter.hpp"
#include "interp/program.hpp"
#include "ir/cfg.hpp"
#include "ir/coalescer.hpp"
#include "ir/float_modes.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::interp {
namespace {

using namespace ir;

constexpr Place kNowhere = ~Place{0};

// Changing the mode costs more than an operation, so the kernel runs in the one that most of its operations want.
bool mostly_flushes(const Function& function) {
  ptrdiff_t balance = 0;
  for (const ir::Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      balance += int{flushing(function, inst) == Flushing::On} - int{flushing(function, inst) == Flushing::Off};
    }
  }
  return balance > 0;
}

class Translator {
 public:
  explicit Translator(Program& program)
      : program_(program),
        function_(program.function),
        coalescer_(function_),
        homes_(function_.value_count(), kNowhere),
        temporaries_(homes_),
        uses_left_(homes_.size()) {}

  void run() {
    program_.chain = chain_for_this_processor();
    program_.flushes = mostly_flushes(function_);
    const std::vector<Definition> defined = definitions(function_);
    for (const ir::Block& block : function_.blocks) {
      for (const Edge& edge : block.edges) {
        for (size_t i = 0; i < edge.args.size(); ++i) {
          if (!function_.is_constant(edge.args[i]))
            coalescer_.try_join(function_.blocks[edge.to].params[i], edge.args[i]);
        }
      }
    }
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Value param : function_.blocks[b].params) give_home(param);
      for_each_use(function_.blocks[b], [&](Value value) {
        if (defined[value].block != b || !coalescer_.is_alone(value)) give_home(value);
      });
    }
    for (auto id = block_id(0); id < function_.blocks.size(); id = block_id(id + 1)) {
      TranslatedBlock& out = program_.blocks.emplace_back();
      out.for_some = translate_block(id, false);
      out.for_all = translate_block(id, true);
      const ir::Block& block = function_.blocks[id];
      if (block.terminator().op != Op::Suspend) continue;
      out.point = program_.points.size();
      program_.points.push_back({block.terminator().attribute.as<Wait>(), block.terminator().site});
      program_.resumptions.push_back(block.edges[0].to);
    }
    for (TranslatedBlock& block : program_.blocks) link_exits(block.for_all);
  }

 private:
  void link_exits(Sequence& for_all) const {
    for (Exit& exit : for_all.exits) {
      exit.for_all = &program_.blocks[exit.to].for_all;
      exit.first_uop = exit.for_all->uops.data();
    }
    const Op op = for_all.uops.back().inst->op;
    if (op == Op::Jump || op == Op::Branch) for_all.if_set = &for_all.exits.front();
    if (for_all.if_set || op == Op::ExitIf) for_all.if_clear = &for_all.exits.back();
  }

  static uint32_t slot_bytes(Type type) { return std::max(bytes_of(type), 64U); }

  void give_home(Value value) {
    if (homes_[value] != kNowhere) return;
    const Type type = function_.type(value);
    if (!function_.is_constant(value)) {
      Place& shared = homes_[coalescer_.leader(value)];
      if (shared == kNowhere)
        shared = std::exchange(program_.frame_bytes, program_.frame_bytes + slot_bytes(type)) + kFrame;
      homes_[value] = shared;
      return;
    }
    homes_[value] = program_.constants.size() * sizeof(exec::Lanes) + kConstants;
    exec::Lanes& lanes = program_.constants.emplace_back();
    const uint64_t bits = function_.bits(value);
    std::fill_n(lanes.b64, kWarpSize, bits * (UINT64_MAX / all_ones(type)));
  }

  Place allocate(Type type) {
    std::vector<Place>& spare = spare_[static_cast<size_t>(type)];
    if (spare.empty())
      return std::exchange(program_.scratch_bytes, program_.scratch_bytes + slot_bytes(type)) + kScratch;
    const Place place = spare.back();
    spare.pop_back();
    return place;
  }

  void release_if_done(Value value) {
    if (uses_left_[value] || temporaries_[value] == kNowhere) return;
    spare_[static_cast<size_t>(function_.type(value))].push_back(std::exchange(temporaries_[value], kNowhere));
  }

  Place place_of(Value value) const { return temporaries_[value] != kNowhere ? temporaries_[value] : homes_[value]; }
  MicroOp move(Place to, Place from, Type type) const { return {.handler = move_handler(type), .places = {to, from}}; }

  MicroOp make_uop(const Inst& inst, bool writes_home) {
    MicroOp uop{.inst = &inst, .first_operand = uint32_t(program_.operands.size())};
    uop.is_arithmetic =
        is_pure(inst.op) || (inst.op == Op::Note && inst.attribute.as<NoteKind>() == NoteKind::Instruction);
    for (size_t i = 0; i < inst.args.size(); ++i) {
      program_.operands.push_back(place_of(inst.args[i]));
      if (i < 3) uop.places[i + 1] = program_.operands.back();
    }
    for (unsigned i = 0; i < inst.result_count; ++i) {
      const Value value = inst.result(i);
      if (!writes_home || homes_[value] == kNowhere) temporaries_[value] = allocate(function_.type(value));
      program_.operands.push_back(place_of(value));
      if (i == 0) uop.places[0] = program_.operands.back();
      uop.is_used_once = uses_left_[value] == 1 && homes_[value] == kNowhere;
    }
    if (info(inst.op).effect == Effect::Lanewise) {
      uop.function = lane_function(lane_operation(function_, inst));
      const Flushing wrong = program_.flushes ? Flushing::Off : Flushing::On;
      if (flushing(function_, inst) != wrong && rounding(inst) == Rounding::Nearest) {
        uop.fast_op = fast_op_of(function_, inst);
        return uop;
      }
    }
    if (info(inst.op).effect == Effect::Terminates) {
      uop.fast_op = FastOp::End;
    } else {
      uop.handler = handler_of(function_, inst);
    }
    return uop;
  }

  // Makes one micro-op of the last two, if they add to a product that nothing else wants.
  void fuse_product(std::vector<MicroOp>& uops) const {
    if (uops.size() < 2 || uops.back().fast_op != FastOp::Add) return;
    const MicroOp sum = uops.back();
    MicroOp& product = uops[uops.size() - 2];
    if (product.fast_op != FastOp::Mul) return;
    const Value value = product.inst->result();
    const bool is_first = sum.inst->args[0] == value;
    if (is_first == (sum.inst->args[1] == value) || uses_left_[value] > 1 || homes_[value] != kNowhere) return;
    product.fast_op = FastOp::Mad;
    product.is_used_once = sum.is_used_once;
    product.places[0] = sum.places[0];
    product.places[3] = sum.places[is_first ? 2 : 1];
    uops.pop_back();
  }

  Exit make_exit(const Edge& edge) {
    Exit exit{.to = edge.to};
    const std::vector<Value>& params = function_.blocks[edge.to].params;
    std::vector<MicroOp> to_params;
    for (size_t i = 0; i < params.size(); ++i) {
      const Value arg = edge.args[i];
      if (homes_[arg] == homes_[params[i]]) continue;
      Place source = place_of(arg);
      // A parameter that feeds another is read before any is written.
      if (std::any_of(to_params.begin(), to_params.end(),
                      [&](const MicroOp& earlier) { return earlier.places[0] == source; })) {
        exit.moves.push_back(move(allocate(function_.type(arg)), source, function_.type(arg)));
        source = exit.moves.back().places[0];
      }
      to_params.push_back(move(homes_[params[i]], source, function_.type(arg)));
    }
    exit.moves.insert(exit.moves.end(), to_params.begin(), to_params.end());
    return exit;
  }

  // With all live lanes running, nobody's values need to be spared, and nobody waits at a loop's empty last block.
  Sequence translate_block(BlockId id, bool for_all) {
    const ir::Block& block = function_.blocks[id];
    Sequence out{.block = id};
    for_each_use(block, [&](Value value) { ++uses_left_[value]; });
    const auto finish_use = [&](Value value) {
      --uses_left_[value];
      release_if_done(value);
    };
    for (const Inst& inst : block.insts) {
      const bool writes_home = for_all && is_pure(inst.op);
      out.uops.push_back(make_uop(inst, writes_home));
      if (for_all) fuse_product(out.uops);
      if (&inst == &block.terminator()) {
        for (const Edge& edge : block.edges) {
          const ir::Block& next = function_.blocks[edge.to];
          const bool is_latch =
              edge.args.empty() && next.insts.size() == 1 && next.terminator().op == Op::Jump && next.edges[0].to <= id;
          out.exits.push_back(make_exit(for_all && is_latch && edge.to == id + 1 ? next.edges[0] : edge));
        }
      }
      for (const Value arg : inst.args) finish_use(arg);
      for (unsigned i = 0; i < inst.result_count; ++i) {
        const Value value = inst.result(i);
        if (homes_[value] != kNowhere && !writes_home)
          out.uops.push_back(move(homes_[value], place_of(value), function_.type(value)));
        release_if_done(value);
      }
    }
    for (const Edge& edge : block.edges) std::for_each(edge.args.begin(), edge.args.end(), finish_use);
    link_uops(out.uops, program_);
    return out;
  }

  Program& program_;
  const Function& function_;
  Coalescer coalescer_;
  std::vector<Place> homes_;
  std::vector<Place> temporaries_;
  std::vector<uint32_t> uses_left_;  // in the current block
  std::vector<Place> spare_[4];
};

}  // namespace

std::unique_ptr<exec::Code> translate(Function kernel) {
  auto program = std::make_unique<Program>();
  program->function = std::move(kernel);
  expand_waits(program->function, block_id(0));
  Translator(*program).run();
  return program;
}

const Function& function_of(const exec::Code& code) { return static_cast<const Program&>(code).function; }

}  // namespace softwarp::interp

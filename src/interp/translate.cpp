#include <algorithm>
#include <utility>

#include "interp/interpreter.hpp"
#include "interp/program.hpp"
#include "ir/cfg.hpp"
#include "ir/float_environment.hpp"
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
        homes_(function_.value_count(), kNowhere),
        temporaries_(homes_),
        uses_left_(homes_.size()) {}

  void run() {
    program_.flushes = mostly_flushes(function_);
    const std::vector<Definition> defined = definitions(function_);
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Value param : function_.blocks[b].params) give_home(param);
      for_each_use(function_.blocks[b], [&](Value value) {
        if (defined[value].block != b) give_home(value);
      });
    }
    for (const ir::Block& block : function_.blocks) translate_block(block, program_.blocks.emplace_back());
  }

 private:
  static uint32_t slot_bytes(Type type) { return std::max(bytes_of(type), 64U); }

  void give_home(Value value) {
    if (homes_[value] != kNowhere) return;
    const Type type = function_.type(value);
    if (!function_.is_constant(value)) {
      homes_[value] = program_.frame_bytes + kFrame;
      program_.frame_bytes += slot_bytes(type);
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
  Step move(Place to, Place from, Type type) const { return {.handler = move_handler(type), .places = {to, from}}; }

  Step make_step(const Inst& inst) {
    Step step{.inst = &inst, .first_operand = uint32_t(program_.operands.size())};
    for (size_t i = 0; i < inst.args.size(); ++i) {
      program_.operands.push_back(place_of(inst.args[i]));
      if (i < 3) step.places[i + 1] = program_.operands.back();
    }
    for (unsigned i = 0; i < inst.result_count; ++i) {
      program_.operands.push_back(temporaries_[inst.result(i)] = allocate(function_.type(inst.result(i))));
      if (i == 0) step.places[0] = program_.operands.back();
    }
    if (info(inst.op).effect == Effect::Lanewise) {
      step.function = lane_function(lane_operation(function_, inst));
      const Flushing wrong = program_.flushes ? Flushing::Off : Flushing::On;
      if (flushing(function_, inst) != wrong && rounding(inst) == Rounding::Nearest) return step;
    }
    if (info(inst.op).effect != Effect::Terminates) step.handler = handler_of(function_, inst);
    return step;
  }

  Exit make_exit(const Edge& edge) {
    Exit exit{.to = edge.to};
    const std::vector<Value>& params = function_.blocks[edge.to].params;
    std::vector<Step> to_params;
    for (size_t i = 0; i < params.size(); ++i) {
      const Value arg = edge.args[i];
      if (arg == params[i]) continue;
      Place source = place_of(arg);
      // A parameter that feeds another is read before any is written.
      if (source % 4 == kFrame && std::find(params.begin(), params.begin() + i, arg) != params.begin() + i) {
        exit.moves.push_back(move(allocate(function_.type(arg)), source, function_.type(arg)));
        source = exit.moves.back().places[0];
      }
      to_params.push_back(move(homes_[params[i]], source, function_.type(arg)));
    }
    exit.moves.insert(exit.moves.end(), to_params.begin(), to_params.end());
    return exit;
  }

  void translate_block(const ir::Block& block, BlockSteps& out) {
    for_each_use(block, [&](Value value) { ++uses_left_[value]; });
    const auto finish_use = [&](Value value) {
      --uses_left_[value];
      release_if_done(value);
    };
    for (const Inst& inst : block.insts) {
      const Step step = make_step(inst);
      if (&inst == &block.terminator()) {
        out.terminator = step;
        for (const Edge& edge : block.edges) out.exits.push_back(make_exit(edge));
      } else {
        out.steps.push_back(step);
      }
      for (const Value arg : inst.args) finish_use(arg);
      for (unsigned i = 0; i < inst.result_count; ++i) {
        const Value value = inst.result(i);
        if (homes_[value] != kNowhere) out.steps.push_back(move(homes_[value], place_of(value), function_.type(value)));
        release_if_done(value);
      }
    }
    for (const Edge& edge : block.edges) std::for_each(edge.args.begin(), edge.args.end(), finish_use);
    if (block.terminator().op == Op::Suspend) {
      out.point = program_.points.size();
      program_.points.push_back({block.terminator().attribute.as<Wait>(), block.terminator().site});
      program_.resumptions.push_back(block.edges[0].to);
    }
  }

  Program& program_;
  const Function& function_;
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

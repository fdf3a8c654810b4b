// A kernel as the interpreter holds it: for each block a list of micro-ops, whose operands have fixed places.
#pragma once

#include <cstdint>
#include <vector>

#include "exec/code.hpp"
#include "ir/lane_functions.hpp"

namespace softwarp::interp {

// An offset, with the area in its two low bits. Only the frame, which holds the values that blocks pass to each other,
// is the warp's own; so only writes to it need a mask.
enum Area : uint32_t { kScratch, kFrame, kConstants };
using Place = uint32_t;

struct Activation;
struct MicroOp;
using Handler = void (*)(Activation&, const MicroOp&);
// Runs micro-ops from this one on, and returns the first that it has not: the terminator, or one that an observer must
// see.
using Chain = const MicroOp* (*)(Activation&, const MicroOp*);

// The commonest operations on words, which need no lane function. Those from Eq to LeU give predicates, and End is a
// terminator.
enum class FastOp : uint8_t {
  None,
  Add,
  Sub,
  Mul,
  And,
  Or,
  Xor,
  Shl,
  ShrU,
  FAdd,
  FSub,
  FMul,
  FFma,
  Mad,
  Eq,
  Ne,
  LtS,
  LtU,
  LeS,
  LeU,
  End
};

struct MicroOp {
  void (*link)() = nullptr;             // performs it in a chain; the true type depends on the processor
  Handler handler = nullptr;            // null for the commonest kind, which only calls `function`
  ir::LaneFunction function = nullptr;  // on the first four places
  Place places[4] = {};                 // the first result, then operands
  uint32_t immediates[2] = {};          // a fast op's second and third operands, if they are constants
  const ir::Inst* inst = nullptr;       // null for a move
  uint32_t first_operand = 0;           // in Program::operands: all of the operands, then all of the results
  FastOp fast_op = FastOp::None;
  bool is_arithmetic = true;  // as Observer::wants_arithmetic means it; so is a move
  bool is_used_once = false;  // its result, and that in its own block
};

struct Sequence;

struct Exit {
  std::vector<MicroOp> moves;
  ir::BlockId to{};
  const Sequence* for_all = nullptr;   // of that block
  const MicroOp* first_uop = nullptr;  // of that sequence
};

struct Sequence {
  ir::BlockId block{};
  std::vector<MicroOp> uops;  // the last is the terminator
  std::vector<Exit> exits;
  // The exits for lanes that agree on the terminator's condition, unless they stop or suspend. Only in for_all.
  const Exit* if_set = nullptr;
  const Exit* if_clear = nullptr;
};

struct TranslatedBlock {
  Sequence for_some;
  Sequence for_all;    // of the warp's live lanes, with fewer moves; observers never see it
  uint32_t point = 0;  // of a Suspend
};

class Program final : public exec::Code {
 public:
  void run(exec::Warp& warp, exec::Mask lanes, uint32_t point) const override;

  ir::Function function;
  Chain chain = nullptr;
  std::vector<TranslatedBlock> blocks;
  std::vector<ir::BlockId> resumptions{ir::BlockId(0)};  // for each point
  std::vector<Place> operands;
  std::vector<exec::Lanes> constants;
};

// What micro-ops work on.
struct Activation {
  const Program& program;
  exec::Warp& warp;
  exec::Mask lanes;
  exec::Mask allowed;   // to access memory
  std::byte* areas[4];  // each less its own number, so that a Place adds as it is
  bool is_observed;

  template <typename T = void>
  T* at(Place place) const {
    return static_cast<T*>(static_cast<void*>(areas[place & 3] + place));
  }
  template <typename T = void>
  T* arg(const MicroOp& uop, size_t index) const {
    return at<T>(program.operands[uop.first_operand + index]);
  }
  template <typename T = void>
  T* result(const MicroOp& uop, size_t index = 0) const {
    return arg<T>(uop, uop.inst->args.size() + index);
  }
  void perform(const MicroOp& uop) {
    if (uop.handler) return uop.handler(*this, uop);
    uop.function(at(uop.places[0]), at(uop.places[1]), at(uop.places[2]), at(uop.places[3]));
  }
  // The lanes that take part in a predicated instruction, whose site is noted in case it faults.
  exec::Mask begin(const MicroOp& uop) const {
    warp.block->site = uop.inst->site;
    return *arg<exec::Mask>(uop, 0) & lanes & allowed;
  }
};

constexpr uint32_t bytes_of(ir::Type type) { return ir::width(type) * ir::kWarpSize / 8; }

// For what is not a plain lanewise operation.
Handler handler_of(const ir::Function& function, const ir::Inst& inst);
Handler access_handler(const ir::Inst& inst);
// Copies places[1] to places[0], in the running lanes at least.
Handler move_handler(ir::Type type);

}  // namespace softwarp::interp

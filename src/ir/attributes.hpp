// What an instruction says beyond its operands. Each attribute fits in eight bytes, and has no padding.
#pragma once

#include <cstdint>

#include "support/small_float.hpp"

namespace softwarp::ir {

using softwarp::Rounding;

// The outcomes for which FCmp holds.
enum Relation : uint8_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };

struct FloatMode {
  Rounding rounding = Rounding::Nearest;
  // Subnormal binary32 operands count as zero. So do results that are below the least normal number after rounding
  // with an unbounded exponent.
  bool ftz = false;
  bool contractible = false;  // FMul, FAdd and FSub that may fuse with each other
  uint8_t relations = 0;
  bool ftz_is_optional = false;  // with ftz: the program's results are the same without, so an engine may ignore it
};

// Const and Param addresses are host addresses, as Global ones are. Generic ones are too, unless they are local.
enum class Space : uint8_t { Global, Shared, Local, Const, Param, Generic };
enum class Order : uint8_t { Weak, Volatile, Relaxed, Acquire, Release, AcqRel, SeqCst };
constexpr bool acquires(Order order) {
  return order == Order::Acquire || order == Order::AcqRel || order == Order::SeqCst;
}
constexpr bool releases(Order order) {
  return order == Order::Release || order == Order::AcqRel || order == Order::SeqCst;
}

enum class Scope : uint8_t { Block, Cluster, Device, System };

// FAdd flushes binary32 subnormals in global memory only. Half and Brain forms take 16 bits, or 32 as two values.
enum class AtomicOp : uint8_t {
  None,
  Add,
  MinS,
  MinU,
  MaxS,
  MaxU,
  And,
  Or,
  Xor,
  Inc,
  Dec,
  Exch,
  Cas,
  FAdd,
  HalfAdd,
  HalfMin,
  HalfMax,
  BrainAdd,
  BrainMin,
  BrainMax,
};

struct Access {
  Space space = Space::Global;
  uint8_t bytes = 0;  // of one element: 1, 2, 4 or 8
  Order order = Order::Weak;
  Scope scope = Scope::Device;
  AtomicOp atomic = AtomicOp::None;
  bool invariant = false;  // nothing writes it during the launch
  bool async = false;      // part of a cp.async
  bool internal = false;   // Softwarp's own data, such as a texture's descriptor: not the program's access
};

enum class Special : uint8_t {
  ThreadX,
  ThreadY,
  ThreadZ,
  BlockSizeX,
  BlockSizeY,
  BlockSizeZ,
  BlockX,
  BlockY,
  BlockZ,
  GridSizeX,
  GridSizeY,
  GridSizeZ,
  ClusterSizeX,
  ClusterSizeY,
  ClusterSizeZ,
  ClusterRank,
  IsExplicitCluster,
  Lane,
  Warp,
  Processor,
  ProcessorCount,
  DynamicSharedBytes,
  LocalBytes,
  Significand,
  ExponentMin,
  ExponentMax,
  SharedWindow,
  ConstantBank,
  Parameters,
  GridId,
  GridWorkspace,
  LocalMemory,  // the host address of the warp's, as the JIT lays it out
};

// The others have 32 bits.
constexpr bool has_64_bits(Special which) {
  return which == Special::SharedWindow || which == Special::ConstantBank || which == Special::Parameters ||
         which == Special::GridId || which == Special::GridWorkspace || which == Special::LocalMemory;
}

struct ParamField {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

// What Sync gives each lane, from the values of its members that take part.
enum class Collective : uint8_t {
  Meet,     // nothing: __syncwarp, which also orders memory
  Align,    // nothing: gathers the warp for a Permute or Mma that follows, and orders no memory
  Shuffle,  // the value of the source lane
  Ballot,   // the members whose value, a predicate, is set
  Match,    // the members with the same value, of 32 or 64 bits
  Add,
  MinS,
  MinU,
  MaxS,
  MaxU,
  And,
  Or,
  Xor,
};

constexpr bool gives_value(Collective kind) { return kind != Collective::Meet && kind != Collective::Align; }

// Count gives how many threads had their predicate set. Arrive does not wait.
enum class BarrierKind : uint8_t { Sync, Arrive, Count };

struct BarrierMode {
  BarrierKind kind = BarrierKind::Sync;
  bool aligned = false;  // the program promises that a warp's threads all run this very instruction
};

enum class Element : uint8_t { F16, BF16, TF32, F32, F64, E4M3, E5M2, S8, U8, S4, U4, B1, S32 };

// PTX's mma.sync and mma.sp, with their fragment layouts. n is always 8.
struct MmaShape {
  uint16_t m : 6 = 0;
  uint16_t k : 10 = 0;
  Element a : 4 = Element::F16;
  Element b : 4 = Element::F16;
  Element c : 4 = Element::F32;
  Element d : 4 = Element::F32;
  bool a_by_columns : 1 = false;  // these two are for m8n8k4 on f16
  bool b_by_rows : 1 = false;
  bool saturates : 1 = false;
  bool exclusive_or : 1 = false;  // on B1, in place of and
  bool sparse : 1 = false;
  uint8_t selector : 3 = 0;
  Rounding rounding = Rounding::Nearest;  // on F64
};

enum class RoutineEffect : uint8_t {
  Pure,    // each lane's results depend on its operands alone
  Reads,   // on memory too
  Writes,  // it changes something
  Polls,   // a loop around it may be waiting for another thread
};

enum class RoutineId : uint32_t;  // listed in ir/routines.hpp, so that a new routine rebuilds little

struct RoutineUse {
  RoutineId id{};
  uint32_t variant = 0;  // the routine's own business
};

enum class NoteKind : uint8_t {
  Instruction,  // a PTX instruction starts; the predicate is its guard
  AsyncCommit,
  AsyncWait,    // the operand is how many groups may stay pending
  LocalObject,  // the next access belongs to one array of the frame: the operands are its address and size
  Probe,        // compiled code shows an access or a wait to the checker
};

// Why lanes suspend. Operands that are not here come through the mailbox.
struct Wait {
  enum class Kind : uint8_t {
    Poll,         // a loop reads memory that another block may write
    PollInBlock,  // a loop reads shared memory or the clock
    Phase,        // a loop can only end once an mbarrier's phase has
    Turn,         // the other warps catch up; this orders no memory
    Warp,         // for the members of a *.sync instruction
    Block,        // at a barrier
  };
  Kind kind = Kind::Poll;
  Collective collective = Collective::Meet;
  BarrierMode barrier;
  bool whole_block = false;  // barrier 0, for all of the block's threads
};

}  // namespace softwarp::ir

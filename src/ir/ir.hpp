// The lane IR: a program for one thread, which the engines run 32 lanes at a time.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/attributes.hpp"
#include "support/error.hpp"

namespace softwarp::ir {

constexpr unsigned kWarpSize = 32;

enum class Type : uint8_t { B1, B16, B32, B64 };

constexpr unsigned width(Type type) { return type == Type::B1 ? 1 : 8U << static_cast<unsigned>(type); }
constexpr uint64_t all_ones(Type type) { return ~uint64_t{0} >> (64 - width(type)); }
constexpr int64_t sign_extend(uint64_t bits, Type type) {
  return static_cast<int64_t>(bits << (64 - width(type))) >> (64 - width(type));
}

enum class Op : uint8_t {
#define OP(name, ...) name,
#include "ir/ops.def"
#undef OP
};

enum class AttributeKind : uint8_t {
  None,
  Number,
  Float,
  Special,
  Param,
  Access,
  Mma,
  Collective,
  Barrier,
  Routine,
  Failure,
  Note,
  Wait,
};

enum class Effect : uint8_t {
  Lanewise,   // a function of the lane's own operands
  Pure,       // of those and of what is fixed for the thread
  Crosslane,  // of the running lanes and their operands
  Reads,
  Writes,
  Terminates,
};

// What passes may ask of an operation, beyond its effect.
enum Trait : uint8_t {
  kCommutes = 1,
  kDivides = 2,      // an integer quotient or remainder
  kFloat = 4,        // it reads or makes floats
  kArithmetic = 8,   // it computes a float from floats, and cannot tell one NaN from another
  kBasic = 16,       // a sum, product, fma or quotient of floats
  kSlow = 32,        // it takes tens of cycles
  kPredicated = 64,  // the first operand says which of the running lanes take part
  kUnlimited = 128,  // it is gone before the engines run, so the limits below don't hold for it
};

// The engines keep one instruction's values in arrays of these sizes.
constexpr unsigned kMaxOperands = 48;
constexpr unsigned kMaxResults = 16;

struct OpInfo {
  std::string_view text;
  std::string_view signature;
  AttributeKind attribute;
  Effect effect;
  unsigned traits;
};

const OpInfo& info(Op op);
inline bool has(Op op, Trait trait) { return info(op).traits & trait; }
inline bool is_pure(Op op) { return info(op).effect == Effect::Lanewise || info(op).effect == Effect::Pure; }
inline bool has_side_effects(Op op) {
  return info(op).effect == Effect::Writes || info(op).effect == Effect::Terminates;
}
RoutineEffect effect(RoutineId routine);

// Indexes into a Function's tables.
enum Value : uint32_t {};
enum BlockId : uint32_t {};
enum Variable : uint32_t {};

// An attribute of any kind, as the operation table says.
class Attribute {
 public:
  Attribute() = default;
  template <typename T>
    requires(sizeof(T) <= 8 && std::has_unique_object_representations_v<T>)
  Attribute(T value) {  // NOLINT(google-explicit-constructor)
    std::memcpy(&bits_, &value, sizeof(T));
  }
  template <typename T>
  T as() const {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits_, sizeof(T));
    return value;
  }
  uint64_t bits() const { return bits_; }
  bool operator==(const Attribute&) const = default;

 private:
  uint64_t bits_ = 0;
};

struct Inst {
  Op op{};
  uint16_t result_count = 0;
  Value first_result{};  // results are numbered in a row
  uint32_t site = 0;     // index into Unit::sites
  Attribute attribute;
  std::vector<Value> args;

  Value result(unsigned index = 0) const { return Value(first_result + index); }
};

struct Edge {
  BlockId to{};
  std::vector<Value> args;  // for the target's parameters
};

struct Block {
  std::vector<Value> params;
  std::vector<Inst> insts;  // the last is the terminator
  std::vector<Edge> edges;  // Branch takes the first if its operand is set

  const Inst& terminator() const { return insts.back(); }
  Inst& terminator() { return insts.back(); }
};

// A value for each thread of the block's warps, or for each lane if all warps agree.
struct Table {
  std::vector<uint64_t> entries;

  uint64_t at(unsigned warp, unsigned lane) const { return entries[(warp * kWarpSize + lane) % entries.size()]; }
  bool operator==(const Table&) const = default;
};

// Where the lanes of a LoadLanes or StoreLanes reach: lane l at base[group[l]] + offset[l]. The bases are the same in
// all lanes. An indexed access has one base, and then an operand that each lane sign-extends, scales and adds.
struct Layout {
  // The offsets take a 32-bit index not to wrap around between lanes. An operand after the bases says in which lanes it
  // has, and those are off by 2^32 times the scale.
  struct Index {
    int64_t scale = 0;
    std::array<int32_t, kWarpSize> distance{};  // from the lane that wrapping is judged against
  };

  Access access;
  uint8_t bases = 1;
  uint8_t index_scale = 0;  // 0 if there is no index
  std::array<uint8_t, kWarpSize> group{};
  std::array<int64_t, kWarpSize> offset{};
  std::vector<Index> narrow_indexes;

  bool has_one_address() const {
    for (const int64_t each : offset) {
      if (each != offset[0]) return false;
    }
    return address_operands() == 1;
  }
  unsigned address_operands() const { return bases + (index_scale != 0) + narrow_indexes.size(); }
};

// Generic addresses of local memory are the local ones plus this, where the host has nothing mapped.
constexpr uint64_t kLocalWindow = uint64_t{1} << 40;
constexpr uint32_t kWindowBytes = 1 << 24;

// Block 0 is the entry, which nothing jumps to; its parameters are the function's.
class Function {
 public:
  std::string name;
  std::vector<Block> blocks;
  std::vector<Type> variables;
  std::vector<Type> results;
  std::vector<Table> tables;
  std::vector<Layout> layouts;
  uint32_t frame_bytes = 0;
  uint32_t frame_alignment = 16;

  Value new_value(Type type);
  Value constant(Type type, uint64_t bits);
  BlockId new_block();
  Variable new_variable(Type type);
  uint32_t add_table(Table table);

  size_t value_count() const { return values_.size(); }
  Type type(Value value) const { return values_[value].type; }
  bool is_constant(Value value) const { return values_[value].is_constant; }
  uint64_t bits(Value constant) const { return values_[constant].bits; }
  bool equals(Value value, uint64_t expected) const { return is_constant(value) && bits(value) == expected; }

 private:
  struct ValueInfo {
    Type type;
    bool is_constant;
    uint64_t bits;
  };
  std::vector<ValueInfo> values_;
  std::unordered_map<uint64_t, Value> constants_[4];
};

// A line of source in a function. Strings are indexes into Unit::strings, where 0 is the empty string.
struct SourceFrame {
  uint32_t function = 0;  // its symbol
  uint32_t file = 0;
  uint32_t line = 0;        // 0 without line information
  uint32_t inlined_at = 0;  // index into Unit::frames, or 0
  bool is_library = false;  // the file is a toolkit's or an installed package's
};

// The PTX instruction that IR came from.
struct Site {
  uint32_t module = 0;
  uint32_t ptx_line = 0;
  uint32_t opcode = 0;       // with its suffixes
  uint32_t source_file = 0;  // of the innermost frame that is not a library's
  uint32_t source_line = 0;
  uint32_t frame = 0;     // index into Unit::frames
  uint32_t call = 0;      // the site of the call, where link_calls has copied the instruction for one
  uint32_t original = 0;  // the site that it is then a copy of, and otherwise itself
};

// A variable in shared or constant memory, for reports.
struct NamedRange {
  std::string name;
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

// A kernel, which is function 0, and all that it may call.
struct Unit {
  std::vector<Function> functions;
  std::vector<Site> sites{Site{}};
  std::vector<SourceFrame> frames{SourceFrame{}};
  std::vector<std::string> strings{""};
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_offset = 0;
  std::vector<NamedRange> shared_variables;
  bool uses_stack = false;  // set by link_calls: local memory goes on past the kernel's frame

  // Fills in its source line from its frames, and returns its index.
  uint32_t add_site(Site site);
  // The chain of inlined and real calls, from the instruction's own line out to the kernel's.
  std::vector<SourceFrame> trace(const Site& site) const;
  // "file.cu:12 (module.ptx:345)", or the PTX line alone.
  std::string describe(uint32_t site) const;
};

}  // namespace softwarp::ir

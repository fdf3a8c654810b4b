// Writes a Plan as LLVM IR. A uniform value is one LLVM scalar; any other is a few vectors, its parts, each as wide as
// the target's registers are for 32-bit lanes.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "jit/passes/plan.hpp"
#include "jit/runtime.hpp"
#include "jit/targets/instruction_set.hpp"

namespace softwarp::jit {

class Emitter : public CodeBuilder {
 public:
  Emitter(const Plan& plan, const InstructionSet& instruction_set, llvm::Module& module);

  const Plan& plan;
  const ir::Function& function;
  const InstructionSet& instruction_set;
  const unsigned parts;

  // Set by emit_kernel.
  llvm::Value* launch = nullptr;
  llvm::Value* block = nullptr;
  llvm::Value* warp = nullptr;
  llvm::Value* warp_index = nullptr;
  llvm::Value* frame = nullptr;
  llvm::Value* stack = nullptr;
  llvm::Value* imports = nullptr;
  std::vector<Callee> callees;

  // The kernel's values. What these load is kept until the next start_block, so ask for it outside any branch.
  void start_block(ir::BlockId id, llvm::Value* running);
  llvm::Value* scalar(ir::Value value) { return fetch(value, 0); }
  llvm::Value* part(ir::Value value, unsigned part);
  void have_operands(const ir::Inst& inst);
  bool has_made(ir::Value value, unsigned part) { return state(value).parts[part]; }
  void define(ir::Value value, unsigned part, llvm::Value* computed);
  // Defines all parts as lying in an array, which must stay as it is until the value's last use in the block.
  void define_in(ir::Value value, llvm::Value* array);
  // Writes a value's slot or cell: if `only` is given, then in those lanes alone.
  void write_home(ir::Value value, unsigned part, llvm::Value* computed, llvm::Value* only);
  // Tells LLVM that a value's cell holds nothing, lest it keep the last round's alive.
  void forget(ir::Value value);
  llvm::Value* table_entry(unsigned table, ir::Type type, llvm::Value* lane, bool as_vector);

  // The running lanes.
  ir::BlockId current() const { return current_; }
  llvm::Value* mask() const { return mask_; }
  llvm::Value* running(unsigned part) const { return mask_parts_[part]; }
  // Those for which a predicate holds.
  llvm::Value* active(ir::Value predicate, unsigned part);
  llvm::Value* active_bits(ir::Value predicate);
  llvm::Value* to_bits(llvm::Value* chosen);
  llvm::Value* any(llvm::Value* chosen) { return CreateIsNotNull(to_bits(chosen)); }
  llvm::Value* all(llvm::Value* chosen) { return CreateIsNull(CreateNot(to_bits(chosen))); }

  // Calls.
  void store_lanes(ir::Value value, llvm::Value* to);
  // To the scratch values, from operand number `first` on.
  void pass_operands(const ir::Inst& inst, size_t first);
  Values load_lanes(ir::Type type, llvm::Value* from);
  llvm::CallInst* call(Import import, llvm::ArrayRef<llvm::Value*> args);
  void call(Callee callee, llvm::ArrayRef<llvm::Value*> args) { call(address_of(callee), args); }
  llvm::Value* address_of(Callee callee);
  void fault_if(llvm::Value* condition, Failure failure, uint32_t site);
  void note_site(uint32_t site, bool is_exact);

  // Has `write` write part 0 of each instruction, in a loop in which that stands for each part in turn.
  void loop_over_parts(std::span<const Turn> body, llvm::function_ref<void(const ir::Inst&)> write);
  // In such a loop, moves a pointer on by `step` bytes in each round.
  llvm::Value* in_this_round(llvm::Value* pointer, int64_t step);
  // The number of a part's first lane, 64 bits wide.
  llvm::Value* first_lane_of(unsigned part) { return CreateMul(round_ ? round_ : getInt64(part), getInt64(lanes)); }

 private:
  // With AVX-512, for the running lanes alone: LLVM 19 never finishes an `or` or `xor` of two masks cast from integers.
  llvm::Value* to_lanes(llvm::Value* bits, unsigned part);
  llvm::Value* read_predicate(llvm::Value* from);

  llvm::Value* fetch(ir::Value value, unsigned part);
  llvm::Value* make_free(const ir::Inst& inst, unsigned part);
  llvm::Type* type_of(ir::Value value);
  llvm::Type* home_type(ir::Value value);
  llvm::Value* read_home(ir::Value value, unsigned part);
  llvm::Value* home(ir::Value value, unsigned part);
  bool is_in_memory(ir::Value value) { return state(value).array || plan.slots[value]; }
  llvm::AllocaInst* new_array(ir::Value value);
  void enter_loop(ir::Value value);
  void broadcast_again(ir::Value value);
  llvm::CallInst* call(llvm::Value* address, llvm::ArrayRef<llvm::Value*> args);

  struct State {
    ir::BlockId block = ir::kNoBlock;  // in which the rest holds
    std::array<llvm::Value*, 4> parts{};
    llvm::Value* splat = nullptr;
    llvm::Value* array = nullptr;  // in place of its slot or cell
  };
  State& state(ir::Value value);

  std::vector<State> states_;
  std::vector<std::array<llvm::AllocaInst*, 4>> cells_;
  std::vector<llvm::GlobalVariable*> tables_;
  std::unordered_multimap<uint32_t, ir::Value> slot_readers_;  // of the current block, by offset
  std::unordered_map<ir::Value, unsigned> uses_;               // in the current block, once they are needed
  ir::BlockId current_{};
  llvm::Value* round_ = nullptr;
  llvm::Value* mask_ = nullptr;
  Values mask_parts_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> bits_behind_;  // for what to_lanes has made
  llvm::PHINode* fault_ = nullptr;                          // the site and the failure
  bool has_site_ = false;
};

// Fills the module with the kernel and its manifest.
void emit_kernel(const Plan& plan, const InstructionSet& instruction_set, llvm::Module& module);

void emit_lanewise(Emitter& e, const ir::Inst& inst, unsigned part);
void emit_load(Emitter& e, const ir::Inst& inst, unsigned first_part, unsigned end_part);
void emit_store(Emitter& e, const ir::Inst& inst);
// For local memory, where the order of the parts cannot be seen.
void emit_store_part(Emitter& e, const ir::Inst& inst, unsigned part);
void emit_permute(Emitter& e, const ir::Inst& inst, unsigned part);
void emit_mma(Emitter& e, const ir::Inst& inst, unsigned part);
void emit_atomic(Emitter& e, const ir::Inst& inst);
void emit_fence(Emitter& e, ir::Order order, ir::Scope scope);
void emit_prefetch(Emitter& e, const ir::Inst& inst);
// All the rest, each for the whole warp.
void emit_warp_wide(Emitter& e, const ir::Inst& inst);

// sum + the dot product of each lane's four bytes.
llvm::Value* dot_bytes(Emitter& e, llvm::Value* sum, llvm::Value* a, bool a_is_signed, llvm::Value* b,
                       bool b_is_signed);

// The result of arithmetic whose rounding is not to nearest, where the plan inlines it.
llvm::Value* round_directed(Emitter& e, const ir::Inst& inst, const Values& operands);
// The parts of such an fma where the addend outweighs the product in every lane, as when it rounds to a whole number.
Values fma_near_addend(Emitter& e, const ir::Inst& inst, llvm::function_ref<Values()> otherwise);

// The same bits, at no cost, but LLVM's shuffles cannot see how they were made. Words come back as floats.
llvm::Value* opaque(Emitter& e, llvm::Value* vector);
// Joins vectors of one type, a power of two long, into vectors of `length` elements.
Values pack(Emitter& e, Values pieces, unsigned length);
// For each list, the vector of the elements that it names, counted through all the sources. No list is longer than a
// source, and -1 is any element.
Values rearrange(Emitter& e, llvm::ArrayRef<llvm::Value*> sources, const std::vector<std::vector<int>>& wanted);
// The same for lists that are a power of two long. Short ones share a shuffle, and are cut out of its result.
Values rearrange_pieces(Emitter& e, llvm::ArrayRef<llvm::Value*> sources, const std::vector<std::vector<int>>& wanted);
// Transposes the first four words of four vectors, their next four, and so on. Shuffles within fours are the quickest.
Values transpose_quads(Emitter& e, const Values& rows);

}  // namespace softwarp::jit

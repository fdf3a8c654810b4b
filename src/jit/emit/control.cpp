// The kernel's blocks stand in their order, each with a cell for the lanes that are bound for it. A block that no lane
// is bound for is skipped, to the next place where lanes may be waiting.
#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "jit/emit/mma_calls.hpp"

namespace softwarp::jit {
namespace {

using ir::BlockId;
using ir::Op;
using llvm::BasicBlock;
using llvm::Value;

class KernelWriter {
 public:
  explicit KernelWriter(Emitter& e)
      : e_(e),
        plan_(e.plan),
        flow_(plan_.flow),
        blocks_(e.function.blocks),
        loops_(e.function),
        mma_calls_(e),
        places_(blocks_.size()) {}

  void run() {
    start_function();
    describe_blocks();
    write_warp_loop();
    for (auto id = BlockId(0); id < blocks_.size(); id = BlockId(id + 1)) write_block(id);
  }

 private:
  static constexpr size_t kMaxWaitsInRegisters = 32;
  static constexpr size_t kMaxBlocksForHoisting = 100;

  enum Argument : uint8_t { kWarps, kFirstWarp, kEndWarp, kLanes, kImports };  // of an Entry

  struct Place {
    BasicBlock* start = nullptr;
    Value* bound = nullptr;
    bool is_waited_at = false;
    bool may_be_empty = false;
    uint32_t point = 0;                // at which lanes resume here
    std::vector<ir::Value> made_anew;  // in each round of the loop that this block heads, or of the kernel
  };

  void start_function() {
    llvm::Type* pointer = e_.getPtrTy();
    llvm::Type* word = e_.getInt32Ty();
    auto* type = llvm::FunctionType::get(e_.getVoidTy(), {pointer, word, word, word, pointer}, false);
    e_.start_kernel(llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, kEntrySymbol, e_.module));
    e_.kernel->setDoesNotThrow();
    e_.kernel->addFnAttr("prefer-vector-width", "512");
    e_.kernel->addFnAttr("min-legal-vector-width", "512");
    e_.kernel->addFnAttr("no-builtins");
    // With no frame pointer, spilled vectors would straddle cache lines.
    e_.kernel->addFnAttr("frame-pointer", "all");
    if (plan_.flushes) e_.kernel->addFnAttr("denormal-fp-math", "preserve-sign");
    llvm::AllocaInst* stack = e_.new_cell(llvm::ArrayType::get(e_.getInt8Ty(), plan_.stack_bytes));
    stack->setAlignment(llvm::Align(64));
    e_.stack = stack;
    e_.imports = e_.kernel->getArg(kImports);
    e_.block = e_.read(pointer, e_.kernel->getArg(kWarps), offsetof(exec::Warp, block));
    e_.launch = e_.read(pointer, e_.block, offsetof(exec::Block, launch));
    stop_ = e_.read(pointer, e_.block, offsetof(exec::Block, stop));
  }

  void describe_blocks() {
    for (auto id = BlockId(0); id < blocks_.size(); id = BlockId(id + 1)) {
      places_[id].start = e_.new_block();
      for (const BlockId place : flow_.waiting[id]) places_[place].is_waited_at = places_[place].may_be_empty = true;
      for (const ir::Edge& edge : blocks_[id].edges) places_[edge.to].may_be_empty |= flow_.diverges[id];
    }
    // Where there are many such cells, LLVM takes far less time over them in memory.
    const size_t waits =
        std::count_if(places_.begin(), places_.end(), [](const Place& place) { return place.is_waited_at; });
    if (waits > kMaxWaitsInRegisters) all_bound_ = e_.new_cell(llvm::ArrayType::get(e_.getInt32Ty(), waits));
    int64_t offset = 0;
    for (Place& place : places_) {
      place.bound = all_bound_ && place.is_waited_at ? e_.at(all_bound_, std::exchange(offset, offset + 4))
                                                     : e_.new_cell(e_.getInt32Ty());
    }
    for (int64_t at = 0; at < offset; at += 4) e_.CreateStore(e_.getInt32(0), e_.at(all_bound_, at));
    for (uint32_t point = 1; point < plan_.resumptions.size(); ++point) {
      places_[plan_.resumptions[point]].point = point;
      if (plan_.points[point].wait.kind == ir::Wait::Kind::Turn) turn_limit_ = point + 1;
    }
    for (auto value = ir::Value(0); value < e_.function.value_count(); value = ir::Value(value + 1)) {
      const auto [home, maker] = plan_.definitions[value];
      if (home == ir::kNoBlock || (maker && !plan_.leaves_block[value])) continue;
      if (flow_.waiting[home].empty() && !places_[home].may_be_empty) continue;
      const BlockId loop = !maker && loops_.is_header(home) ? loops_.outer(home) : loops_.header(home);
      if (loop != ir::kNoBlock) places_[loop].made_anew.push_back(value);
      if (loop == ir::kNoBlock || suspends()) places_[0].made_anew.push_back(value);
    }
  }

  Value* live_lanes() { return e_.at(e_.warp, offsetof(exec::Warp, live)); }

  // Sends a warp's lanes to the block at which they resume.
  void dispatch(Value* lanes, Value* point) {
    e_.frame = e_.read(e_.getPtrTy(), e_.warp, offsetof(exec::Warp, frame));
    for (const Place& place : places_) {
      if (place.is_waited_at && !all_bound_) e_.CreateStore(e_.getInt32(0), place.bound);
    }
    for (const ir::Value value : places_[0].made_anew) e_.forget(value);
    for (const BlockId id : plan_.resumptions) e_.CreateStore(lanes, places_[id].bound);
    llvm::SwitchInst* choice = e_.CreateSwitch(point, places_[0].start);
    for (uint32_t i = 1; i < plan_.resumptions.size(); ++i)
      choice->addCase(e_.getInt32(i), places_[plan_.resumptions[i]].start);
  }

  bool suspends() const { return plan_.points.size() > 1; }
  Value* warp_point() { return e_.at(e_.warp, offsetof(exec::Warp, point)); }

  // Each round takes every warp to its next suspension or its end. While any warp stands at a Turn, a round resumes
  // only those; their points have the lowest numbers, so a limit on the number selects them.
  void write_warp_loop() {
    llvm::Type* word = e_.getInt32Ty();
    Value* next_warp = e_.new_cell(word);
    Value* limit = e_.new_cell(word);
    next_limit_ = e_.new_cell(word);
    any_waits_ = e_.new_cell(e_.getInt1Ty());
    BasicBlock* round = e_.new_block();
    BasicBlock* visit = e_.new_block();
    BasicBlock* run = e_.new_block();
    BasicBlock* after_round = e_.new_block();
    BasicBlock* end = e_.new_block();
    done_ = e_.new_block();
    Value* no_point = e_.getInt32(exec::kNoPoint);
    BasicBlock* advance = e_.new_block();
    e_.CreateStore(no_point, next_limit_);
    e_.CreateStore(e_.kernel->getArg(kFirstWarp), next_warp);
    e_.CreateStore(no_point, limit);
    e_.CreateStore(e_.getFalse(), any_waits_);
    if (blocks_.size() > kMaxBlocksForHoisting) {
      // LLVM would hoist every constant out of these loops, and then take quadratic time to allocate them. With a
      // second way in, it sees no loops here.
      e_.CreateCondBr(e_.CreateICmpULT(e_.kernel->getArg(kFirstWarp), e_.kernel->getArg(kEndWarp)), round, advance);
    } else {
      e_.CreateBr(round);
    }

    e_.SetInsertPoint(round);
    e_.CreateStore(e_.kernel->getArg(kFirstWarp), next_warp);
    Value* this_limit = turn_limit_ > 1 ? e_.read(word, next_limit_) : no_point;
    e_.CreateStore(this_limit, limit);
    e_.CreateStore(no_point, next_limit_);
    e_.CreateStore(e_.CreateICmpNE(this_limit, no_point), any_waits_);
    e_.CreateBr(visit);

    e_.SetInsertPoint(visit);
    e_.warp_index = plan_.specialization.warps() > 1 ? e_.read(word, next_warp) : e_.getInt32(0);
    e_.warp = e_.CreateGEP(llvm::ArrayType::get(e_.getInt8Ty(), sizeof(exec::Warp)), e_.kernel->getArg(kWarps),
                           e_.CreateZExt(e_.warp_index, e_.getInt64Ty()));
    Value* point = suspends() ? e_.read(word, warp_point()) : e_.getInt32(0);
    e_.CreateCondBr(e_.CreateICmpULT(point, turn_limit_ > 1 ? e_.read(word, limit) : no_point), run, done_,
                    llvm::MDBuilder(e_.getContext()).createBranchWeights(100, 1));

    e_.SetInsertPoint(run);
    e_.CreateStore(e_.warp, e_.at(e_.block, offsetof(exec::Block, running)), true);
    if (suspends()) e_.CreateStore(no_point, warp_point());
    dispatch(starting_lanes(), point);

    e_.SetInsertPoint(done_);
    e_.CreateStore(e_.CreateAdd(e_.warp_index, e_.getInt32(1)), next_warp);
    e_.CreateBr(advance);
    e_.SetInsertPoint(advance);
    e_.CreateCondBr(e_.CreateICmpULT(e_.read(word, next_warp), e_.kernel->getArg(kEndWarp)), visit, after_round);

    e_.SetInsertPoint(after_round);
    if (suspends()) {
      BasicBlock* is_free = e_.new_block();
      BasicBlock* has_ended = e_.new_block();
      e_.CreateCondBr(e_.CreateIsNull(e_.read(e_.getInt8Ty(), e_.block, offsetof(exec::Block, needs_scheduler))),
                      is_free, end);
      e_.SetInsertPoint(is_free);
      e_.CreateCondBr(e_.read(e_.getInt1Ty(), any_waits_), round, has_ended);
      e_.SetInsertPoint(has_ended);
    }
    if (plan_.row_warps) {
      start_following_block(round, end);
    } else {
      e_.CreateBr(end);
    }
    e_.SetInsertPoint(end);
    e_.CreateRetVoid();
  }

  void start_following_block(BasicBlock* round, BasicBlock* end) {
    const auto add = [&](size_t field, int amount) {
      Value* place = e_.at(e_.block, int64_t(field));
      e_.CreateStore(e_.CreateAdd(e_.read(e_.getInt32Ty(), place), e_.getInt32(amount)), place, true);
    };
    BasicBlock* start = e_.new_block();
    e_.CreateCondBr(e_.CreateIsNull(e_.read(e_.getInt32Ty(), e_.block, offsetof(exec::Block, following))), end, start);
    e_.SetInsertPoint(start);
    add(offsetof(exec::Block, following), -1);
    add(offsetof(exec::Block, index), 1);
    const uint64_t threads = plan_.specialization.block.volume();
    for (uint64_t first = 0; first < threads && suspends(); first += kWarpSize) {
      Value* warp = e_.at(e_.kernel->getArg(kWarps), int64_t(first / kWarpSize * sizeof(exec::Warp)));
      const exec::Mask live = exec::kAllLanes >> (kWarpSize - std::min<uint64_t>(threads - first, kWarpSize));
      e_.CreateStore(e_.getInt32(live), e_.at(warp, offsetof(exec::Warp, live)));
      e_.CreateStore(e_.getInt32(0), e_.at(warp, offsetof(exec::Warp, point)));
    }
    e_.CreateBr(round);
  }

  Value* starting_lanes() {
    if (flow_.first_thinned && !suspends()) return e_.getInt32(exec::kAllLanes);
    Value* live = e_.read(e_.getInt32Ty(), live_lanes());
    return flow_.first_split == ir::kNoBlock ? live : e_.CreateAnd(live, e_.kernel->getArg(kLanes));
  }

  // Where control goes from a block that sent lanes no nearer than `target`.
  BasicBlock* next_after(BlockId id, BlockId target = ir::kNoBlock) const {
    if (!flow_.waiting[id].empty()) target = std::min(target, flow_.waiting[id].front());
    return target == ir::kNoBlock ? done_ : places_[target].start;
  }

  // A few operations on no lanes do no harm, and whether any lane wants them is hard to predict.
  bool is_cheaper_than_a_test(BlockId id) const {
    constexpr size_t kMaxOperations = 8;
    const ir::Block& block = blocks_[id];
    const auto is_cheap = [&](const ir::Inst& inst) {
      return plan_.is_free(inst.result()) || (ir::info(inst.op).effect == ir::Effect::Lanewise &&
                                              plan_.is_inlined(inst) && !ir::has(inst.op, ir::kSlow));
    };
    const auto writes_memory = [&](const ir::Inst& inst) {
      return !inst.result_count || bool(plan_.slots[inst.result()]);
    };
    return block.terminator().op == Op::Jump && block.insts.size() <= kMaxOperations &&
           flow_.may_wait_at(id, block.edges[0].to) &&
           std::none_of(block.insts.begin(), block.insts.end() - 1, writes_memory) &&
           std::all_of(block.insts.begin(), block.insts.end() - 1, is_cheap);
  }

  void write_block(BlockId id) {
    const Place& place = places_[id];
    e_.SetInsertPoint(place.start);
    Value* lanes = flow_.is_full(id) ? e_.getInt32(exec::kAllLanes) : e_.read(e_.getInt32Ty(), place.bound);
    if (place.is_waited_at) e_.CreateStore(e_.getInt32(0), place.bound);
    if (place.may_be_empty && !flow_.is_full(id) && !is_cheaper_than_a_test(id)) {
      BasicBlock* body = e_.new_block();
      e_.CreateCondBr(e_.CreateIsNotNull(lanes), body, next_after(id));
      e_.SetInsertPoint(body);
    }
    if (id != 0) {
      for (const ir::Value value : place.made_anew) e_.forget(value);
    }
    e_.start_block(id, lanes);
    write_turns(plan_.is_quick ? schedule_compactly(plan_, id) : schedule(plan_, id));
    write_terminator(id);
  }

  void write_turns(const std::vector<Turn>& turns) {
    mma_calls_.start_block(turns);
    for (size_t at = 0; at < turns.size(); ++at) {
      const auto [inst, part] = turns[at];
      if (part != Turn::kEachPart && inst->op == Op::LoadLanes) {
        unsigned end = part + 1;
        for (; at + 1 < turns.size() && turns[at + 1].inst == inst && turns[at + 1].part == end; ++at) ++end;
        emit_load(e_, *inst, part, end);
        continue;
      }
      if (part != Turn::kEachPart) {
        mma_calls_.takes(*inst) ? mma_calls_.write(*inst, at) : write_inst(*inst, part);
        continue;
      }
      const size_t first = at;
      while (at + 1 < turns.size() && turns[at + 1].part == Turn::kEachPart) ++at;
      e_.loop_over_parts({&turns[first], at + 1 - first}, [&](const ir::Inst& each) {
        if (each.op == Op::StoreLanes) return emit_store_part(e_, each, 0);
        write_inst(each, 0);
      });
    }
  }

  void write_inst(const ir::Inst& inst, unsigned part) {
    if (inst.op == Op::StoreLanes) return emit_store(e_, inst);
    if (!plan_.is_inlined(inst)) return emit_warp_wide(e_, inst);
    if (inst.op == Op::LoadLanes) return emit_load(e_, inst, part, part + 1);
    if (inst.op == Op::Permute) return emit_permute(e_, inst, part);
    return inst.op == Op::Mma ? emit_mma(e_, inst, part) : emit_lanewise(e_, inst, part);
  }

  struct Move {
    ir::Value param;
    unsigned part;
    Value* value;
  };

  // All arguments are read before any parameter is written.
  std::vector<Move> read_arguments(const ir::Edge& edge) {
    std::vector<Move> moves;
    for (size_t i = 0; i < edge.args.size(); ++i) {
      const ir::Value param = blocks_[edge.to].params[i];
      const ir::Value arg = edge.args[i];
      if (plan_.slots[param] && plan_.slots[param].offset == plan_.slots[arg].offset) continue;
      if (plan_.is_uniform[param]) moves.push_back({param, 0, e_.scalar(arg)});
      for (unsigned p = 0; p < e_.parts && !plan_.is_uniform[param]; ++p) moves.push_back({param, p, e_.part(arg, p)});
    }
    return moves;
  }

  // The same lanes in two forms.
  struct Sent {
    Value* bits;
    Values parts;
  };

  Sent all_running() const {
    Sent lanes{e_.mask(), {}};
    for (unsigned p = 0; p < e_.parts; ++p) lanes.parts.push_back(e_.running(p));
    return lanes;
  }

  std::pair<Sent, Sent> divide_by(ir::Value predicate) {
    Sent chosen{e_.active_bits(predicate), {}};
    Sent others{e_.CreateXor(e_.mask(), chosen.bits), {}};
    for (unsigned p = 0; p < e_.parts; ++p) {
      chosen.parts.push_back(e_.active(predicate, p));
      others.parts.push_back(e_.CreateXor(e_.running(p), chosen.parts[p]));
    }
    return {chosen, others};
  }

  void take_edge(BlockId id, const ir::Edge& edge, const std::vector<Move>& moves, const Sent& lanes) {
    const bool joins_others = flow_.may_wait_at(id, edge.to);
    const bool has_others = flow_.diverges[id] || !flow_.waiting[id].empty();
    for (const auto& [param, part, value] : moves) {
      const Slot slot = plan_.slots[param];
      const bool is_masked = joins_others || plan_.may_hold_suspended(slot, id) || (slot.is_coalesced && has_others);
      e_.write_home(param, part, value, is_masked && !plan_.is_uniform[param] ? lanes.parts[part] : nullptr);
    }
    Value* bound = places_[edge.to].bound;
    e_.CreateStore(joins_others ? e_.CreateOr(lanes.bits, e_.read(e_.getInt32Ty(), bound)) : lanes.bits, bound);
  }

  void retire(Value* lanes) {
    if (!suspends()) return;
    e_.CreateStore(e_.CreateAnd(e_.read(e_.getInt32Ty(), live_lanes()), e_.CreateNot(lanes)), live_lanes());
  }

  void suspend(BlockId id) {
    const uint32_t point = places_[blocks_[id].edges[0].to].point;
    const auto stand = [&] {
      e_.CreateStore(e_.getInt32(point), warp_point());
      e_.CreateStore(e_.getTrue(), any_waits_);
      if (plan_.points[point].counts_block())
        e_.CreateStore(e_.getInt8(1), e_.at(e_.block, offsetof(exec::Block, needs_scheduler)));
      if (point < turn_limit_) e_.CreateStore(e_.getInt32(turn_limit_), next_limit_);
    };
    const auto park = [&] { e_.call(Import::Park, {e_.warp, e_.mask(), e_.getInt32(point)}); };
    Value* stands = e_.getInt1(plan_.points[point].suits_rounds());
    if (Emitter::is_true(stands) && id >= flow_.first_split)
      stands = e_.CreateICmpEQ(e_.mask(), e_.read(e_.getInt32Ty(), live_lanes()));
    e_.branch(stands, Emitter::Odds::Likely, stand, park);
  }

  void write_terminator(BlockId id) {
    const ir::Inst& last = blocks_[id].terminator();
    const std::vector<ir::Edge>& edges = blocks_[id].edges;
    std::vector<std::vector<Move>> moves;
    for (const ir::Edge& edge : edges) moves.push_back(read_arguments(edge));
    // ExitIf is a branch whose first way is out.
    const size_t ways_out = last.op == Op::Exit || last.op == Op::ExitIf;
    const auto send = [&](size_t way, const Sent& lanes) {
      way < ways_out ? retire(lanes.bits) : take_edge(id, edges[way - ways_out], moves[way - ways_out], lanes);
      return way < ways_out ? ir::kNoBlock : edges[way - ways_out].to;
    };

    if (last.op == Op::Suspend) {
      suspend(id);
      e_.CreateBr(next_after(id));
    } else if (last.args.empty()) {
      if (last.op == Op::Jump && edges[0].to <= id) {
        e_.fault_if(e_.CreateIsNotNull(e_.CreateLoad(e_.getInt8Ty(), stop_, true)), Failure::Timeout, last.site);
      }
      e_.CreateBr(next_after(id, send(0, all_running())));
    } else if (flow_.diverges[id]) {
      const auto [chosen, others] = divide_by(last.args[0]);
      const BlockId first = send(0, chosen);
      const BlockId second = send(1, others);
      e_.CreateBr(next_after(id, std::min(first, second)));
    } else {
      BasicBlock* const ways[] = {e_.new_block(), e_.new_block()};
      e_.CreateCondBr(e_.scalar(last.args[0]), ways[0], ways[1]);
      for (const size_t way : {0, 1}) {
        e_.SetInsertPoint(ways[way]);
        e_.CreateBr(next_after(id, send(way, all_running())));
      }
    }
  }

  Emitter& e_;
  const Plan& plan_;
  const Flow& flow_;
  const std::vector<ir::Block>& blocks_;
  ir::Loops loops_;
  MmaCalls mma_calls_;
  std::vector<Place> places_;
  BasicBlock* done_ = nullptr;  // with this warp, for now
  Value* all_bound_ = nullptr;
  Value* stop_ = nullptr;
  uint32_t turn_limit_ = 1;  // the points of Turns are below this
  Value* next_limit_ = nullptr;
  Value* any_waits_ = nullptr;
};

}  // namespace

void emit_kernel(const Plan& plan, const InstructionSet& instruction_set, llvm::Module& module) {
  Emitter e(plan, instruction_set, module);
  KernelWriter(e).run();
  const Manifest manifest{plan.points, e.callees, plan.frame_bytes, plan.flushes, plan.row_warps};
  const std::vector<uint64_t> words = manifest.to_words();
  llvm::Constant* array = llvm::ConstantDataArray::get(module.getContext(), llvm::ArrayRef<uint64_t>(words));
  auto* global = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(kManifestSymbol, array->getType()));
  global->setInitializer(array);
  global->setConstant(true);
}

}  // namespace softwarp::jit

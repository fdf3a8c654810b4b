// Where a warp's order of accesses hides a stream from the processor's own prefetchers, the code asks for the bytes.
#include "jit/emit/access.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;

constexpr unsigned kLine = 64;
constexpr int64_t kDistance = 256;

// For reading, into every level of the data cache.
void prefetch_line(Emitter& e, Value* pointer) {
  e.CreateIntrinsic(llvm::Intrinsic::prefetch, {e.getPtrTy()}, {pointer, e.getInt32(0), e.getInt32(3), e.getInt32(1)});
}

}  // namespace

void AccessPart::prefetch() const {
  if (!e.plan.prefetches[e.current()] || layout.access.space != ir::Space::Global || count > 1 || !has_stride(bytes))
    return;
  for (unsigned at = -first_lane_ * bytes % kLine; at < e.lanes * bytes; at += kLine)
    prefetch_line(e, e.at(first_pointer(), at + kDistance));
}

void AccessPart::prefetch_after(Value* pointer) const {
  if (walks_) prefetch_line(e, e.at(pointer, kDistance));
}

// If the lanes' starts lie close together, they are taken for rows of one array, which goes on with the next warp's.
void emit_prefetch(Emitter& e, const ir::Inst& inst) {
  constexpr unsigned kMaxSpan = 8192;
  constexpr unsigned kStep = 8 * kLine;
  const auto start_of = [&](unsigned lane) {
    return e.CreateExtractElement(e.as_integer(e.part(inst.args[0], lane / e.lanes)), lane % e.lanes);
  };
  Value* last = start_of(kWarpSize - 1);
  Value* span = e.CreateSub(last, start_of(0));
  Value* following = e.CreateIntToPtr(last, e.getPtrTy());
  llvm::BasicBlock* before = e.GetInsertBlock();
  llvm::BasicBlock* loop = e.new_block();
  llvm::BasicBlock* after = e.new_block();
  e.CreateCondBr(e.CreateICmpULT(span, e.getInt64(kMaxSpan)), loop, after);
  e.SetInsertPoint(loop);
  llvm::PHINode* done = e.CreatePHI(e.getInt64Ty(), 2);
  Value* first = e.CreateGEP(e.getInt8Ty(), following, done);
  for (unsigned at = 0; at < kStep; at += kLine) prefetch_line(e, e.at(first, at));
  Value* next = e.CreateAdd(done, e.getInt64(kStep));
  done->addIncoming(e.getInt64(0), before);
  done->addIncoming(next, loop);
  e.CreateCondBr(e.CreateICmpULT(next, span), loop, after);
  e.SetInsertPoint(after);
}

}  // namespace softwarp::jit

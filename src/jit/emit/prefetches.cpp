// Where a warp's order of accesses hides a stream from the processor's own prefetchers, the code asks for the bytes.
#include <algorithm>

#include "jit/emit/access.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;

constexpr unsigned kLine = 64;
constexpr int64_t kDistance = 256;
constexpr int64_t kRowDistance = 2048;

// The nearest level of the data cache to read into, in LLVM's numbers.
enum Level : uint8_t { kSecondLevel = 2, kFirstLevel = 3 };

void prefetch_line(Emitter& e, Value* pointer, Level level = kFirstLevel) {
  e.CreateIntrinsic(llvm::Intrinsic::prefetch, {e.getPtrTy()},
                    {pointer, e.getInt32(0), e.getInt32(level), e.getInt32(1)});
}

}  // namespace

void AccessPart::prefetch() const {
  if (!e.plan.prefetches[e.current()] || layout.access.space != ir::Space::Global || count > 1 || !has_stride(bytes))
    return;
  // A tile's warps turn to other rows soon, and those that walk rows don't.
  const int64_t distance = e.plan.walks_rows ? kRowDistance : kDistance;
  for (unsigned at = -first_lane_ * bytes % kLine; at < e.lanes * bytes; at += kLine)
    prefetch_line(e, e.at(first_pointer(), at + distance));
}

void AccessPart::prefetch_later_tile(ir::Value base) const {
  constexpr int64_t kMaxSpan = 512;
  constexpr int kRoundsAhead = 2;
  const ir::BlockId loop = e.plan.loop_headers[e.current()];
  if (first_lane_ || index_ || layout.access.space != ir::Space::Global || !e.plan.changes_in_loop(base, e.current()) ||
      !e.plan.loop_suspends[loop]) {
    return;
  }
  llvm::Type* word = e.getInt64Ty();
  Value* last = e.CreateGEP(word, e.new_cell(llvm::ArrayType::get(word, e.plan.specialization.warps())), e.warp_index);
  Value* now = e.CreatePtrToInt(bases_[0], word);
  // At first the cell holds anything, which a prefetch can bear.
  Value* ahead =
      e.CreateMul(e.CreateSub(now, e.CreateFreeze(e.CreateLoad(word, last, true))), e.getInt64(kRoundsAhead));
  e.CreateStore(now, last, true);
  for (unsigned each = 0; each < layout.bases; ++each) {
    std::vector<int64_t> offsets;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (layout.group[lane] == each) offsets.push_back(layout.offset[lane]);
    }
    const auto [least, most] = std::ranges::minmax(offsets);
    for (int64_t at = least; at <= most && most - least <= kMaxSpan; at += kLine)
      prefetch_line(e, e.CreateGEP(e.getInt8Ty(), pointer(each, at), ahead), kSecondLevel);
  }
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

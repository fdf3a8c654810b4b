// A store changes exactly the bytes that active lanes name. Of lanes that name the same, the last wins.
#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "jit/emit/access.hpp"

namespace softwarp::jit {
namespace {

using llvm::Align;
using llvm::Value;
using Odds = Emitter::Odds;

class Storer : AccessPart {
 public:
  Storer(Emitter& e, const ir::Inst& inst, unsigned part) : AccessPart(e, inst, part) {
    for (size_t i = inst.args.size() - count; i < inst.args.size(); ++i) {
      values_.push_back(e.CreateTrunc(e.as_integer(e.part(inst.args[i], part)), e.vector(element)));
    }
  }

  bool is_scattered() const {
    if (index()) return !(may_test_stride() && count == 1) && !goes_lane_by_lane();
    return !(count == 1 && has_stride(bytes)) && !has_stride(0);
  }

  bool is_overwritten_by(const Storer& last) const { return layout.has_one_address() && Emitter::is_true(last.active); }

  void run() {
    fence_before();
    prefetch();
    if (index()) {
      choose(may_test_stride() && count == 1 ? test_stride(bytes) : e.getFalse(), Odds::Even, &Storer::store_contiguous,
             &Storer::store_indexed);
    } else if (is_scattered()) {
      choose(e.all(active), Odds::Likely, &Storer::store_pieces, &Storer::scatter);
    } else if (has_stride(0)) {
      store_last();
    } else {
      store_contiguous();
    }
    fence_after();
  }

  // Whether a test for the whole warp would save one for each part.
  bool tests_lanes() const {
    return !e.plan.machine.has_mask_registers && count == 1 && has_stride(bytes) && !is_in_own_row() &&
           !Emitter::is_true(active);
  }

  // With a test for each part, LLVM would also put off each part's arithmetic until its own test.
  static void run_contiguous(std::span<Storer> parts, Value* lanes) {
    Emitter& e = parts[0].e;
    const auto each = [&](Way way) {
      for (Storer& part : parts) (part.*way)();
    };
    parts[0].fence_before();
    for (const Storer& part : parts) part.prefetch();
    e.branch(
        e.CreateICmpEQ(lanes, e.getInt32(exec::kAllLanes)), Odds::Likely, [&] { each(&Storer::store_whole); },
        [&] { each(e.plan.is_large ? &Storer::store_masked : &Storer::store_contiguous); });
    parts[0].fence_after();
  }

  // Lanes of different parts are often neighbours in memory, and one test for all the parts makes less code.
  static void run_together(std::span<Storer> parts, Value* lanes) {
    Emitter& e = parts[0].e;
    parts[0].fence_before();
    Value* fits_pieces = parts[0].index() ? e.getFalse() : e.CreateICmpEQ(lanes, e.getInt32(exec::kAllLanes));
    e.branch(fits_pieces, Odds::Likely, [&] { store_pieces(parts); }, [&] { scatter(parts, lanes); });
    parts[0].fence_after();
  }

  using AccessPart::none_wraps;

  static void run_wrapped(std::span<Storer> parts, const ir::Inst& inst, Value* lanes) {
    Emitter& e = parts[0].e;
    parts[0].fence_before();
    for (int64_t p = 0; p < std::ssize(parts); ++p) parts[p].spill_values(p * e.lanes);
    visit_single_lanes(e, inst, lanes, [&](Value* lane, Value* target) { parts[0].store_lane(lane, target); });
    parts[0].fence_after();
  }

 private:
  using Way = void (Storer::*)();

  // Elements side by side in memory, by their numbers in the packed values; -1 is a gap.
  struct Piece {
    unsigned group;
    int64_t offset;
    std::vector<int> elements;
  };

  void choose(Value* condition, Odds odds, Way yes, Way no) {
    e.branch(condition, odds, [&] { (this->*yes)(); }, [&] { (this->*no)(); });
  }

  void store_whole() { e.CreateAlignedStore(values_[0], first_pointer(), Align(1)); }
  void store_masked() {
    if (!can_mask()) return store_in_turn();
    e.CreateMaskedStore(values_[0], first_pointer(), Align(1), active);
  }

  void store_blended() {
    Value* old = e.read(e.vector(element), first_pointer());
    e.CreateAlignedStore(e.CreateSelect(active, values_[0], old), first_pointer(), Align(1));
  }

  // No other processor sees shared memory, so there the other lanes' bytes may be written back, if they exist.
  Value* lies_in_shared() const {
    const auto field = [&](llvm::Type* type, size_t offset) { return e.read(type, e.block, int64_t(offset)); };
    Value* first = e.CreatePtrDiff(e.getInt8Ty(), first_pointer(), field(e.getPtrTy(), offsetof(exec::Block, shared)));
    Value* size = e.CreateZExt(field(e.getInt32Ty(), offsetof(exec::Block, shared_bytes)), e.getInt64Ty());
    return e.CreateAnd(e.CreateIsNotNeg(first),
                       e.CreateICmpSLE(first, e.CreateSub(size, e.getInt64(size_t{e.lanes} * bytes))));
  }

  // Without mask registers, masked stores are slow on many processors.
  void store_partial() { choose(lies_in_shared(), Odds::Likely, &Storer::store_blended, &Storer::store_masked); }

  void store_contiguous() {
    if (Emitter::is_true(active)) return store_whole();
    if (e.plan.machine.has_mask_registers) return store_masked();
    if (is_in_own_row()) return store_blended();
    if (layout.access.space == ir::Space::Shared && !e.plan.is_large) return store_partial();
    choose(e.all(active), Odds::Likely, &Storer::store_whole, &Storer::store_masked);
  }

  bool goes_lane_by_lane() const { return bytes * count >= 16 && !e.plan.is_large; }

  void store_indexed() {
    if (!goes_lane_by_lane()) return scatter();
    if (has_quads()) return store_quads(scalar_pointers(e.scratch(1)));
    std::vector<std::vector<int>> of_lanes(e.lanes);
    for (unsigned at = 0; at < e.lanes * count; ++at)
      of_lanes[at / count].push_back(int(at % count * e.lanes + at / count));
    const PointerOf target_of = scalar_pointers(e.scratch(1));
    const Values data = rearrange(e, packed({this, 1}), of_lanes);
    for (unsigned lane = 0; lane < e.lanes; ++lane) e.CreateAlignedStore(data[lane], target_of(lane), Align(1));
  }

  void store_quads(const PointerOf& target_of) {
    const Values rows = transpose_quads(e, values_);
    for (int lane = 0; lane < int(e.lanes); ++lane) {
      const int first = lane / 4 * 4;
      e.CreateAlignedStore(e.CreateShuffleVector(rows[lane % 4], {first, first + 1, first + 2, first + 3}),
                           target_of(lane), Align(1));
    }
  }

  void scatter() { scatter({this, 1}, active_bits()); }

  static void scatter(std::span<Storer> parts, Value* lanes) {
    Emitter& e = parts[0].e;
    if (!e.plan.machine.has_mask_registers || parts[0].bytes < 4 || parts[0].count > 1)
      return store_in_turn(parts, lanes);
    for (const Storer& part : parts) e.CreateMaskedScatter(part.values_[0], part.pointers(), Align(1), part.active);
  }

  void spill_values(int64_t first_lane = 0) {
    for (unsigned i = 0; i < count; ++i)
      e.CreateAlignedStore(values_[i], e.at(e.scratch(1 + i), first_lane * bytes), Align(1));
  }
  void store_lane(Value* lane, Value* target) {
    for (unsigned i = 0; i < count; ++i) {
      e.CreateAlignedStore(e.read(element, e.CreateGEP(element, e.scratch(1 + i), lane)),
                           e.at(target, int64_t{i} * bytes), Align(1));
    }
  }
  Value* active_bits() { return e.CreateZExt(e.to_bits(active), e.getInt64Ty()); }

  void store_last() {
    spill_values();
    Value* last =
        e.CreateXor(e.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, e.CreateOr(active_bits(), 1), e.getTrue()), 63);
    store_lane(last, e.CreateSelect(e.any(active), first_pointer(), e.scratch(0)));
  }

  void store_in_turn() { store_in_turn({this, 1}, active_bits()); }

  static void store_in_turn(std::span<Storer> parts, Value* lanes) {
    Emitter& e = parts[0].e;
    for (int64_t p = 0; p < std::ssize(parts); ++p) {
      e.CreateAlignedStore(parts[p].pointers(), e.at(e.scratch(0), 8 * p * e.lanes), Align(64));
      parts[p].spill_values(p * e.lanes);
    }
    e.for_each_lane(lanes, [&](Value* lane) {
      parts[0].store_lane(lane, e.read(e.getPtrTy(), e.CreateGEP(e.getPtrTy(), e.scratch(0), lane)));
    });
  }

  static Values packed(std::span<Storer> parts) {
    Values all;
    for (const Storer& part : parts) all.append(part.values_);
    return pack(parts[0].e, all, parts[0].register_bytes() / parts[0].bytes);
  }

  static std::vector<Piece> cut(std::span<Storer> parts, bool allows_gaps) {
    const unsigned lanes = parts[0].e.lanes;
    const unsigned bytes = parts[0].bytes;
    const unsigned count = parts[0].count;
    std::map<std::pair<unsigned, int64_t>, int> written;
    for (unsigned p = 0; p < parts.size(); ++p) {
      for (unsigned at = 0; at < lanes * count; ++at) {
        written[{parts[p].group(at / count), parts[p].offset(at / count) + int64_t{at % count} * bytes}] =
            int((p * count + at % count) * lanes + at / count);
      }
    }
    std::vector<Piece> pieces;
    while (!written.empty()) {
      const auto [group, first] = written.begin()->first;
      std::vector<int>& elements = pieces.emplace_back(Piece{group, first, {}}).elements;
      for (int64_t at = first; at < first + parts[0].register_bytes(); at += bytes) {
        const auto found = written.find({group, at});
        if (found == written.end() && !allows_gaps) break;
        elements.push_back(found == written.end() ? -1 : found->second);
      }
      elements.resize(std::bit_floor(elements.size()));
      for (size_t i = 0; i < elements.size(); ++i) written.erase({group, first + int64_t(i * bytes)});
    }
    return pieces;
  }

  void store_pieces() { store_pieces({this, 1}); }

  static void store_pieces(std::span<Storer> parts) {
    Emitter& e = parts[0].e;
    if (parts[0].has_quads() && e.lanes == 8) {
      for (Storer& part : parts) part.store_quads(part.laid_out_pointers());
      return;
    }
    std::vector<Piece> pieces = cut(parts, false);
    if (e.plan.machine.has_mask_registers && 2 * cut(parts, true).size() < pieces.size()) pieces = cut(parts, true);
    if (e.plan.is_large && e.plan.machine.has_mask_registers &&
        2 * pieces.size() > parts.size() * e.lanes * parts[0].count)
      return scatter(parts, e.getInt64(UINT64_MAX >> (64 - parts.size() * e.lanes)));
    std::vector<std::vector<int>> wanted;
    for (const Piece& piece : pieces) wanted.push_back(piece.elements);
    const Values data = rearrange_pieces(e, packed(parts), wanted);
    for (size_t i = 0; i < pieces.size(); ++i) {
      llvm::SmallVector<llvm::Constant*, 64> is_written;
      for (const int each : wanted[i]) is_written.push_back(e.getInt1(each >= 0));
      Value* mask = llvm::ConstantVector::get(is_written);
      Value* target = parts[0].pointer(pieces[i].group, pieces[i].offset);
      if (Emitter::is_true(mask)) {
        e.CreateAlignedStore(data[i], target, Align(1));
      } else {
        e.CreateMaskedStore(data[i], target, Align(1), mask);
      }
    }
  }

  Values values_;
};

void store_uniform(Emitter& e, const ir::Inst& inst) {
  const AccessPart access(e, inst, 0);
  Value* to = access.first_pointer();
  if (!e.function.equals(inst.args[0], 1))
    to = e.CreateSelect(e.CreateIsNotNull(e.active_bits(inst.args[0])), to, e.scratch(0));
  access.fence_before();
  for (unsigned i = 0; i < access.count; ++i) {
    e.CreateAlignedStore(e.CreateTrunc(e.as_integer(e.scalar(inst.args[2 + i])), access.element),
                         e.at(to, int64_t{i} * access.bytes), Align(1));
  }
  access.fence_after();
}

void store_as_planned(std::span<Storer> parts, Value* lanes) {
  if (parts[0].is_overwritten_by(parts.back())) return parts.back().run();
  if (parts[0].is_scattered()) return Storer::run_together(parts, lanes);
  if (std::ranges::all_of(parts, &Storer::tests_lanes)) return Storer::run_contiguous(parts, lanes);
  for (Storer& part : parts) part.run();
}

}  // namespace

void emit_store_part(Emitter& e, const ir::Inst& inst, unsigned part) { Storer(e, inst, part).run(); }

void emit_store(Emitter& e, const ir::Inst& inst) {
  const auto is_uniform = [&](ir::Value value) -> bool { return e.plan.is_uniform[value]; };
  if (e.function.layouts[inst.attribute.bits()].has_one_address() &&
      std::all_of(inst.args.begin() + 1, inst.args.end(), is_uniform)) {
    return store_uniform(e, inst);
  }
  std::vector<Storer> parts;
  for (unsigned part = 0; part < e.parts; ++part) parts.emplace_back(e, inst, part);
  Value* lanes = e.active_bits(inst.args[0]);
  e.branch(
      parts[0].none_wraps(), Odds::Sure, [&] { store_as_planned(parts, lanes); },
      [&] { Storer::run_wrapped(parts, inst, lanes); });
}

}  // namespace softwarp::jit

// Where the lanes' addresses are known relative to each other, a load reads a few wide windows and shuffles them.
// It reads only pages that active lanes ask for, so it faults only if they would.
#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <span>

#include "jit/emit/access.hpp"

namespace softwarp::jit {
namespace {

using llvm::Align;
using llvm::Value;
using Odds = Emitter::Odds;

struct Span {
  unsigned group;
  int64_t first, end;
  int64_t bytes() const { return end - first; }
  auto operator<=>(const Span&) const = default;
};

// The bytes that the lanes of one group may ask for, and where a copy of them has room.
struct Reach {
  Span span;
  exec::Mask lanes = 0;  // counted from the first part's first
  int64_t copy = 0;
};

class Loader : AccessPart {
 public:
  using AccessPart::AccessPart;

  // The parts share their tests, since each test ends a basic block. Gives each part's elements in turn.
  static Values run(std::span<Loader> parts, const ir::Inst& inst) {
    Loader& first = parts[0];
    const std::vector<Reach> reaches = reaches_of(parts);
    Values loaded;
    first.fence_before();
    for (const Loader& part : parts) part.prefetch();
    first.prefetch_later_tile(inst.args[1]);
    if (first.gains_by_redirecting(parts, reaches)) {
      redirect(parts, inst, reaches);
      for (Loader& part : parts) loaded.append(part.load_redirected(!first.e.function.equals(inst.args[0], 1)));
    } else {
      const auto as_planned = [&] {
        Values all;
        for (Loader& part : parts) all.append(part.index() ? part.load_indexed() : part.load_laid_out());
        return all;
      };
      loaded = first.e.either(first.none_wraps(), Odds::Sure, as_planned, [&] { return load_wrapped(parts, inst); });
    }
    first.fence_after();
    return loaded;
  }

  // LLVM cannot see this across a store to the frame. A broadcast is cheaper to load again than to keep.
  bool is_copy_of(unsigned part, ir::Value predicate) const {
    return layout.access.order == ir::Order::Weak && e.active(predicate, part) == active && repeats(part) &&
           !has_stride(0);
  }

 private:
  Value* none() const { return llvm::Constant::getNullValue(e.vector(element)); }

  // Which lanes of some parts are active, as bits.
  static Value* active_lanes(std::span<Loader> parts, const ir::Inst& inst) {
    Emitter& e = parts[0].e;
    if (parts.size() == e.parts) return e.CreateZExt(e.active_bits(inst.args[0]), e.getInt64Ty());
    Value* lanes = e.getInt64(0);
    for (const Loader& part : parts)
      lanes = e.CreateOr(e.CreateShl(e.CreateZExt(e.to_bits(part.active), e.getInt64Ty()), part.first_lane()), lanes);
    return lanes;
  }

  static std::vector<Reach> reaches_of(std::span<Loader> parts) {
    std::vector<Reach> reaches;
    for (const Loader& part : parts) {
      for (unsigned lane = 0; lane < part.e.lanes; ++lane) {
        const Span own = part.span_of(lane);
        auto reach = std::ranges::find(reaches, own.group, [](const Reach& each) { return each.span.group; });
        if (reach == reaches.end()) reach = reaches.insert(reach, {own});
        reach->span = {own.group, std::min(reach->span.first, own.first), std::max(reach->span.end, own.end)};
        reach->lanes |= 1U << (part.number() - parts[0].number()) * part.e.lanes << lane;
      }
    }
    for (size_t i = 1; i < reaches.size(); ++i) reaches[i].copy = reaches[i - 1].copy + reaches[i - 1].span.bytes();
    return reaches;
  }

  static bool are_all_active(std::span<Loader> parts) {
    return std::ranges::all_of(parts, [](const Loader& part) { return Emitter::is_true(part.active); });
  }

  bool needs_all_lanes() const { return !has_stride(0) && !(count == 1 && has_stride(bytes) && can_mask()); }

  bool gains_by_redirecting(std::span<Loader> parts, const std::vector<Reach>& reaches) const {
    constexpr int64_t kMaxReach = 512;
    if (index() || std::ranges::any_of(reaches, [](const Reach& reach) { return reach.span.bytes() > kMaxReach; }))
      return false;
    if (are_all_active(parts)) return !layout.narrow_indexes.empty();
    return std::ranges::any_of(parts, &Loader::needs_all_lanes);
  }

  // Moves the bases so that all the lanes' bytes can be read, active or not. A group's own can if one lane is active
  // and they share a page. Otherwise they are read from a copy, which gets what the active lanes ask for.
  static void redirect(std::span<Loader> parts, const ir::Inst& inst, const std::vector<Reach>& reaches) {
    constexpr int64_t kPage = 4096;
    const Loader& first = parts[0];
    Emitter& e = first.e;
    Value* lanes = active_lanes(parts, inst);
    Value* own_lanes = e.CreateLShr(lanes, first.first_lane());
    Value* is_safe = first.none_wraps();
    Values bases;
    Values copies;
    for (const Reach& reach : reaches) {
      copies.push_back(e.at(e.scratch(1), reach.copy - reach.span.first));
      bases.push_back(first.pointer(reach.span.group, 0));
      if (are_all_active(parts)) continue;
      Value* asking = e.CreateAnd(own_lanes, reach.lanes);
      Value* start = e.CreateAnd(e.CreatePtrToInt(e.at(bases.back(), reach.span.first), e.getInt64Ty()), kPage - 1);
      Value* is_in_page = e.CreateICmpULE(start, e.getInt64(kPage - reach.span.bytes()));
      Value* is_idle = e.CreateIsNull(asking);
      is_safe =
          e.CreateAnd(e.CreateOr({is_in_page, is_idle, e.CreateICmpEQ(asking, e.getInt64(reach.lanes))}), is_safe);
      bases.back() = e.CreateSelect(is_idle, copies.back(), bases.back());
    }
    const auto copy = [&] {
      std::array<uint64_t, kWarpSize> places{};
      for (const Reach& reach : reaches) {
        for (const unsigned lane : exec::LanesOf(reach.lanes))
          places[lane] = reach.copy + first.offset(lane) - reach.span.first;
      }
      visit_single_lanes(e, inst, lanes, [&](Value* lane, Value* from) {
        llvm::Type* all = llvm::FixedVectorType::get(first.element, first.count);
        Value* entry = e.CreateGEP(e.getInt64Ty(), e.constant_array(places), e.CreateSub(lane, first.first_lane()));
        e.CreateAlignedStore(e.read(all, from), e.CreateGEP(e.getInt8Ty(), e.scratch(1), e.read(e.getInt64Ty(), entry)),
                             Align(1));
      });
      return copies;
    };
    const Values moved = e.either(is_safe, Odds::Sure, [&] { return bases; }, copy);
    for (Loader& part : parts) {
      for (size_t i = 0; i < reaches.size(); ++i) part.move_base(reaches[i].span.group, moved[i]);
    }
  }

  // Lanes that are not running may get anything, but those that a predicate turns off get 0.
  Values load_redirected(bool is_predicated) {
    Values loaded;
    if (has_stride(0)) {
      loaded = broadcast(first_pointer());
    } else if (count == 1 && has_stride(bytes)) {
      loaded = {e.read(e.vector(element), first_pointer())};
    } else {
      loaded = load_whole(choose_windows());
    }
    for (Value*& each : loaded) each = is_predicated ? e.CreateSelect(active, each, none()) : each;
    return loaded;
  }

  Values load_whole(const std::vector<Span>& windows) {
    return has_quads() && windows.size() > e.lanes / 4 ? load_quads(laid_out_pointers()) : load_windows(windows);
  }

  static Values load_wrapped(std::span<Loader> parts, const ir::Inst& inst) {
    const Loader& first = parts[0];
    Emitter& e = first.e;
    Value* lanes = active_lanes(parts, inst);
    const auto place = [&](unsigned which, Value* lane) {
      return e.CreateGEP(first.element, e.scratch(1 + which), lane);
    };
    visit_single_lanes(e, inst, lanes, [&](Value* lane, Value* from) {
      for (unsigned i = 0; i < first.count; ++i)
        e.CreateStore(e.read(first.element, from, int64_t{i} * first.bytes), place(i, lane));
    });
    Values loaded;
    for (const Loader& part : parts) {
      for (unsigned i = 0; i < first.count; ++i) {
        Value* elements = e.read(e.vector(first.element), place(i, part.first_lane()));
        loaded.push_back(Emitter::is_true(part.active) ? elements : e.CreateSelect(part.active, elements, part.none()));
      }
    }
    return loaded;
  }

  Values load_laid_out() {
    if (has_stride(0)) {
      Values same = broadcast(e.CreateSelect(e.any(active), first_pointer(), e.zeros()));
      for (Value*& each : same) each = Emitter::is_true(active) ? each : e.CreateSelect(active, each, none());
      return same;
    }
    if (count == 1 && has_stride(bytes) && (can_mask() || Emitter::is_true(active))) return load_contiguous();
    const std::vector<Span> windows = choose_windows();
    if (e.plan.is_large && 2 * windows.size() > size_t{e.lanes} * count) return gather();
    return e.either(e.all(active), Odds::Likely, [&] { return load_whole(windows); }, [&] { return gather(); });
  }

  Values load_quads(const PointerOf& start_of) {
    Values rows;
    for (unsigned lane = 0; lane < 4; ++lane) {
      Values quads;
      for (unsigned each = lane; each < e.lanes; each += 4)
        quads.push_back(e.read(llvm::FixedVectorType::get(element, 4), start_of(each)));
      rows.append(pack(e, quads, e.lanes));
    }
    return transpose_quads(e, rows);
  }

  // Indexes from a division or a table often turn out to be neighbours, or all the same.
  Values load_indexed() {
    const auto scattered = [&] { return bytes * count >= 16 && !e.plan.is_large ? load_lane_by_lane() : gather(); };
    if (!may_test_stride()) return scattered();
    const auto unless_same = [&] {
      return e.either(
          e.CreateAnd(test_stride(0), e.all(active)), Odds::Even, [&] { return broadcast(first_pointer()); },
          scattered);
    };
    if (count > 1 || !can_mask()) return unless_same();
    return e.either(test_stride(bytes), Odds::Even, [&] { return load_contiguous(); }, unless_same);
  }

  Values broadcast(Value* from) {
    Values same;
    for (int64_t i = 0; i < count; ++i) same.push_back(e.splat(e.read(element, from, i * bytes)));
    return same;
  }

  Values load_contiguous() {
    if (Emitter::is_true(active) || is_in_own_row()) return {e.read(e.vector(element), first_pointer())};
    return {e.CreateMaskedLoad(e.vector(element), first_pointer(), Align(1), active, none())};
  }

  // There are no gathers of less than a word, but the aligned word around an element is in its page.
  Values gather() {
    Values gathered;
    for (unsigned i = 0; i < count; ++i) {
      if (bytes >= 4) {
        gathered.push_back(e.CreateMaskedGather(e.vector(element), pointers(i), Align(1), active, none()));
        continue;
      }
      llvm::Type* words = e.vector(e.getInt32Ty());
      Value* addresses = e.CreatePtrToInt(pointers(i), e.vector(e.getInt64Ty()));
      Value* aligned = e.CreateIntToPtr(e.CreateAnd(addresses, ~uint64_t{3}), e.vector(e.getPtrTy()));
      Value* around = e.CreateMaskedGather(words, aligned, Align(4), active, llvm::Constant::getNullValue(words));
      gathered.push_back(e.CreateTrunc(
          e.CreateLShr(around, e.CreateShl(e.CreateAnd(e.CreateTrunc(addresses, words), 3), 3)), e.vector(element)));
    }
    return gathered;
  }

  Span span_of(unsigned lane) const { return {group(lane), offset(lane), offset(lane) + int64_t{bytes} * count}; }

  // Windows of one size that cover the spans, each within a cluster of spans that lie close together.
  static std::vector<Span> cover(const std::vector<Span>& spans, const std::vector<Span>& clusters, int64_t size) {
    std::vector<Span> windows;
    auto cluster = clusters.begin();
    for (const Span& span : spans) {
      if (cluster->group != span.group || cluster->end <= span.first) ++cluster;
      const bool follows = !windows.empty() && windows.back().group == span.group;
      for (int64_t next = follows ? std::max(span.first, windows.back().end) : span.first; next < span.end;
           next = windows.back().end) {
        const int64_t first = std::min(next, cluster->end - size);
        windows.push_back({span.group, first, first + size});
      }
    }
    return windows;
  }

  std::vector<Span> choose_windows() const {
    std::vector<Span> spans;
    for (unsigned lane = 0; lane < e.lanes; ++lane) spans.push_back(span_of(lane));
    std::sort(spans.begin(), spans.end());
    std::vector<Span> clusters;
    for (const Span& span : spans) {
      const bool is_close =
          !clusters.empty() && clusters.back().group == span.group && span.first < clusters.back().end + 64;
      (is_close ? clusters.back() : clusters.emplace_back(span)).end = span.end;
    }
    int64_t widest = register_bytes();
    for (const Span& cluster : clusters) widest = std::min(widest, cluster.end - cluster.first);

    // A window costs a load, and each register that they fill costs shuffles.
    const auto cost = [&](const std::vector<Span>& windows) {
      const size_t registers = (windows.size() * (windows[0].end - windows[0].first) - 1) / register_bytes() + 1;
      return windows.size() + 2 * registers;
    };
    std::vector<Span> best;
    for (int64_t size = bytes; size <= widest; size *= 2) {
      std::vector<Span> windows = cover(spans, clusters, size);
      if (best.empty() || cost(windows) <= cost(best)) best = std::move(windows);
    }
    return best;
  }

  // place(lane, byte) says where a lane's byte is, counted through the windows.
  Values unpack(size_t window_count, const PointerOf& start_of, unsigned window_bytes, unsigned granule,
                llvm::function_ref<int64_t(unsigned, unsigned)> place) {
    auto* type = llvm::FixedVectorType::get(e.getIntNTy(8 * granule), window_bytes / granule);
    Values windows;
    for (unsigned i = 0; i < window_count; ++i) windows.push_back(e.read(type, start_of(i)));
    std::vector<std::vector<int>> wanted(count);
    for (unsigned i = 0; i < count; ++i) {
      for (unsigned at = 0; at < e.lanes * bytes; at += granule)
        wanted[i].push_back(int(place(at / bytes, i * bytes + at % bytes) / granule));
    }
    Values results = rearrange(e, pack(e, windows, std::max(register_bytes(), e.lanes * bytes) / granule), wanted);
    // If lanes share words and then take their halves, LLVM would insert a half anew for each lane.
    const bool shares_words = window_bytes == 4 && bytes == 4 && window_count < e.lanes;
    for (Value*& result : results)
      result = e.CreateBitCast(shares_words ? opaque(e, result) : result, e.vector(element));
    return results;
  }

  Values load_windows(const std::vector<Span>& windows) {
    const int64_t size = windows[0].end - windows[0].first;
    int64_t granule = bytes;
    for (unsigned lane = 0; lane < e.lanes; ++lane) {
      const auto is_own = [&](const Span& window) { return window.group == group(lane); };
      granule = std::gcd(granule, offset(lane) - std::find_if(windows.begin(), windows.end(), is_own)->first);
    }
    const auto start_of = [&](unsigned i) { return pointer(windows[i].group, windows[i].first); };
    return unpack(windows.size(), start_of, size, granule, [&](unsigned lane, unsigned byte) {
      const int64_t at = offset(lane) + byte;
      const auto holds = [&](const Span& window) {
        return window.group == group(lane) && window.first <= at && at < window.end;
      };
      const auto window = std::find_if(windows.begin(), windows.end(), holds);
      return (window - windows.begin()) * size + at - window->first;
    });
  }

  Values load_lane_by_lane() {
    const auto start_of = [&, pointer_of = scalar_pointers(e.zeros())](unsigned lane) {
      Value* start = pointer_of(lane);
      prefetch_after(start);
      return start;
    };
    if (has_quads()) return load_quads(start_of);
    const unsigned size = bytes * count;
    return unpack(e.lanes, start_of, size, bytes,
                  [&](unsigned lane, unsigned byte) { return int64_t{lane} * size + byte; });
  }
};

void load_uniform(Emitter& e, const ir::Inst& inst) {
  const AccessPart access(e, inst, 0);
  Value* from = access.first_pointer();
  if (!e.function.equals(inst.args[0], 1)) from = e.CreateSelect(e.scalar(inst.args[0]), from, e.zeros());
  access.fence_before();
  for (unsigned i = 0; i < inst.result_count; ++i) {
    Value* loaded = e.read(access.element, from, int64_t{i} * access.bytes);
    e.define(inst.result(i), 0, e.CreateZExt(loaded, e.integer(e.function.type(inst.result(i)))));
  }
  access.fence_after();
}

}  // namespace

void emit_load(Emitter& e, const ir::Inst& inst, unsigned first_part, unsigned end_part) {
  if (e.plan.is_uniform[inst.result()]) return load_uniform(e, inst);
  std::vector<Loader> loaders;
  std::vector<unsigned> loaded_parts;
  std::vector<std::pair<unsigned, unsigned>> copies;
  for (unsigned part = first_part; part < end_part; ++part) {
    Loader loader(e, inst, part);
    const auto is_original = [&](unsigned other) {
      const bool is_made = e.has_made(inst.result(), other) || std::ranges::count(loaded_parts, other);
      return is_made && loader.is_copy_of(other, inst.args[0]);
    };
    const auto all = std::views::iota(0U, e.parts);
    if (const auto original = std::ranges::find_if(all, is_original); original != all.end()) {
      copies.emplace_back(part, *original);
    } else {
      loaders.push_back(std::move(loader));
      loaded_parts.push_back(part);
    }
  }
  const Values loaded = loaders.empty() ? Values() : Loader::run(loaders, inst);
  for (size_t at = 0; at < loaded.size(); ++at) {
    const ir::Value result = inst.result(at % inst.result_count);
    e.define(result, loaded_parts[at / inst.result_count],
             e.CreateZExt(loaded[at], e.vector(e.integer(e.function.type(result)))));
  }
  for (const auto& [part, original] : copies) {
    for (unsigned i = 0; i < inst.result_count; ++i) e.define(inst.result(i), part, e.part(inst.result(i), original));
  }
}

}  // namespace softwarp::jit

// wgmma. Each warp issues the product of its own 16 rows. The first to wait performs all four, with B decoded once.
#include <algorithm>
#include <deque>

#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"
#include "exec/tensor/fragments.hpp"
#include "exec/tensor/operands.hpp"
#include "exec/tensor/shared_matrix.hpp"

namespace softwarp::exec {
namespace {

constexpr unsigned kWarpsInGroup = 4;

class Accumulators {
 public:
  explicit Accumulators(ir::AccumulatorBuffer shape) : shape_(shape) {
    sums_.reserve(size_t{kBandRows} * columns());
    std::fill_n(sums(), kBandRows * columns(), 0);
  }

  ir::AccumulatorBuffer shape() const { return shape_; }
  unsigned columns() const { return shape_.column_groups * 8; }
  uint32_t* sums() const { return sums_.data(); }
  SumRegisters registers(ir::AccumulatorRun run) const {
    return {sums(), columns(), shape_.is_half, run.first, run.count};
  }

  // The latest product into these, and its number among the warp's.
  Issuer writer;
  uint64_t written_by = 0;

 private:
  ir::AccumulatorBuffer shape_;
  AlignedArray<uint32_t> sums_;
};

// One warp's share of a wgmma.
struct Share {
  Share(const RoutineCall& call, Accumulators& accumulators)
      : use(constant_operand<ir::WgmmaUse>(call)),
        form(constant_operand<ir::ProductForm>(call, 1)),
        adds_d(call.args[3].b1 >> first_lane(call) & 1),
        d(&accumulators) {
    const std::byte* memory = call.warp.block->shared;
    const auto layout = [&](unsigned operand, bool is_transposed) {
      return SharedLayout::of_wgmma(call.args[operand].b64[first_lane(call)], is_transposed);
    };
    b = {memory, layout(2, use.b_transposed), form.b, 0, d->columns(), form.k};
    if (form.sparse) std::copy_n(call.args[4].b32, kWarpSize, metadata);
    if (use.a_in_registers) {
      a_rows.emplace(call.args + 5, 4);
    } else {
      const unsigned first_row = call.warp.index % kWarpsInGroup * kBandRows;
      a = {memory, layout(5, use.a_transposed), form.a, first_row, kBandRows, form.stored_depth()};
    }
  }

  // B is in its panel already.
  void multiply(Panels& panels) const {
    if (a_rows) {
      a_rows->decode(form.a, panels.a);
    } else {
      panels.a.reshape(kBandRows, a.depth);
      a.decode(panels.a);
    }
    if (use.negates) panels.a.negate();
    Band band{panels.a.factor(), panels.b.factor(), form.stored_depth(), d->columns(), d->sums(), d->columns()};
    band.weight = adds_d ? 1 : 0;
    SparsePlaces places;
    if (form.sparse) {
      find_places(form, metadata, places);
      band.places = places;
    }
    exec::multiply(form, band);
  }

  ir::WgmmaUse use;
  ir::ProductForm form;
  bool adds_d;
  Accumulators* d;
  SharedMatrix a;
  SharedMatrix b;
  std::optional<RowsOfA> a_rows;
  uint32_t metadata[kWarpSize];
};

// What a warp has issued. Its products are numbered from 1.
struct Pipeline {
  // Each function numbers its buffers from 0, so the shape is part of a buffer's name.
  Accumulators& accumulators(ir::AccumulatorBuffer buffer) {
    for (const auto& each : buffers) {
      if (each->shape() == buffer) return *each;
    }
    return *buffers.emplace_back(std::make_unique<Accumulators>(buffer));
  }

  uint64_t issued() const { return performed + pending.size(); }

  // The last product that a wait covers.
  uint64_t covered(uint32_t spared_groups) const {
    return spared_groups < group_ends.size() ? group_ends[group_ends.size() - 1 - spared_groups] : 0;
  }

  std::vector<std::unique_ptr<Accumulators>> buffers;
  std::deque<Share> pending;
  uint64_t performed = 0;
  uint64_t awaited = 0;
  std::deque<uint64_t> group_ends;  // of the groups that nobody has waited for
  bool is_awaited_by_sibling = false;
};

class Warpgroup {
 public:
  Pipeline& of(const Warp& warp) { return warps_[warp.index % kWarpsInGroup]; }
  std::span<Pipeline> warps() { return warps_; }

  // Performs the products up to a number, as far as each warp has issued them.
  void perform(uint64_t last) {
    Panels& panels = scratch_panels();
    while (true) {
      uint64_t oldest = last;
      for (const Pipeline& each : warps_) {
        if (!each.pending.empty()) oldest = std::min(oldest, each.performed);
      }
      if (oldest == last) return;
      std::optional<SharedMatrix> decoded;
      for (Pipeline& each : warps_) {
        if (each.pending.empty() || each.performed != oldest) continue;
        const Share& share = each.pending.front();
        if (decoded != share.b) {
          panels.b.reshape(share.b.count, share.b.depth);
          share.b.decode(panels.b);
          decoded = share.b;
        }
        share.multiply(panels);
        each.pending.pop_front();
        ++each.performed;
      }
    }
  }

 private:
  Pipeline warps_[kWarpsInGroup];
};

struct Warpgroups final : BlockState {
  std::optional<Warpgroup> all[kMaxWarps / kWarpsInGroup];
};

Warpgroup& warpgroup_of(const Warp& warp) {
  std::optional<Warpgroup>& group = warp.block->cluster->state<Warpgroups>(*warp.block).all[warp.index / kWarpsInGroup];
  return group ? *group : group.emplace();
}

AsyncQueue& queue_of(const RoutineCall& call) { return call.warp.block->cluster->async(); }

class Product final : public AsyncOperation {
 public:
  Product(const Share& share, uint64_t number) : a_(share.a), b_(share.b), number_(number) {}

  void perform() override { warpgroup_of(*issuer.warp).perform(number_); }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    if (a_.memory) a_.list_ranges(ranges);
    b_.list_ranges(ranges);
  }

 private:
  SharedMatrix a_;
  SharedMatrix b_;
  uint64_t number_;
};

}  // namespace

void start_wgmma(const RoutineCall& call) {
  Block& block = *call.warp.block;
  const uint64_t threads = block.launch->block.volume();
  if (call.warp.index / kWarpsInGroup >= threads / kWarpSize / kWarpsInGroup)
    fail(Failure::IllegalInstruction, "wgmma needs a whole warpgroup of 128 threads, but the block has {}", threads);
  Pipeline& pipeline = warpgroup_of(call.warp).of(call.warp);
  Accumulators& d = pipeline.accumulators(constant_operand<ir::WgmmaUse>(call).buffer);
  const Share& share = pipeline.pending.emplace_back(call, d);
  d.writer = queue_of(call).upcoming_issuer(call.warp, call.mask, AsyncKind::Wgmma);
  d.written_by = pipeline.issued();
  if (pipeline.is_awaited_by_sibling) ++block.phases;
  pipeline.is_awaited_by_sibling = false;
  queue_of(call).issue(call.warp, call.mask, AsyncKind::Wgmma, std::make_unique<Product>(share, d.written_by));
}

void commit_wgmma(const RoutineCall& call) {
  Pipeline& pipeline = warpgroup_of(call.warp).of(call.warp);
  pipeline.group_ends.push_back(pipeline.issued());
  queue_of(call).commit(call.warp, call.mask, AsyncKind::Wgmma);
}

// A product is the warpgroup's: after a wait, one thread may release its operands for all. So this says no until all
// four warps have issued theirs. The variant is how many groups may stay pending.
void await_wgmma(const RoutineCall& call) {
  Warpgroup& group = warpgroup_of(call.warp);
  Pipeline& own = group.of(call.warp);
  const uint64_t last = own.covered(call.variant);
  for (Pipeline& sibling : group.warps()) {
    if (sibling.issued() >= last) continue;
    sibling.is_awaited_by_sibling = true;
    return;
  }
  queue_of(call).wait(call.warp, call.mask, AsyncKind::Wgmma, call.variant);
  // This warp's may have been performed early, before the others had issued theirs.
  group.perform(last);
  own.awaited = std::max(own.awaited, last);
  while (own.group_ends.size() > call.variant) own.group_ends.pop_front();
  call.results[0].b1 = call.mask;
}

void put_accumulators(const RoutineCall& call) {
  const auto run = constant_operand<ir::AccumulatorRun>(call);
  Pipeline& pipeline = warpgroup_of(call.warp).of(call.warp);
  const Accumulators& buffer = pipeline.accumulators(run.buffer);
  // A product whose result nobody wants may still be pending.
  if (buffer.written_by > pipeline.performed) queue_of(call).hurry(call.warp, AsyncKind::Wgmma);
  buffer.registers(run).put(call.args + 1, call.mask);
}

void fetch_accumulators(const RoutineCall& call) {
  const auto run = constant_operand<ir::AccumulatorRun>(call);
  Pipeline& pipeline = warpgroup_of(call.warp).of(call.warp);
  const Accumulators& buffer = pipeline.accumulators(run.buffer);
  if (run.pending == ir::Pending::Finish) queue_of(call).hurry(call.warp, AsyncKind::Wgmma);
  AsyncObserver* observer = async_observer(*call.warp.block);
  if (observer && run.pending == ir::Pending::AreMissed && buffer.written_by > pipeline.awaited)
    observer->result_used_early(call.warp, call.mask, buffer.writer);
  buffer.registers(run).fetch(call.results);
}

}  // namespace softwarp::exec

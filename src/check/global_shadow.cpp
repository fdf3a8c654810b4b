#include "check/global_shadow.hpp"

namespace softwarp::check {
namespace {

constexpr size_t kUsualRuns = 8;
constexpr size_t kMaxRuns = 64;

void put(ShadowPage& page, unsigned cell, const Stamp& stamp, bool is_write) {
  Stamp& latest = page.at(is_write ? kWrite : kRead, cell);
  if (!is_write && latest.lanes) {
    Stamp& distant = page.at(kRead + 1, cell);
    if (!distant.lanes || distance(latest, stamp) >= distance(distant, stamp)) distant = latest;
  }
  latest = stamp;
}

}  // namespace

bool GlobalPage::meets_other_thread(const Run& earlier, const Run& now) {
  const bool is_own_warp = earlier.stamp.warp == now.stamp.warp;
  const int first = std::countr_zero(now.stamp.lanes);
  const int earlier_first = std::countr_zero(earlier.stamp.lanes);
  if (!earlier.stride || !now.stride) return true;
  if (earlier.stride == now.stride) {
    // How far apart one lane's two accesses are, or would be.
    const int shift = (now.start - first * now.stride) - (earlier.start - earlier_first * now.stride);
    if (is_own_warp && shift > earlier.bytes - now.stride - 1 && shift < now.stride - now.bytes + 1) return false;
  }
  for (int lane = first, at = now.start; at < now.end; ++lane, at += now.stride) {
    const int last = std::min<int>(at + now.bytes, earlier.end) - 1 - earlier.start;
    for (int step = last / earlier.stride; last >= 0 && step >= 0; --step) {
      if (earlier.start + step * earlier.stride + earlier.bytes <= at) break;
      if (!is_own_warp || earlier_first + step != lane) return true;
    }
  }
  return false;
}

bool GlobalPage::keep(const Strip& strip, bool is_write, const Stamp& stamp, const Ordering& ordering, unsigned warp) {
  if (cells_ || runs_.size() == kMaxRuns || (is_write && !strip.stride)) return false;
  const auto start = uint16_t(strip.address % ShadowPage::kBytes);
  Run now{stamp, start, uint16_t(start + strip.extent()), strip.stride, strip.bytes, is_write};
  now.stamp.lanes = strip.lanes();
  uint64_t superseded = 0;
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& earlier = runs_[i];
    if (earlier.end <= now.start || now.end <= earlier.start) continue;
    const bool is_twin = earlier.start == now.start && earlier.end == now.end && earlier.stride == now.stride &&
                         earlier.bytes == now.bytes;
    const bool is_repeat =
        is_twin && now.stride && earlier.stamp.warp == now.stamp.warp && earlier.stamp.lanes == now.stamp.lanes;
    if (is_repeat || ordering.is_settled(earlier.stamp, warp)) {
      if (is_twin && (is_write || !earlier.is_write)) superseded |= uint64_t{1} << i;
    } else if ((is_write || earlier.is_write) && meets_other_thread(earlier, now)) {
      return false;
    }
  }
  for (; superseded; superseded ^= std::bit_floor(superseded)) {
    runs_.erase(runs_.begin() + ptrdiff_t(std::bit_width(superseded)) - 1);
  }
  runs_.reserve(kUsualRuns);
  runs_.push_back(now);
  return true;
}

ShadowPage& GlobalPage::cells() {
  if (cells_) return *cells_;
  cells_ = std::make_unique<ShadowPage>();
  for (const Run& run : runs_) cells_->fit(run.bytes);
  const unsigned shift = cells_->shift();
  for (const Run& run : runs_) {
    Stamp stamp = run.stamp;
    if (run.stride) stamp.lanes &= -stamp.lanes;
    for (unsigned at = run.start; at < run.end; at += std::max<unsigned>(run.stride, run.bytes), stamp.lanes <<= 1) {
      for (unsigned cell = at >> shift; cell < (at + run.bytes) >> shift; ++cell)
        put(*cells_, cell, stamp, run.is_write);
    }
  }
  runs_ = std::vector<Run>();
  return *cells_;
}

GlobalShadow::Chunk& GlobalShadow::chunk(uint64_t number) {
  Shard& shard = shards_[number % shards_.size()];
  const std::lock_guard lock(shard.mutex);
  return shard.chunks[number];
}

}  // namespace softwarp::check

#include "profile/async_counts.hpp"

#include "exec/cluster.hpp"

namespace softwarp::profile {

bool AsyncCounts::issued(const exec::AsyncOperation& operation, const exec::Completion*) {
  const exec::Issuer& issuer = operation.issuer;
  Counts& counts = sites_[issuer.site];
  ranges_.clear();
  operation.list_ranges(ranges_);
  ++counts[kAsyncOperations];
  uint64_t global_bytes = 0;
  for (const exec::ByteRange& range : ranges_) {
    if (range.use != exec::ByteRange::Use::Read) counts[kAsyncBytes] += range.bytes;
    if (issuer.warp->block->cluster->find(range.first)) continue;
    const auto first = reinterpret_cast<uint64_t>(range.first);
    counts[kSectors] += (first + range.bytes - 1) / kSectorBytes - first / kSectorBytes + 1;
    global_bytes += range.bytes;
  }
  counts[kGlobalRequests] += global_bytes != 0;
  counts[kNeededSectors] += (global_bytes + kSectorBytes - 1) / kSectorBytes;
  return true;
}

}  // namespace softwarp::profile

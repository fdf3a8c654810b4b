#include "device/code/clusters.hpp"

#include <algorithm>
#include <array>

#include "device/properties.hpp"
#include "device/status.hpp"
#include "support/names.hpp"

namespace softwarp::device {
namespace {

constexpr uint32_t kPortableBlocks = 8;

// Zeros stand for what is not given.
using Size = std::array<uint32_t, 3>;

std::string text_of(const Size& size) { return fmt::format("({}, {}, {})", size[0], size[1], size[2]); }

[[noreturn]] void reject(const Function& function, const std::string& reason) {
  refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "cannot launch {}: {}", short_name(function.info().name), reason);
}

bool allows_non_portable(const Function& function) {
  return function.setting(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
}

uint32_t most_blocks(const Function& function) {
  return allows_non_portable(function) ? architecture().cluster_blocks() : kPortableBlocks;
}

Size requested_size(const LaunchRequest& request) {
  const auto found = request.hints.find(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  if (found == request.hints.end()) return {};
  return {found->second.clusterDim.x, found->second.clusterDim.y, found->second.clusterDim.z};
}

Size required_size(const Function& function) {
  const auto [x, y, z] = function.info().required_cluster;
  if (x != 0) return {x, y, z};
  return {uint32_t(function.setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)),
          uint32_t(function.setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)),
          uint32_t(function.setting(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH))};
}

// All of the rules but the device's own limit, past which a query answers that no cluster fits.
std::optional<exec::Dim3> choose_cluster(const Function& function, const LaunchRequest& request) {
  const Size requested = requested_size(request);
  const Size required = required_size(function);
  const Size size = requested != Size{} ? requested : required;
  if (size == Size{}) return std::nullopt;
  const auto reject_size = [&](const std::string& reason) {
    reject(function, fmt::format("its cluster {} {}", text_of(size), reason));
  };
  if (std::ranges::min(size) == 0) reject_size("has a size of zero");
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (required[axis] != 0 && size[axis] != required[axis]) reject_size("is not the required " + text_of(required));
  }
  const exec::Dim3 cluster{size[0], size[1], size[2]};
  const exec::Dim3 grid = launched_grid(function, request);
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    reject_size("does not divide the grid " + text_of({grid.x, grid.y, grid.z}));
  }
  if (const uint32_t most = function.info().max_cluster_blocks; most != 0 && cluster.volume() > most) {
    reject_size(fmt::format("has more than the {} blocks that its .maxclusterrank allows", most));
  }
  if (cluster.volume() > kPortableBlocks && !allows_non_portable(function)) {
    reject_size(fmt::format("has more than {} blocks, without the function attribute NON_PORTABLE_CLUSTER_SIZE_ALLOWED",
                            kPortableBlocks));
  }
  // A kernel for sm_90 runs whatever the device's architecture, and so do the clusters that it requires.
  if (architecture().number < 90 && cluster.volume() > 1 && function.info().required_cluster[0] == 0) {
    reject_size("needs --arch sm_90 or later");
  }
  return cluster;
}

struct Query {
  std::optional<exec::Dim3> cluster;
  uint32_t blocks_in_processor;
};

Query read_query(const Function& function, const LaunchRequest& request) {
  require(request.grid.volume() != 0);
  require_cluster_size(function, request);
  const std::optional<exec::Dim3> cluster = choose_cluster(function, request);
  require(request.block.volume() != 0);
  const auto threads = uint32_t(std::min<uint64_t>(request.block.volume(), UINT32_MAX));
  return {cluster, function.resident_blocks(threads, request.shared_bytes)};
}

bool is_size(CUfunction_attribute attribute) {
  return attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH && attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH;
}

}  // namespace

std::optional<exec::Dim3> launched_cluster(const Function& function, const LaunchRequest& request) {
  const std::optional<exec::Dim3> cluster = choose_cluster(function, request);
  if (cluster && cluster->volume() > most_blocks(function)) {
    reject(function, fmt::format("a cluster has at most {} blocks", most_blocks(function)));
  }
  return cluster;
}

void require_cluster_size(const Function& function, const LaunchRequest& request) {
  if (function.info().needs_cluster && requested_size(request) == Size{} && required_size(function) == Size{}) {
    reject(function, "it has .explicitcluster, but nothing gives its cluster's size");
  }
}

exec::Dim3 launched_grid(const Function& function, const LaunchRequest& request) {
  const auto [x, y, z] = function.info().required_cluster;
  if (!function.info().grid_counts_clusters || x == 0) return request.grid;
  const exec::Dim3& grid = request.grid;
  if (uint64_t{grid.x} * x > kMaxGridWidth || std::max(uint64_t{grid.y} * y, uint64_t{grid.z} * z) > kMaxGridHeight) {
    refuse(CUDA_ERROR_INVALID_VALUE, "cannot launch {}: its grid of clusters has too many blocks",
           short_name(function.info().name));
  }
  return {grid.x * x, grid.y * y, grid.z * z};
}

uint32_t largest_cluster(const Function& function, const LaunchRequest& request) {
  if (read_query(function, request).blocks_in_processor == 0) return 0;
  return architecture().number < 90 ? 1 : most_blocks(function);
}

uint32_t resident_clusters(const Function& function, const LaunchRequest& request) {
  const auto [cluster, blocks] = read_query(function, request);
  if (!cluster || cluster->volume() > most_blocks(function)) return 0;
  // --multiprocessors may give fewer than a cluster has blocks, and it still runs.
  return std::max<uint32_t>(processor_count() * blocks / cluster->volume(), blocks != 0);
}

std::optional<int> fixed_cluster_attribute(const lower::KernelInfo& info, CUfunction_attribute attribute) {
  if (attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) return info.needs_cluster;
  if (!is_size(attribute) || info.required_cluster[0] == 0) return std::nullopt;
  return info.required_cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
}

int check_cluster_attribute(const lower::KernelInfo& info, CUfunction_attribute attribute, int value) {
  require(value >= 0);
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) return value != 0;
  if (attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) {
    require(value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    return value;
  }
  require(is_size(attribute) && fixed_cluster_attribute(info, attribute).value_or(value) == value);
  require(info.max_cluster_blocks == 0 || uint32_t(value) <= info.max_cluster_blocks);
  return value;
}

}  // namespace softwarp::device

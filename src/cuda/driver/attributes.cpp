#include "attributes.hpp"

#include <algorithm>

#include "device/properties.hpp"
#include "device/status.hpp"

namespace softwarp::device {
namespace {

using Value = CUlaunchAttributeValue;

struct Rule {
  CUlaunchAttributeID id;
  const char* name;
  unsigned owners;
  bool (*is_valid)(const Value&) = nullptr;
  const char* expected = "";
};

// For those that are one integer or enumerator.
template <int kLeast, int kMost>
bool is_between(const Value& value) {
  return value.priority >= kLeast && value.priority <= kMost;
}

bool is_valid_window(const Value& value) {
  const CUaccessPolicyWindow& window = value.accessPolicyWindow;
  return is_within(window.num_bytes, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE) && window.hitRatio >= 0 &&
         window.hitRatio <= 1 && window.missProp != CU_ACCESS_PROPERTY_PERSISTING;
}

// No GPU has more than four domains, and portable programs name them whatever the device.
bool is_valid_domain_map(const Value& value) {
  return std::max(value.memSyncDomainMap.default_, value.memSyncDomainMap.remote) < 4;
}

constexpr unsigned kOfKernel = kOfLaunch | kOfNode;
constexpr unsigned kOfAll = kOfStream | kOfKernel;

#define ATTRIBUTE(name, ...) {CU_LAUNCH_ATTRIBUTE_##name, #name, __VA_ARGS__}
constexpr Rule kRules[] = {
    ATTRIBUTE(IGNORE, kOfLaunch),
    ATTRIBUTE(ACCESS_POLICY_WINDOW, kOfAll, is_valid_window,
              "a size within MAX_ACCESS_POLICY_WINDOW_SIZE, a ratio from 0 to 1, and misses that do not persist"),
    ATTRIBUTE(COOPERATIVE, kOfKernel),
    ATTRIBUTE(SYNCHRONIZATION_POLICY, kOfStream, is_between<CU_SYNC_POLICY_AUTO, CU_SYNC_POLICY_BLOCKING_SYNC>,
              "a CUsynchronizationPolicy"),
    ATTRIBUTE(CLUSTER_DIMENSION, kOfKernel),
    ATTRIBUTE(CLUSTER_SCHEDULING_POLICY_PREFERENCE, kOfKernel,
              is_between<0, CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING>, "a CUclusterSchedulingPolicy"),
    ATTRIBUTE(PROGRAMMATIC_STREAM_SERIALIZATION, kOfLaunch),
    ATTRIBUTE(PROGRAMMATIC_EVENT, kOfLaunch),
    ATTRIBUTE(PRIORITY, kOfAll),
    ATTRIBUTE(MEM_SYNC_DOMAIN_MAP, kOfAll, is_valid_domain_map, "domains that a GPU has"),
    ATTRIBUTE(MEM_SYNC_DOMAIN, kOfAll, is_between<0, CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE>, "a CUlaunchMemSyncDomain"),
    ATTRIBUTE(PREFERRED_CLUSTER_DIMENSION, kOfKernel),
    ATTRIBUTE(LAUNCH_COMPLETION_EVENT, kOfLaunch),
    ATTRIBUTE(DEVICE_UPDATABLE_KERNEL_NODE, kOfKernel),
    ATTRIBUTE(PREFERRED_SHARED_MEMORY_CARVEOUT, kOfKernel, is_between<0, 100>, "a percentage"),
    ATTRIBUTE(NVLINK_UTIL_CENTRIC_SCHEDULING, kOfAll, is_between<0, 1>, "0 or 1"),
};
#undef ATTRIBUTE

}  // namespace

void check_attribute(AttributeOwner owner, CUlaunchAttributeID id, const CUlaunchAttributeValue* value) {
  const Rule* rule = std::ranges::find(kRules, id, &Rule::id);
  if (rule == std::end(kRules)) refuse(CUDA_ERROR_INVALID_VALUE, "there is no attribute {}", static_cast<int>(id));
  if (!(rule->owners & owner)) {
    const char* kind = owner == kOfStream ? "stream" : owner == kOfLaunch ? "launch" : "kernel node";
    refuse(CUDA_ERROR_INVALID_VALUE, "a {} has no attribute {}", kind, rule->name);
  }
  if (value && rule->is_valid && !rule->is_valid(*value))
    refuse(CUDA_ERROR_INVALID_VALUE, "the attribute {} takes {}", rule->name, rule->expected);
}

}  // namespace softwarp::device

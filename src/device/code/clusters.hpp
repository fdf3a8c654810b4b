// The size of a launch's clusters, which the launch, its function's attributes or its kernel's directives give.
#pragma once

#include <optional>

#include "device/code/launch.hpp"

namespace softwarp::device {

// Refuses a size that does not suit the kernel, the grid or the device. Gives none if nothing asks for clusters.
std::optional<exec::Dim3> launched_cluster(const Function& function, const LaunchRequest& request);
// Refuses a kernel with .explicitcluster that has no size. A GPU asks this of launches, but not of a graph's nodes.
void require_cluster_size(const Function& function, const LaunchRequest& request);
// In blocks. The request's grid may count clusters.
exec::Dim3 launched_grid(const Function& function, const LaunchRequest& request);

uint32_t largest_cluster(const Function& function, const LaunchRequest& request);
uint32_t resident_clusters(const Function& function, const LaunchRequest& request);

// A function attribute about clusters that the kernel's directives fix.
std::optional<int> fixed_cluster_attribute(const lower::KernelInfo& info, CUfunction_attribute attribute);
// Refuses a value that cannot be set, and gives what reads back.
int check_cluster_attribute(const lower::KernelInfo& info, CUfunction_attribute attribute, int value);

}  // namespace softwarp::device

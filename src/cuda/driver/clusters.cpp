// The occupancy of clusters.
#include "device/code/clusters.hpp"

#include "api.hpp"

using namespace softwarp::driver;

namespace {

template <auto query>
uint32_t ask(CUfunction function, const CUlaunchConfig* config) {
  require(config && (config->attrs || config->numAttrs == 0));
  LaunchRequest request{{config->gridDimX, config->gridDimY, config->gridDimZ},
                        {config->blockDimX, config->blockDimY, config->blockDimZ},
                        config->sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs))
    request.set_attribute(attribute.id, attribute.value);
  return query(*Function::resolve(function, Stream::resolve(config->hStream)->context()), request);
}

}  // namespace

CUresult cuOccupancyMaxPotentialClusterSize(int* blocks, CUfunction function, const CUlaunchConfig* config) {
  return answer(blocks, [&] { return ask<largest_cluster>(function, config); });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function, const CUlaunchConfig* config) {
  return answer(clusters, [&] { return ask<resident_clusters>(function, config); });
}

#include "device/memory/graph_memory.hpp"

#include <map>

#include "device/properties.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {
namespace {

std::map<uint64_t, std::weak_ptr<GraphMemory>>& graph_memories() {
  static auto& memories = *new std::map<uint64_t, std::weak_ptr<GraphMemory>>;
  return memories;
}

}  // namespace

GraphMemory::GraphMemory(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters)
    : parameters_(parameters),
      rights_(parameters.accessDescs, parameters.accessDescs + parameters.accessDescCount),
      storage_(MemoryPool::request_for(parameters.poolProps, parameters.bytesize, MemoryKind::Graph)) {
  parameters_.accessDescs = rights_.data();
  parameters_.dptr = storage_.address();
}

std::shared_ptr<GraphMemory> GraphMemory::open(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters) {
  static size_t next_sweep = 0;
  require(parameters.bytesize > 0 && (parameters.accessDescs || parameters.accessDescCount == 0));
  if (parameters.poolProps.handleTypes) refuse(CUDA_ERROR_NOT_SUPPORTED, "a graph's memory cannot be shareable");
  if (parameters.poolProps.location.type > CU_MEM_LOCATION_TYPE_DEVICE)
    refuse(CUDA_ERROR_NOT_SUPPORTED, "a graph's memory cannot be on the host");
  auto opened = std::make_shared<GraphMemory>(parameters);
  if (graph_memories().size() >= next_sweep) {
    std::erase_if(graph_memories(), [](const auto& entry) { return entry.second.expired(); });
    next_sweep = 2 * graph_memories().size() + 16;
  }
  graph_memories()[opened->parameters_.dptr] = opened;
  return opened;
}

std::shared_ptr<GraphMemory> GraphMemory::at(uint64_t address) {
  const auto found = graph_memories().find(address);
  auto memory = found == graph_memories().end() ? nullptr : found->second.lock();
  require(memory != nullptr);
  return memory;
}

Usage& GraphMemory::usage(CUdevice device) {
  static auto& usages = *new std::vector<Usage>(device_count());
  return usages[check_device(device)];
}

void GraphMemory::set_live(bool becomes_live) {
  if (becomes_live == is_live()) return;
  const CUmemLocation& location = parameters_.poolProps.location;
  Usage& used = usage(location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : 0);
  if (becomes_live) {
    used.add(parameters_.bytesize);
  } else {
    used.current -= parameters_.bytesize;
  }
  self_ = becomes_live ? shared_from_this() : nullptr;
}

void GraphMemory::note_free_node(bool is_in_own_graph) const {
  if (is_freed_in_own_graph_.value_or(is_in_own_graph) != is_in_own_graph)
    refuse(CUDA_ERROR_INVALID_VALUE, "memory cannot be freed both by the graph that allocates it and by another");
  is_freed_in_own_graph_ = is_in_own_graph;
}

void MemoryOperation::enqueue(Stream& stream) const {
  if (!allocates()) stream.keep_alive(memory_);
  memory_->set_live(allocates());
}

std::string MemoryOperation::describe() const {
  return fmt::format("{} {} bytes", allocates() ? "allocate" : "free", memory_->parameters().bytesize);
}

}  // namespace softwarp::device

// The runtime's and the driver's calls: capture, graphs, memory, pools, mappings, textures and attributes.
#include "probe.hpp"

__global__ void set_word(int* word, int value) { *word = value; }

void do_nothing(void*) {}

template <typename Work>
cudaGraph_t captured(Work work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  must(cudaStreamEndCapture(stream, &graph));
  return graph;
}

// Shows what the call returns during a capture, and then what the capture's end does.
template <typename Call>
void during_capture(Call call) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  int* word = on_device();
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  set_word<<<1, 1, 0, stream>>>(word, 1);
  show(call(stream));
  show(cudaStreamEndCapture(stream, &graph));
}

cudaGraph_t graph_of(cudaStream_t capturing) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  must(cudaStreamGetCaptureInfo(capturing, &status, nullptr, &graph));
  return graph;
}

cudaGraph_t new_graph() {
  cudaGraph_t graph;
  must(cudaGraphCreate(&graph, 0));
  return graph;
}

cudaGraphExec_t instance_of(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t instance;
  must(cudaGraphInstantiate(&instance, graph, flags));
  return instance;
}

cudaGraphNode_t node_of(cudaGraph_t graph, size_t index = 0) {
  cudaGraphNode_t nodes[8];
  size_t count = 8;
  must(cudaGraphGetNodes(graph, nodes, &count));
  return nodes[index];
}

cudaGraph_t one_kernel() {
  int* word = on_device();
  return captured([&](cudaStream_t stream) { set_word<<<1, 1, 0, stream>>>(word, 1); });
}

cudaEvent_t new_event(unsigned flags = 0) {
  cudaEvent_t event;
  must(cudaEventCreateWithFlags(&event, flags));
  return event;
}

int* pinned() {
  int* words;
  must(cudaMallocHost(&words, 16384));
  return words;
}

int* managed() {
  int* words;
  must(cudaMallocManaged(&words, 65536));
  return words;
}

cudaMemPool_t default_pool() {
  cudaMemPool_t pool;
  must(cudaDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

cudaMemPoolProps pool_at(cudaMemLocationType type, int id = 0) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {type, id};
  return properties;
}

cudaArray_t new_array(unsigned flags = 0, cudaChannelFormatDesc format = cudaCreateChannelDesc<float>()) {
  cudaArray_t array;
  must(cudaMallocArray(&array, &format, 64, 64, flags));
  return array;
}

cudaError_t make_texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampling = {},
                         const cudaResourceViewDesc* view = nullptr) {
  cudaTextureObject_t texture;
  return cudaCreateTextureObject(&texture, &resource, &sampling, view);
}

constexpr size_t kGranule = 2 << 20;

CUmemGenericAllocationHandle new_physical(size_t bytes, CUmemLocationType where = CU_MEM_LOCATION_TYPE_DEVICE) {
  must(cudaFree(nullptr));
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {where, 0}};
  CUmemGenericAllocationHandle handle;
  must(cuMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

CUdeviceptr reserved(size_t bytes) {
  must(cudaFree(nullptr));
  CUdeviceptr address;
  must(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  return address;
}

CUdeviceptr mapped(size_t bytes, CUmemLocationType where = CU_MEM_LOCATION_TYPE_DEVICE) {
  const CUdeviceptr address = reserved(bytes);
  must(cuMemMap(address, bytes, 0, new_physical(bytes, where), 0));
  return address;
}

CUresult allow(CUdeviceptr address, size_t bytes, CUmemLocationType who) {
  const CUmemAccessDesc access{{who, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return cuMemSetAccess(address, bytes, &access, 1);
}

PROBE(capture_malloc) {
  void* pointer;
  during_capture([&](auto) { return cudaMalloc(&pointer, 64); });
}

PROBE(capture_malloc_async_in_other_stream) {
  cudaStream_t other = new_stream();
  void* pointer;
  during_capture([&](auto) { return cudaMallocAsync(&pointer, 64, other); });
}

PROBE(capture_free_null) {
  during_capture([](auto) { return cudaFree(nullptr); });
}

PROBE(capture_free_array) {
  cudaArray_t array = new_array();
  during_capture([&](auto) { return cudaFreeArray(array); });
}

PROBE(capture_create_texture) {
  cudaArray_t array = new_array();
  during_capture([&](auto) { return make_texture({cudaResourceTypeArray, {array}}); });
}

PROBE(capture_set_stack_limit) {
  during_capture([](auto) { return cudaDeviceSetLimit(cudaLimitStackSize, 4096); });
}

PROBE(capture_set_cache_config) {
  during_capture([](auto) { return cudaDeviceSetCacheConfig(cudaFuncCachePreferL1); });
}

PROBE(capture_mem_get_info) {
  size_t free, total;
  during_capture([&](auto) { return cudaMemGetInfo(&free, &total); });
}

PROBE(capture_stream_get_device) {
  int device;
  during_capture([&](cudaStream_t stream) { return cudaStreamGetDevice(stream, &device); });
}

PROBE(capture_stream_get_flags) {
  unsigned flags;
  during_capture([&](cudaStream_t stream) { return cudaStreamGetFlags(stream, &flags); });
}

PROBE(capture_stream_get_priority) {
  int priority;
  during_capture([&](cudaStream_t stream) { return cudaStreamGetPriority(stream, &priority); });
}

PROBE(capture_advise) {
  int* words = managed();
  during_capture(
      [&](auto) { return cudaMemAdvise(words, 4096, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}); });
}

PROBE(capture_trim_pool) {
  cudaMemPool_t pool = default_pool();
  during_capture([&](auto) { return cudaMemPoolTrimTo(pool, 0); });
}

PROBE(capture_create_pool) {
  const cudaMemPoolProps properties = pool_at(cudaMemLocationTypeDevice);
  cudaMemPool_t pool;
  during_capture([&](auto) { return cudaMemPoolCreate(&pool, &properties); });
}

PROBE(capture_get_pool_attribute) {
  cudaMemPool_t pool = default_pool();
  uint64_t used;
  during_capture([&](auto) { return cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used); });
}

const char kEmptyKernel[] = ".version 8.0\n.target sm_75\n.address_size 64\n.global .b32 g;\n.entry k() { ret; }";

PROBE(capture_unload_module) {
  CUmodule module;
  must(cudaFree(nullptr));
  must(cuModuleLoadData(&module, kEmptyKernel));
  during_capture([&](auto) { return cuModuleUnload(module); });
}

PROBE(capture_instantiate_other_graph) {
  cudaGraph_t graph = one_kernel();
  cudaGraphExec_t instance;
  during_capture([&](auto) { return cudaGraphInstantiate(&instance, graph, 0); });
}

PROBE(capture_destroy_other_instance) {
  cudaGraphExec_t instance = instance_of(one_kernel());
  during_capture([&](auto) { return cudaGraphExecDestroy(instance); });
}

PROBE(capture_destroy_own_node) {
  during_capture([&](cudaStream_t stream) { return cudaGraphDestroyNode(node_of(graph_of(stream))); });
}

PROBE(capture_record_interprocess_event) {
  cudaEvent_t event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
  during_capture([&](cudaStream_t stream) { return cudaEventRecord(event, stream); });
}

PROBE(capture_keeps_stream_priority) {
  cudaStream_t stream;
  cudaGraph_t graph;
  int* word = on_device();
  must(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  set_word<<<1, 1, 0, stream>>>(word, 1);
  must(cudaStreamEndCapture(stream, &graph));
  cudaLaunchAttributeValue value{};
  must(cudaGraphKernelNodeGetAttribute(node_of(graph), cudaLaunchAttributePriority, &value));
  show(value.priority);
}

void show_update(cudaGraph_t before, cudaGraph_t after, unsigned long long flags = 0) {
  cudaGraphExecUpdateResultInfo info{};
  show(cudaGraphExecUpdate(instance_of(before, flags), after, &info));
  show(int(info.result));
}

cudaGraph_t copying(void* to, const void* from, size_t bytes = 64) {
  return captured([&](cudaStream_t stream) { must(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); });
}

cudaGraph_t copying_rows(void* to, const void* from, size_t width, size_t rows) {
  return captured([&](cudaStream_t stream) {
    must(cudaMemcpy2DAsync(to, 128, from, 128, width, rows, cudaMemcpyDefault, stream));
  });
}

cudaGraph_t clearing(void* to, size_t width, size_t rows) {
  return captured([&](cudaStream_t stream) { must(cudaMemset2DAsync(to, 128, 0, width, rows, stream)); });
}

PROBE(update_kernel_arguments) { show_update(one_kernel(), one_kernel()); }

PROBE(update_copy_source_to_pinned) { show_update(copying(on_device(), on_device()), copying(on_device(), pinned())); }

PROBE(update_copy_rows) {
  int *to = on_device(), *from = on_device();
  show_update(copying_rows(to, from, 64, 4), copying_rows(to, from, 64, 8));
}

PROBE(update_memset_rows) {
  int* words = on_device();
  show_update(clearing(words, 64, 4), clearing(words, 64, 8));
}

cudaGraph_t kernel_with(cudaLaunchAttributeID id, int number) {
  cudaGraph_t graph = one_kernel();
  cudaLaunchAttributeValue value{};
  value.priority = number;
  must(cudaGraphKernelNodeSetAttribute(node_of(graph), id, &value));
  return graph;
}

PROBE(update_to_cooperative) { show_update(one_kernel(), kernel_with(cudaLaunchAttributeCooperative, 1)); }

PROBE(update_priority_that_is_used) {
  show_update(one_kernel(), kernel_with(cudaLaunchAttributePriority, -1), cudaGraphInstantiateFlagUseNodePriority);
}

cudaGraph_t joining(bool swaps_edges) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t roots[2], join;
  const cudaHostNodeParams host{do_nothing, nullptr};
  must(cudaGraphAddEmptyNode(&roots[swaps_edges], graph, nullptr, 0));
  must(cudaGraphAddHostNode(&roots[!swaps_edges], graph, nullptr, 0, &host));
  must(cudaGraphAddEmptyNode(&join, graph, roots, 2));
  return graph;
}

PROBE(update_with_edges_in_other_order) { show_update(joining(false), joining(true)); }

cudaGraph_t chain_of_two(bool makes_last_first) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t first, last;
  const cudaHostNodeParams host{do_nothing, nullptr};
  if (makes_last_first) must(cudaGraphAddHostNode(&last, graph, nullptr, 0, &host));
  must(cudaGraphAddHostNode(&first, graph, nullptr, 0, &host));
  if (!makes_last_first) must(cudaGraphAddHostNode(&last, graph, nullptr, 0, &host));
  must(cudaGraphAddDependencies(graph, &first, &last, nullptr, 1));
  return graph;
}

PROBE(update_with_nodes_made_in_other_order) { show_update(chain_of_two(false), chain_of_two(true)); }

PROBE(instance_copy_becomes_empty) {
  int *to = on_device(), *from = on_device();
  cudaGraph_t graph = copying(to, from);
  show(cudaGraphExecMemcpyNodeSetParams1D(instance_of(graph), node_of(graph), to, from, 0, cudaMemcpyDeviceToDevice));
}

PROBE(instance_copy_gets_pinned_source) {
  int* to = on_device();
  cudaGraph_t graph = copying(to, on_device());
  show(
      cudaGraphExecMemcpyNodeSetParams1D(instance_of(graph), node_of(graph), to, pinned(), 64, cudaMemcpyHostToDevice));
}

PROBE(instance_copy_of_rows_changes) {
  int *to = on_device(), *from = on_device();
  cudaGraph_t graph = copying_rows(to, from, 64, 4);
  cudaMemcpy3DParms box;
  must(cudaGraphMemcpyNodeGetParams(node_of(graph), &box));
  box.extent.height = 2;
  show(cudaGraphExecMemcpyNodeSetParams(instance_of(graph), node_of(graph), &box));
}

PROBE(node_copy_of_no_bytes) {
  cudaGraphNode_t node;
  show(cudaGraphAddMemcpyNode1D(&node, new_graph(), nullptr, 0, on_device(), on_device(), 0, cudaMemcpyDeviceToDevice));
}

PROBE(node_memset_of_no_bytes) {
  const cudaMemsetParams area{on_device(), 0, 0, 4, 0, 1};
  cudaGraphNode_t node;
  show(cudaGraphAddMemsetNode(&node, new_graph(), nullptr, 0, &area));
}

PROBE(node_reserved_field_is_set) {
  cudaGraphNodeParams parameters{cudaGraphNodeTypeEmpty};
  parameters.reserved2 = 1;
  cudaGraphNode_t node;
  show(cudaGraphAddNode(&node, new_graph(), nullptr, nullptr, 0, &parameters));
}

PROBE(node_gets_stream_attribute) {
  cudaLaunchAttributeValue value{};
  value.syncPolicy = cudaSyncPolicySpin;
  show(cudaGraphKernelNodeSetAttribute(node_of(one_kernel()), cudaLaunchAttributeSynchronizationPolicy, &value));
}

cudaError_t connect_empty_nodes(cudaGraphEdgeData data) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t from, to;
  must(cudaGraphAddEmptyNode(&from, graph, nullptr, 0));
  must(cudaGraphAddEmptyNode(&to, graph, nullptr, 0));
  return cudaGraphAddDependencies(graph, &from, &to, &data, 1);
}

PROBE(edge_programmatic_between_empty_nodes) {
  show(connect_empty_nodes({cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic}));
}

PROBE(edge_of_unknown_type) { show(connect_empty_nodes({0, 0, 9})); }

PROBE(instantiate_with_upload_flag) {
  cudaGraphExec_t instance;
  show(cudaGraphInstantiateWithFlags(&instance, one_kernel(), cudaGraphInstantiateFlagUpload));
}

cudaError_t add_if(cudaGraph_t graph, cudaGraph_t handles_graph, cudaGraph_t* body) {
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  must(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, handles_graph, 1, cudaGraphCondAssignDefault));
  parameters.conditional.type = cudaGraphCondTypeIf;
  parameters.conditional.size = 1;
  cudaGraphNode_t node;
  const cudaError_t error = cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters);
  if (!error) *body = parameters.conditional.phGraph_out[0];
  return error;
}

void show_whether_instantiated(cudaError_t earlier, cudaGraph_t graph) {
  cudaGraphExec_t instance;
  show(earlier || cudaGraphInstantiate(&instance, graph, 0) ? "refused" : "instantiated");
}

PROBE(conditional_body_has_host_node) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  const cudaHostNodeParams host{do_nothing, nullptr};
  cudaGraphNode_t node;
  show_whether_instantiated(cudaGraphAddHostNode(&node, body, nullptr, 0, &host), graph);
}

PROBE(conditional_body_copies_pageable) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  cudaGraphNode_t node;
  show_whether_instantiated(
      cudaGraphAddMemcpyNode1D(&node, body, nullptr, 0, malloc(64), on_device(), 64, cudaMemcpyDeviceToHost), graph);
}

PROBE(conditional_graph_has_two_instances) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  instance_of(graph);
  show_whether_instantiated(cudaSuccess, graph);
}

PROBE(conditional_handle_is_unused) {
  cudaGraph_t graph = one_kernel();
  cudaGraphConditionalHandle handle;
  show_whether_instantiated(cudaGraphConditionalHandleCreate(&handle, graph, 0, 0), graph);
}

PROBE(conditional_body_is_instantiated) {
  cudaGraph_t graph = new_graph(), body;
  must(add_if(graph, graph, &body));
  show_whether_instantiated(cudaSuccess, body);
}

cudaError_t add_allocation(cudaGraph_t graph, const cudaMemPoolProps& properties, void** address) {
  cudaMemAllocNodeParams parameters{properties, nullptr, 0, 4096};
  cudaGraphNode_t node;
  const cudaError_t error = cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &parameters);
  *address = parameters.dptr;
  return error;
}

PROBE(graph_memory_freed_by_owner_and_another) {
  void* address;
  captured([&](cudaStream_t stream) {
    must(cudaMallocAsync(&address, 64, stream));
    must(cudaFreeAsync(address, stream));
  });
  cudaGraphNode_t node;
  show(cudaGraphAddMemFreeNode(&node, new_graph(), nullptr, 0, address));
}

PROBE(graph_memory_is_shareable) {
  cudaMemPoolProps properties = pool_at(cudaMemLocationTypeDevice);
  properties.handleTypes = cudaMemHandleTypePosixFileDescriptor;
  void* address;
  show(add_allocation(new_graph(), properties, &address));
}

PROBE(graph_memory_on_host) {
  void* address;
  show(add_allocation(new_graph(), pool_at(cudaMemLocationTypeHostNuma), &address));
}

PROBE(graph_memory_copied_after_its_free) {
  void* address;
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    must(cudaMallocAsync(&address, 64, stream));
    must(cudaFreeAsync(address, stream));
  });
  must(cudaGraphLaunch(instance_of(graph), 0));
  int word;
  show(cudaMemcpy(&word, address, 4, cudaMemcpyDeviceToHost));
}

PROBE(graph_launched_after_reset) {
  cudaGraphExec_t instance = instance_of(chain_of_two(false));
  must(cudaDeviceReset());
  show_error_or_crash([&] { return cudaGraphLaunch(instance, 0); });
}

void* mapped_by_host(int protection, size_t bytes = 65536) {
  must(cudaFree(nullptr));
  return mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

PROBE(register_read_only_pages_without_flag) {
  show(cudaHostRegister(mapped_by_host(PROT_READ), 65536, 0) ? "refused" : "registered");
}

PROBE(register_past_end_of_mapping) {
  char* pages = static_cast<char*>(mapped_by_host(PROT_READ | PROT_WRITE));
  munmap(pages + 32768, 32768);
  show(cudaHostRegister(pages, 65536, 0) ? "refused" : "registered");
}

PROBE(register_plain_memory_as_io) {
  show(cudaHostRegister(mapped_by_host(PROT_READ | PROT_WRITE), 65536, cudaHostRegisterIoMemory) ? "refused"
                                                                                                 : "registered");
}

PROBE(copy_runs_past_registered_range) {
  void* pages = mapped_by_host(PROT_READ | PROT_WRITE);
  must(cudaHostRegister(pages, 8192, 0));
  show(cudaMemcpy(on_device(), pages, 16384, cudaMemcpyHostToDevice));
}

PROBE(copy_runs_into_registered_range) {
  char* pages = static_cast<char*>(mapped_by_host(PROT_READ | PROT_WRITE));
  must(cudaHostRegister(pages + 8192, 8192, 0));
  show(cudaMemcpy(pages, on_device(), 16384, cudaMemcpyDeviceToHost));
}

PROBE(copy_into_read_only_registered_range) {
  void* pages = mapped_by_host(PROT_READ | PROT_WRITE);
  must(cudaHostRegister(pages, 8192, cudaHostRegisterReadOnly));
  show(cudaMemcpy(pages, on_device(), 4096, cudaMemcpyDeviceToHost));
}

PROBE(managed_attach_of_part) { show(cudaStreamAttachMemAsync(new_stream(), managed(), 4096, cudaMemAttachSingle)); }

PROBE(managed_prefetch_to_absent_numa_node) {
  show(cudaMemPrefetchAsync(managed(), 4096, {cudaMemLocationTypeHostNuma, 999}, 0, 0));
}

PROBE(managed_accessed_by_numa_node) {
  show(cudaMemAdvise(managed(), 4096, cudaMemAdviseSetAccessedBy, {cudaMemLocationTypeHostNuma, 0}));
}

PROBE(managed_word_is_written_by_stream) { show(cuStreamWriteValue32(new_stream(), CUdeviceptr(managed()), 1, 0)); }

PROBE(wait_value_flushes_without_support) {
  const CUresult result = cuStreamWaitValue32(new_stream(), CUdeviceptr(on_device()), 0,
                                              CU_STREAM_WAIT_VALUE_EQ | CU_STREAM_WAIT_VALUE_FLUSH);
  show((result == CUDA_SUCCESS) == bool(attribute(cudaDevAttrCanFlushRemoteWrites)) ? "as-the-attribute-says"
                                                                                    : "against-the-attribute");
}

cudaError_t make_pool(const cudaMemPoolProps& properties) {
  cudaMemPool_t pool;
  return cudaMemPoolCreate(&pool, &properties);
}

PROBE(pool_on_host_is_shareable) {
  cudaMemPoolProps properties = pool_at(cudaMemLocationTypeHost);
  properties.handleTypes = cudaMemHandleTypePosixFileDescriptor;
  show(make_pool(properties));
}

PROBE(pool_reserved_bytes_are_set) {
  cudaMemPoolProps properties = pool_at(cudaMemLocationTypeDevice);
  memset(properties.reserved, 0x55, sizeof properties.reserved);
  show(make_pool(properties));
}

PROBE(pool_denies_its_own_device) {
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtNone};
  show(cudaMemPoolSetAccess(default_pool(), &access, 1));
}

PROBE(pool_is_read_only_for_its_device) {
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtRead};
  show(cudaMemPoolSetAccess(default_pool(), &access, 1));
}

PROBE(pool_on_device_is_opened_to_host) {
  const cudaMemAccessDesc access{{cudaMemLocationTypeHost, 0}, cudaMemAccessFlagsProtReadWrite};
  show(cudaMemPoolSetAccess(default_pool(), &access, 1));
}

PROBE(pool_on_host_is_used_by_kernel_without_access) {
  const cudaMemPoolProps properties = pool_at(cudaMemLocationTypeHostNuma);
  cudaMemPool_t pool;
  int* word;
  must(cudaMemPoolCreate(&pool, &properties));
  must(cudaMallocFromPoolAsync(&word, 64, pool, 0));
  set_word<<<1, 1>>>(word, 1);
  show(outcome());
}

PROBE(pool_keeps_memory_below_threshold) {
  uint64_t threshold = UINT64_MAX, kept = 0;
  void* pointer;
  must(cudaMemPoolSetAttribute(default_pool(), cudaMemPoolAttrReleaseThreshold, &threshold));
  must(cudaMallocAsync(&pointer, 1 << 20, 0));
  must(cudaFreeAsync(pointer, 0));
  must(cudaDeviceSynchronize());
  must(cudaMemPoolGetAttribute(default_pool(), cudaMemPoolAttrReservedMemCurrent, &kept));
  show(kept >= 1 << 20);
}

PROBE(mapping_takes_part_of_handle) { show(cuMemMap(reserved(kGranule), kGranule, 0, new_physical(2 * kGranule), 0)); }

PROBE(mapping_of_device_is_opened_to_host) { show(allow(mapped(kGranule), kGranule, CU_MEM_LOCATION_TYPE_HOST)); }

PROBE(mapping_is_unmapped_in_part) { show(cuMemUnmap(mapped(2 * kGranule), kGranule)); }

PROBE(mapping_is_unmapped_with_empty_rest) {
  const CUdeviceptr address = reserved(2 * kGranule);
  must(cuMemMap(address, kGranule, 0, new_physical(kGranule), 0));
  show(cuMemUnmap(address, 2 * kGranule));
}

PROBE(mapping_granularity_of_unknown_kind) {
  must(cudaFree(nullptr));
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  size_t bytes;
  show(cuMemGetAllocationGranularity(&bytes, &properties, CUmemAllocationGranularity_flags(7)));
}

PROBE(mapping_memory_on_absent_numa_node) {
  must(cudaFree(nullptr));
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_HOST_NUMA, 999}};
  CUmemGenericAllocationHandle handle;
  show(cuMemCreate(&handle, kGranule, &properties, 0));
}

PROBE(mapping_imports_ordinary_file) {
  must(cudaFree(nullptr));
  const int file = memfd_create("plain", 0);
  must(ftruncate(file, kGranule));
  CUmemGenericAllocationHandle handle;
  show(cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(intptr_t{file}),
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
           ? "refused"
           : "imported");
}

// Shows what another process gets when it opens a handle to this one's memory.
void show_ipc_open(unsigned flags, bool is_freed_first) {
  int to_child[2];
  must(pipe(to_child));
  cudaIpcMemHandle_t handle;
  const pid_t child = fork();
  if (child == 0) {
    close(to_child[1]);
    void* pointer;
    if (read(to_child[0], &handle, sizeof handle) == sizeof handle)
      show(cudaIpcOpenMemHandle(&pointer, handle, flags) ? "refused" : "opened");
    _exit(0);
  }
  int* words = on_device(1 << 20);
  must(cudaIpcGetMemHandle(&handle, words));
  if (is_freed_first) must(cudaFree(words));
  must(write(to_child[1], &handle, sizeof handle) != sizeof handle);
  waitpid(child, nullptr, 0);
}

PROBE(ipc_open_with_flag) { show_ipc_open(cudaIpcMemLazyEnablePeerAccess, false); }

PROBE(ipc_open_without_flag) { show_ipc_open(0, false); }

PROBE(ipc_open_after_free) { show_ipc_open(cudaIpcMemLazyEnablePeerAccess, true); }

PROBE(texture_view_has_other_width) {
  const cudaResourceViewDesc view{cudaResViewFormatFloat1, 32, 64};
  show(make_texture({cudaResourceTypeArray, {new_array()}}, {}, &view));
}

PROBE(texture_view_filters_integers) {
  const cudaResourceViewDesc view{cudaResViewFormatSignedInt1, 64, 64};
  cudaTextureDesc sampling{};
  sampling.filterMode = cudaFilterModeLinear;
  show(make_texture({cudaResourceTypeArray, {new_array(0, cudaCreateChannelDesc<int>())}}, sampling, &view));
}

PROBE(texture_is_seamless_but_no_cubemap) {
  cudaTextureDesc sampling{};
  sampling.seamlessCubemap = 1;
  show(make_texture({cudaResourceTypeArray, {new_array()}}, sampling));
}

PROBE(texture_has_unknown_filter) {
  cudaTextureDesc sampling{};
  sampling.filterMode = cudaTextureFilterMode(7);
  show(make_texture({cudaResourceTypeArray, {new_array()}}, sampling));
}

PROBE(texture_normalizes_halves) {
  cudaTextureDesc sampling{};
  sampling.readMode = cudaReadModeNormalizedFloat;
  show(make_texture({cudaResourceTypeArray, {new_array(0, cudaCreateChannelDescHalf())}}, sampling));
}

cudaResourceDesc over_rows(void* pointer, size_t rows) {
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {pointer, cudaCreateChannelDesc<float>(), 64, rows, 512};
  return resource;
}

PROBE(texture_rows_start_at_32_bytes) { show(make_texture(over_rows(on_device() + 8, 4))); }

cudaError_t make_array(size_t width, size_t height, unsigned flags) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
  cudaArray_t array;
  return cudaMallocArray(&array, &format, width, height, flags);
}

PROBE(array_for_gather_above_limit) {
  show(make_array(attribute(cudaDevAttrMaxTexture2DGatherWidth) + 1, 2, cudaArrayTextureGather));
}

PROBE(array_with_unknown_flag) { show(make_array(64, 64, 0x10)); }

PROBE(array_of_mipmaps_above_limit) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
  cudaMipmappedArray_t array;
  show(cudaMallocMipmappedArray(&array, &format, {size_t(attribute(cudaDevAttrMaxTexture2DMipmappedWidth)) + 1, 2, 0},
                                2));
}

cudaError_t set_window(size_t bytes, float ratio, cudaAccessProperty on_miss) {
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {on_device(), bytes, ratio, cudaAccessPropertyPersisting, on_miss};
  return cudaStreamSetAttribute(new_stream(), cudaStreamAttributeAccessPolicyWindow, &value);
}

PROBE(window_above_limit) {
  show(set_window(size_t(attribute(cudaDevAttrMaxAccessPolicyWindowSize)) + 4096, 1, cudaAccessPropertyStreaming));
}

PROBE(window_ratio_above_one) { show(set_window(4096, 1.5f, cudaAccessPropertyStreaming)); }

PROBE(stream_has_unknown_sync_policy) {
  cudaStreamAttrValue value{};
  value.syncPolicy = cudaSynchronizationPolicy(17);
  show(cudaStreamSetAttribute(new_stream(), cudaStreamAttributeSynchronizationPolicy, &value));
}

PROBE(stream_maps_absent_sync_domain) {
  cudaStreamAttrValue value{};
  value.memSyncDomainMap = {100, 100};
  show(cudaStreamSetAttribute(new_stream(), cudaStreamAttributeMemSyncDomainMap, &value));
}

PROBE(limit_of_persisting_cache_above_device) {
  show(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, size_t{1} << 30));
}

cudaError_t launch_with(cudaLaunchAttribute attribute) {
  const cudaLaunchConfig_t config{1, 1, 0, new_stream(), &attribute, 1};
  return cudaLaunchKernelEx(&config, set_word, on_device(), 1);
}

PROBE(launch_completion_event_is_timed) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeLaunchCompletionEvent};
  attribute.val.launchCompletionEvent = {new_event(), 0};
  show(launch_with(attribute) ? "refused" : "launched");
}

PROBE(launch_has_stream_attribute) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeSynchronizationPolicy};
  attribute.val.syncPolicy = cudaSyncPolicySpin;
  show(launch_with(attribute));
}

PROBE(launch_carveout_above_100) {
  cudaLaunchAttribute attribute{cudaLaunchAttributePreferredSharedMemoryCarveout};
  attribute.val.sharedMemCarveout = 200;
  show(launch_with(attribute));
}

PROBE(launch_cluster_size_is_partly_zero) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {1, 0, 0};
  show(launch_with(attribute) ? "refused" : "launched");
}

PROBE(event_times_span_two_contexts) {
  cudaEvent_t start = new_event();
  must(cudaEventRecord(start));
  must(cudaEventSynchronize(start));
  CUcontext context;
  must(cuCtxCreate(&context, nullptr, 0, 0));
  cudaEvent_t end = new_event();
  must(cudaEventRecord(end));
  must(cudaEventSynchronize(end));
  float milliseconds;
  show(cudaEventElapsedTime(&milliseconds, start, end));
}

template <typename Call>
void in_host_function(Call call) {
  must(cudaLaunchHostFunc(new_stream(), [](void* erased) { show((*static_cast<Call*>(erased))()); }, &call));
  must(cudaDeviceSynchronize());
}

PROBE(callback_allocates) {
  void* pointer;
  in_host_function([&] { return cudaMalloc(&pointer, 64); });
}

PROBE(callback_gets_device) {
  int device;
  in_host_function([&] { return cudaGetDevice(&device); });
}

PROBE(callback_counts_devices) {
  int count;
  in_host_function([&] { return cudaGetDeviceCount(&count); });
}

PROBE(callback_of_user_object_frees) {
  static volatile bool is_done;
  const auto destroy = [](void* pointer) {
    show(cudaFree(pointer));
    is_done = true;
  };
  cudaUserObject_t object;
  must(cudaUserObjectCreate(&object, on_device(), destroy, 1, cudaUserObjectNoDestructorSync));
  must(cudaUserObjectRelease(object));
  while (!is_done) usleep(1000);
}

PROBE(capture_update_other_instance) {
  cudaGraph_t graph = one_kernel();
  cudaGraphExec_t instance = instance_of(graph);
  cudaGraphExecUpdateResultInfo info;
  during_capture([&](auto) { return cudaGraphExecUpdate(instance, graph, &info); });
}

PROBE(capture_relaxed_thread_may_instantiate) {
  cudaGraph_t graph = one_kernel();
  cudaGraphExec_t instance;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  must(cudaThreadExchangeStreamCaptureMode(&mode));
  during_capture([&](auto) { return cudaGraphInstantiate(&instance, graph, 0); });
}

PROBE(register_read_only_pages_with_flag) {
  show(cudaHostRegister(mapped_by_host(PROT_READ), 65536, cudaHostRegisterReadOnly));
}

void show_entry_point(const char* name, int version, cuuint64_t flags = 0) {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
  must(cuInit(0));
  show(cuGetProcAddress(name, &function, version, flags, &status));
  show(function != nullptr);
}

PROBE(entry_point_of_future_version) { show_entry_point("cuMemAlloc", 99000); }

#include "graphs.cuh"
#include "situations.cuh"

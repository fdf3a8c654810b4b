// Graphs: built, captured and updated.
#include "../kernels.cuh"

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t exec = nullptr;
  OK(cudaGraphInstantiate(&exec, graph));
  return exec;
}

static void run(cudaGraphExec_t exec) {
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaDeviceSynchronize());
}

template <typename Work>
static cudaGraph_t capture(Work work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static __device__ int kept;

CASE(a_graph_built_by_hand) {
  int* value = zeros();
  int* result = nullptr;
  OK(cudaMallocHost(&result, sizeof(int)));
  int digit = 2;
  void* arguments[] = {&value, &digit};
  const cudaMemsetParams fill{value, 0, 1, sizeof(int), 1, 1};
  cudaKernelNodeParams kernel{reinterpret_cast<void*>(append), 1, 1, 0, arguments, nullptr};
  const cudaHostNodeParams host{[](void* number) { *static_cast<int*>(number) *= -1; }, result};

  cudaGraph_t graph = nullptr;
  cudaGraphNode_t nodes[5];
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill));
  OK(cudaGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &kernel));
  OK(cudaGraphAddMemcpyNodeToSymbol(&nodes[2], graph, &nodes[1], 1, kept, value, 4, 0, cudaMemcpyDeviceToDevice));
  OK(cudaGraphAddMemcpyNodeFromSymbol(&nodes[3], graph, &nodes[2], 1, result, kept, 4, 0, cudaMemcpyDeviceToHost));
  OK(cudaGraphAddHostNode(&nodes[4], graph, &nodes[3], 1, &host));
  digit = 3;  // the node holds a copy
  cudaGraphExec_t exec = instantiate(graph);
  run(exec);
  EXPECT_EQ(*result, -12);

  OK(cudaGraphExecKernelNodeSetParams(exec, nodes[1], &kernel));
  run(exec);
  EXPECT_EQ(*result, -13);
  OK(cudaGraphNodeSetEnabled(exec, nodes[1], 0));
  run(exec);
  EXPECT_EQ(*result, -1);

  cudaMemcpy3DParms copy;
  OK(cudaGraphKernelNodeGetParams(nodes[1], &kernel));
  OK(cudaGraphMemcpyNodeGetParams(nodes[3], &copy));
  EXPECT(kernel.func == reinterpret_cast<void*>(append) && *static_cast<int*>(kernel.kernelParams[1]) == 2);
  EXPECT(copy.dstPtr.ptr == result && copy.extent.width == 4 && copy.kind == cudaMemcpyDeviceToHost);
  EXPECT_CODE(cudaGraphKernelNodeGetParams(nodes[0], &kernel), cudaErrorInvalidValue);

#if CUDART_VERSION >= 13000
  OK(cudaGraphAddDependencies(graph, &nodes[4], &nodes[0], nullptr, 1));
#else
  OK(cudaGraphAddDependencies(graph, &nodes[4], &nodes[0], 1));
#endif
  EXPECT_CODE(cudaGraphInstantiate(&exec, graph), cudaErrorInvalidValue);
}

CASE(capture_follows_forks_and_joins) {
  int* values = zeros(2);
  cudaGraph_t graph = capture([&](cudaStream_t stream) {
    cudaStream_t side = new_stream();
    cudaEvent_t event = new_event();
    add<<<1, 2, 0, stream>>>(values, 1);
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(side, event));
    append<<<1, 1, 0, stream>>>(values, 2);
    append<<<1, 1, 0, side>>>(values + 1, 3);
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(stream, event));
    add<<<1, 2, 0, stream>>>(values, 100);
    cudaStreamCaptureStatus status;
    OK(cudaStreamGetCaptureInfo(side, &status));
    EXPECT_EQ(status, cudaStreamCaptureStatusActive);
  });
  size_t count = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &count));
  EXPECT_EQ(count, 4);
  EXPECT_EQ(download(values), 0);

  cudaGraph_t parent = nullptr;
  cudaGraphNode_t node = nullptr;
  OK(cudaGraphCreate(&parent, 0));
  OK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, graph));
  OK(cudaGraphDestroy(graph));
  run(instantiate(parent));
  EXPECT(download(values, 2) == std::vector<int>{112, 113});
}

CASE(capture_refuses_what_it_cannot_record) {
  int* value = zeros();
  cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  const auto spoil = [&](auto mistake, cudaError_t error) {
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_CODE(mistake(), error);
    EXPECT_CODE(cudaMemsetAsync(value, 0, 4, stream), cudaErrorStreamCaptureInvalidated);
    EXPECT_CODE(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  };
  spoil([&] { return cudaStreamSynchronize(stream); }, cudaErrorStreamCaptureUnsupported);
  spoil([&] { return cudaMalloc(&graph, 4); }, cudaErrorStreamCaptureUnsupported);
  spoil([&] { return cudaMemsetAsync(value, 0, 4); }, cudaErrorStreamCaptureImplicit);
  EXPECT_CODE(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
  EXPECT_CODE(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);

  cudaStream_t side = new_stream();
  cudaEvent_t event = new_event();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(event, stream));
  OK(cudaStreamWaitEvent(side, event));
  OK(cudaMemsetAsync(value, 0, 4, side));
  EXPECT_CODE(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
}

CASE(an_update_changes_arguments_but_not_shape) {
  int* value = zeros();
  const auto appending = [&](std::vector<int> digits) {
    return capture([&](cudaStream_t stream) {
      for (const int digit : digits) append<<<1, 1, 0, stream>>>(value, digit);
    });
  };
  cudaGraphExec_t exec = instantiate(appending({1, 2}));
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaGraphExecUpdate(exec, appending({3, 4}), &info));
  EXPECT_CODE(cudaGraphExecUpdate(exec, appending({5}), &info), cudaErrorGraphExecUpdateFailure);
  EXPECT_EQ(info.result, cudaGraphExecUpdateErrorTopologyChanged);
  run(exec);
  EXPECT_EQ(download(value), 1234);
}

CASE(a_graph_allocates_and_frees) {
  int* result = zeros();
  cudaGraphExec_t exec = instantiate(capture([&](cudaStream_t stream) {
    int* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaMemcpyAsync(scratch, result, 4, cudaMemcpyDefault, stream));
    append<<<1, 1, 0, stream>>>(scratch, 5);
    OK(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
  }));
  run(exec);
  run(exec);
  EXPECT_EQ(download(result), 55);
}

static cudaGraphNode_t add_after(cudaGraphNode_t after, cudaGraph_t graph, cudaGraphNodeParams& params) {
  cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
  OK(cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, &params));
#else
  OK(cudaGraphAddNode(&node, graph, &after, after != nullptr, &params));
#endif
  return node;
}

CASE(nodes_of_any_type_through_one_call) {
  int* values = upload<int>({4, 0});
  int digit = 6;
  void* arguments[] = {&values, &digit};
  cudaGraph_t graph = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams kernel{cudaGraphNodeTypeKernel};
  kernel.kernel = {reinterpret_cast<void*>(append), 1, 1, 0, arguments, nullptr};
  const cudaGraphNode_t first = add_after(nullptr, graph, kernel);
  cudaGraphNodeParams copy{cudaGraphNodeTypeMemcpy};
  copy.memcpy.copyParams.srcPtr = make_cudaPitchedPtr(values, 4, 4, 1);
  copy.memcpy.copyParams.dstPtr = make_cudaPitchedPtr(values + 1, 4, 4, 1);
  copy.memcpy.copyParams.extent = make_cudaExtent(4, 1, 1);
  copy.memcpy.copyParams.kind = cudaMemcpyDeviceToDevice;
  add_after(first, graph, copy);
  run(instantiate(graph));
  EXPECT_EQ(download(values + 1), 46);
}

static __global__ void set_if_below(cudaGraphConditionalHandle condition, const int* value, int limit) {
  cudaGraphSetConditional(condition, *value < limit);
}

CASE(conditional_nodes_branch_and_loop) {
  int* value = zeros();
  cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t last = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  const auto add_conditional = [&](cudaGraphConditionalNodeType type, unsigned initial, unsigned bodies, auto fill) {
    cudaGraphNodeParams params{cudaGraphNodeTypeConditional};
    params.conditional = {0, type, bodies};
    OK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, initial, cudaGraphCondAssignDefault));
    last = add_after(last, graph, params);
    for (unsigned body = 0; body < bodies; ++body) {
      OK(cudaStreamBeginCaptureToGraph(stream, params.conditional.phGraph_out[body], nullptr, nullptr, 0,
                                       cudaStreamCaptureModeGlobal));
      fill(body, params.conditional.handle);
      cudaGraph_t same = nullptr;
      OK(cudaStreamEndCapture(stream, &same));
    }
  };
  const auto append_case = [&](unsigned body, auto) { append<<<1, 1, 0, stream>>>(value, body + 1); };
  add_conditional(cudaGraphCondTypeWhile, 1, 1, [&](unsigned, cudaGraphConditionalHandle condition) {
    append<<<1, 1, 0, stream>>>(value, 7);
    set_if_below<<<1, 1, 0, stream>>>(condition, value, 10);
  });
  add_conditional(cudaGraphCondTypeIf, 0, 2, append_case);
  add_conditional(cudaGraphCondTypeSwitch, 2, 3, append_case);
  add_conditional(cudaGraphCondTypeSwitch, 3, 3, append_case);
  cudaGraphExec_t exec = instantiate(graph);
  run(exec);
  run(exec);
  EXPECT_EQ(download(value), 7723723);
}

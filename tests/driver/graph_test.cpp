// Graphs and capture.
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "fixture.hpp"

namespace {

class Graphs : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    OK(cuGraphCreate(&graph, 0));
    stream = make_stream();
    out = upload({0});
  }

  void TearDown() override {
    if (instance) OK(cuGraphExecDestroy(instance));
    if (graph) OK(cuGraphDestroy(graph));
    Driver::TearDown();
  }

  CUDA_KERNEL_NODE_PARAMS appending(uint32_t digit) {
    digit_ = digit;
    return {function("append"), 1, 1, 1, 1, 1, 1, 0, arguments_};
  }

  CUgraphNode add_append(CUgraph to, uint32_t digit, const std::vector<CUgraphNode>& after = {}) {
    const CUDA_KERNEL_NODE_PARAMS parameters = appending(digit);
    CUgraphNode node = nullptr;
    OK(cuGraphAddKernelNode(&node, to, after.data(), after.size(), &parameters));
    return node;
  }

  void begin(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) { OK(cuStreamBeginCapture(stream, mode)); }

  CUresult end() {
    if (graph) OK(cuGraphDestroy(graph));
    graph = nullptr;
    return cuStreamEndCapture(stream, &graph);
  }

  uint32_t run() {
    if (!instance) OK(cuGraphInstantiate(&instance, graph, 0));
    OK(cuMemsetD32(out, 0, 1));
    OK(cuGraphLaunch(instance, stream));
    return word_at(out);
  }

  CUgraph graph = nullptr;
  CUgraphExec instance = nullptr;
  CUstream stream = nullptr;
  CUdeviceptr out = 0;

 private:
  uint32_t digit_ = 0;
  void* arguments_[2] = {&out, &digit_};
};

TEST_F(Graphs, HaveBranchesThatCanWaitForEachOther) {
  const auto add = [&](const char* kernel, uint32_t value, const std::vector<CUgraphNode>& after) {
    CUDA_KERNEL_NODE_PARAMS parameters = appending(value);
    parameters.func = function(kernel);
    CUgraphNode node = nullptr;
    OK(cuGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
  };
  // Each branch waits for the other, so no order of whole branches gets through.
  const CUgraphNode start = add("append", 1, {});
  const CUgraphNode left = add("append", 3, {add("wait_for", 12, {start})});
  const CUgraphNode right = add("append", 4, {add("wait_for", 123, {add("append", 2, {start})})});
  add("append", 5, {left, right});
  EXPECT_EQ(run(), 12345u);
  EXPECT_EQ(run(), 12345u);
}

TEST_F(Graphs, MayBeWiderThanTheirStreamsAreMany) {
  CUDA_KERNEL_NODE_PARAMS parameters = appending(1);
  parameters.func = function("add");
  std::vector<CUgraphNode> nodes(100);
  for (CUgraphNode& node : nodes) OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  add_append(graph, 7, nodes);
  EXPECT_EQ(run(), 1007u);
}

TEST_F(Graphs, RunInTheOrderOfTheirEdges) {
  const CUgraphNode last = add_append(graph, 3), first = add_append(graph, 1);
  CUgraph child = nullptr;
  OK(cuGraphCreate(&child, 0));
  add_append(child, 2);
  CUgraphNode middle = nullptr;
  OK(cuGraphAddChildGraphNode(&middle, graph, &first, 1, child));
  OK(cuGraphDestroy(child));
  OK(cuGraphAddDependencies(graph, &middle, &last, nullptr, 1));
  FAILS(INVALID_VALUE, cuGraphAddDependencies(graph, &middle, &last, nullptr, 1));
  size_t count = 0;
  OK(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
  EXPECT_EQ(count, 2u);
  EXPECT_EQ(run(), 123u);

  OK(cuGraphNodeSetEnabled(instance, first, 0));
  const CUDA_KERNEL_NODE_PARAMS nine = appending(9);
  OK(cuGraphExecKernelNodeSetParams(instance, last, &nine));
  EXPECT_EQ(run(), 29u);

  OK(cuGraphAddDependencies(graph, &last, &first, nullptr, 1));
  CUgraphExec cyclic = nullptr;
  FAILS(INVALID_VALUE, cuGraphInstantiate(&cyclic, graph, 0));
}

TEST_F(Graphs, UpdateAnInstanceFromAClone) {
  const CUgraphNode second = add_append(graph, 2, {add_append(graph, 1)});
  EXPECT_EQ(run(), 12u);
  CUgraph clone = nullptr;
  CUgraphNode copy = nullptr;
  OK(cuGraphClone(&clone, graph));
  OK(cuGraphNodeFindInClone(&copy, second, clone));
  CUDA_KERNEL_NODE_PARAMS parameters{};
  OK(cuGraphKernelNodeGetParams(copy, &parameters));
  EXPECT_EQ(*static_cast<uint32_t*>(parameters.kernelParams[1]), 2u);
  parameters = appending(7);
  OK(cuGraphKernelNodeSetParams(copy, &parameters));
  CUgraphExecUpdateResultInfo outcome{};
  OK(cuGraphExecUpdate(instance, clone, &outcome));
  EXPECT_EQ(run(), 17u);
  OK(cuGraphDestroyNode(copy));
  FAILS(GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(instance, clone, &outcome));
  EXPECT_EQ(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  OK(cuGraphDestroy(clone));
  EXPECT_EQ(run(), 17u);
}

TEST_F(Graphs, AreCapturedAcrossStreams) {
  const CUstream side = make_stream();
  const CUevent fork = make_event(), join = make_event();
  begin();
  OK(append(out, 1, stream));
  OK(cuEventRecord(fork, stream));
  OK(cuStreamWaitEvent(side, fork, 0));
  CUdeviceptr scratch = 0;
  OK(cuMemAllocAsync(&scratch, 4, side));
  OK(cuMemcpyDtoDAsync(scratch, out, 4, side));
  OK(append(scratch, 2, side));
  OK(cuMemcpyDtoDAsync(out, scratch, 4, side));
  OK(cuMemFreeAsync(scratch, side));
  OK(cuEventRecord(join, side));
  OK(cuStreamWaitEvent(stream, join, 0));
  OK(append(out, 3, stream));
  OK(end());
  EXPECT_EQ(word_at(out), 0u);
  EXPECT_EQ(run(), 123u);
  EXPECT_EQ(run(), 123u);
  FAILS(INVALID_VALUE, cuEventQuery(fork));
  CUgraph clone = nullptr;
  FAILS(NOT_SUPPORTED, cuGraphClone(&clone, graph));
}

TEST_F(Graphs, AreInvalidatedByWhatCannotBeCaptured) {
  const CUstream side = make_stream();
  const CUevent event = make_event(), earlier = make_event();
  OK(cuEventRecord(earlier, side));
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL));
  FAILS(ILLEGAL_STATE, end());

  begin();
  FAILS(ILLEGAL_STATE, cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(append(out, 1, stream));
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
  FAILS(STREAM_CAPTURE_INVALIDATED, append(out, 1, stream));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());

  CUdeviceptr address = 0;
  begin();
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(&address, 4));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  begin(CU_STREAM_CAPTURE_MODE_RELAXED);
  OK(cuMemAlloc(&address, 4));
  OK(end());
  OK(cuMemFree(address));

  begin();
  FAILS(STREAM_CAPTURE_IMPLICIT, append(out, 1));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  begin();
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  begin();
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(side));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  begin();
  FAILS(STREAM_CAPTURE_ISOLATION, cuStreamWaitEvent(stream, earlier, 0));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  begin();
  OK(cuEventRecord(event, stream));
  FAILS(CAPTURED_EVENT, cuEventQuery(event));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());

  begin();
  OK(cuEventRecord(event, stream));
  OK(cuStreamWaitEvent(side, event, 0));
  OK(append(out, 1, side));
  FAILS(STREAM_CAPTURE_UNJOINED, end());
  EXPECT_EQ(word_at(out), 0u);
}

TEST_F(Graphs, KeepAnAllocationUntilItIsFreed) {
  CUDA_MEM_ALLOC_NODE_PARAMS allocation{
      .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
      .bytesize = 4};
  CUgraphNode allocated = nullptr, set = nullptr;
  OK(cuGraphAddMemAllocNode(&allocated, graph, nullptr, 0, &allocation));
  const CUDA_MEMSET_NODE_PARAMS fill{allocation.dptr, 0, 8, 4, 1, 1};
  OK(cuGraphAddMemsetNode(&set, graph, &allocated, 1, &fill, context));
  run();
  EXPECT_EQ(word_at(allocation.dptr), 8u);
  FAILS(INVALID_VALUE, cuGraphLaunch(instance, stream));
  OK(cuMemFreeAsync(allocation.dptr, stream));
  run();
  OK(cuMemFree(allocation.dptr));
}

TEST_F(Graphs, KeepUserObjectsAlive) {
  static std::atomic<bool> is_destroyed;
  is_destroyed = false;
  CUuserObject object = nullptr;
  OK(cuUserObjectCreate(
      &object, &is_destroyed, [](void*) { is_destroyed = true; }, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  add_append(graph, 1);
  EXPECT_EQ(run(), 1u);
  OK(cuGraphDestroy(std::exchange(graph, nullptr)));
  EXPECT_FALSE(is_destroyed);
  OK(cuGraphExecDestroy(std::exchange(instance, nullptr)));
  OK(cuCtxSynchronize());
  for (int i = 0; i < 5000 && !is_destroyed; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(is_destroyed);
}

TEST_F(Graphs, FreeAnAllocationOnlyOnce) {
  CUdeviceptr scratch = 0;
  begin();
  OK(cuMemAllocAsync(&scratch, 4, stream));
  OK(cuMemFreeAsync(scratch, stream));
  OK(end());
  CUgraphNode node = nullptr;
  FAILS(INVALID_VALUE, cuGraphAddMemFreeNode(&node, graph, nullptr, 0, scratch));
}

TEST_F(Graphs, TakeACaptureIntoAChild) {
  CUgraph empty = nullptr, child = nullptr;
  CUgraphNode node = nullptr;
  OK(cuGraphCreate(&empty, 0));
  OK(cuGraphAddChildGraphNode(&node, graph, nullptr, 0, empty));
  OK(cuGraphDestroy(empty));
  OK(cuGraphChildGraphNodeGetGraph(node, &child));
  OK(cuStreamBeginCaptureToGraph(stream, child, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(append(out, 7, stream));
  OK(cuStreamEndCapture(stream, &child));
  EXPECT_EQ(run(), 7u);
}

// NVIDIA's driver may crash on these.
TEST_F(Graphs, KeepTheGraphsInsideThem) {
  if (!is_softwarp()) GTEST_SKIP();
  CUgraphNodeParams branch{CU_GRAPH_NODE_TYPE_CONDITIONAL}, moved{CU_GRAPH_NODE_TYPE_GRAPH};
  branch.conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 1, .ctx = context};
  OK(cuGraphConditionalHandleCreate(&branch.conditional.handle, graph, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
  CUgraphNode node = nullptr, missing = nullptr;
  FAILS(INVALID_VALUE, cuGraphAddNode(&node, graph, &missing, nullptr, 1, &branch));
  ASSERT_EQ(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &branch), CUDA_SUCCESS);
  const CUgraph body = branch.conditional.phGraph_out[0];
  FAILS(INVALID_VALUE, cuGraphDestroy(body));
  moved.graph = {graph, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
  FAILS(INVALID_VALUE, cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &moved));
  FAILS(INVALID_VALUE, cuGraphAddNode(&node, body, nullptr, nullptr, 0, &moved));
  add_append(body, 5);
  EXPECT_EQ(run(), 5u);
}

TEST_F(Graphs, ShowNoCapturedEdgeWithoutItsData) {
  CUgraphNode node = add_append(graph, 1);
  const CUgraphEdgeData edge{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  OK(cuStreamBeginCaptureToGraph(stream, graph, &node, &edge, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* data = nullptr;
  size_t count = 0;
  FAILS(LOSSY_QUERY, cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, nullptr, &count));
  FAILS(INVALID_VALUE, cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, nullptr, &data, &count));
  OK(cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &data, &count));
  OK(cuStreamEndCapture(stream, &graph));
}

TEST_F(Graphs, LetNoContextWaitForACapturedEvent) {
  const CUevent event = make_event();
  CUcontext other = nullptr;
  OK(cuCtxCreate(&other, nullptr, 0, 0));
  OK(cuCtxPopCurrent(&other));
  begin();
  OK(cuEventRecord(event, stream));
  FAILS(CAPTURED_EVENT, cuCtxWaitEvent(other, event));
  FAILS(STREAM_CAPTURE_INVALIDATED, end());
  OK(cuCtxDestroy(other));
}

}  // namespace

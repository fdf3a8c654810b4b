// Streams, events, graphs and capture.
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "fixture.hpp"

extern "C" CUresult cuStreamQuery_ptsz(CUstream stream);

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

TEST_F(Driver, OrdersBlockingStreamsWithTheLegacyStream) {
  const CUstream blocking = make_stream(), independent = make_stream(CU_STREAM_NON_BLOCKING);
  const CUdeviceptr out = upload({0});
  OK(append(out, 0, CU_STREAM_PER_THREAD));  // a GPU may wait for other work at a stream's first use
  OK(append(out, 0, independent));
  OK(cuCtxSynchronize());
  hold(blocking);
  OK(append(out, 2, blocking));
  OK(append(out, 3));
  OK(append(out, 4, CU_STREAM_PER_THREAD));
  OK(append(out, 1, independent));
  OK(cuStreamSynchronize(independent));
  FAILS(NOT_READY, cuStreamQuery(nullptr));
  FAILS(NOT_READY, cuStreamQuery_ptsz(nullptr));
  release();
  EXPECT_EQ(word_at(out), 1234u);

  hold(blocking);
  FAILS(NOT_READY, cuStreamQuery(nullptr));
  OK(cuStreamQuery_ptsz(nullptr));
}

TEST_F(Driver, OrdersStreamsWithEvents) {
  const CUstream first = make_stream(CU_STREAM_NON_BLOCKING), second = make_stream(CU_STREAM_NON_BLOCKING);
  const CUevent start = make_event(), done = make_event(), untimed = make_event(CU_EVENT_DISABLE_TIMING);
  const CUdeviceptr out = upload({0});
  float milliseconds = -1;
  OK(cuEventQuery(done));
  FAILS(INVALID_HANDLE, cuEventElapsedTime(&milliseconds, start, done));
  OK(cuEventRecord(start, first));
  OK(cuEventSynchronize(start));
  hold(first);
  OK(append(out, 1, first));
  OK(cuEventRecord(done, first));
  OK(cuStreamWaitEvent(second, done, 0));
  OK(append(out, 2, second));
  OK(cuEventRecord(untimed, second));
  FAILS(NOT_READY, cuEventQuery(untimed));
  FAILS(NOT_READY, cuEventElapsedTime(&milliseconds, start, done));
  release();
  OK(cuEventSynchronize(untimed));
  EXPECT_EQ(word_at(out), 12u);
  OK(cuEventElapsedTime(&milliseconds, start, done));
  EXPECT_GT(milliseconds, 0);
  FAILS(INVALID_HANDLE, cuEventElapsedTime(&milliseconds, start, untimed));
}

TEST_F(Driver, LetsAKernelWaitForOneInAnotherStream) {
  const CUdeviceptr flag = upload({0});
  const CUfunction wait_for = function("wait_for"), add = function("add");
  const CUstream waiter = make_stream(), setter = make_stream();
  OK(launch(wait_for, flag, 5, waiter));
  OK(launch(add, flag, 5, setter));
  EXPECT_EQ(word_at(flag), 5u);
}

TEST_F(Driver, TakesPageableMemoryAtTheCall) {
  const CUdeviceptr out = upload({0});
  const CUstream stream = make_stream();
  uint32_t word = 4;
  hold(stream);
  OK(cuMemcpyHtoDAsync(out, &word, 4, stream));
  word = 0;
  OK(append(out, 2, stream));
  release();
  OK(cuMemcpyDtoHAsync(&word, out, 4, stream));
  EXPECT_EQ(word, 42u);
}

TEST_F(Driver, CallsTheHostInStreamOrder) {
  CUstream stream = nullptr;
  OK(cuStreamCreate(&stream, 0));
  static std::vector<CUresult> seen;
  seen.clear();
  hold(stream);
  OK(cuLaunchHostFunc(
      stream,
      [](void*) {
        CUdeviceptr address = 0;
        seen.push_back(cuMemAlloc(&address, 4));
      },
      nullptr));
  OK(cuStreamAddCallback(stream, [](CUstream, CUresult status, void*) { seen.push_back(status); }, nullptr, 0));
  OK(cuStreamDestroy(stream));
  EXPECT_TRUE(seen.empty());
  release();
  OK(cuCtxSynchronize());
  EXPECT_EQ(seen, (std::vector{CUDA_ERROR_NOT_PERMITTED, CUDA_SUCCESS}));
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

}  // namespace

// Streams and events.
#include "fixture.hpp"

extern "C" CUresult cuStreamQuery_ptsz(CUstream stream);

namespace {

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

}  // namespace

// Streams, events and callbacks.
#include <thread>

#include "../kernels.cuh"

static __global__ void wait_for(volatile int* flag) {
  while (*flag == 0) {
  }
}

CASE(a_launch_returns_before_the_kernel_ends) {
  int* flag = nullptr;
  OK(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  cudaStream_t stream = new_stream();
  cudaEvent_t start = new_event();
  cudaEvent_t end = new_event();
  float milliseconds = 0;
  OK(cudaEventQuery(end));
  EXPECT_CODE(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorInvalidResourceHandle);
  cudaGetLastError();

  OK(cudaEventRecord(start, stream));
  wait_for<<<1, 1, 0, stream>>>(flag);
  OK(cudaEventRecord(end, stream));
  EXPECT_CODE(cudaStreamQuery(stream), cudaErrorNotReady);
  EXPECT_CODE(cudaEventQuery(end), cudaErrorNotReady);
  OK(cudaGetLastError());
  EXPECT_CODE(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(cudaEventSynchronize(end));
  OK(cudaStreamQuery(stream));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds > 0);
}

CASE(the_default_stream_orders_blocking_streams_only) {
  int* order = zeros();
  cudaStream_t blocking = new_stream();
  cudaStream_t later = new_stream();
  cudaStream_t independent = new_stream(cudaStreamNonBlocking);
  Gate gate(blocking);
  append<<<1, 1, 0, blocking>>>(order, 2);
  append<<<1, 1>>>(order, 3);
  append<<<1, 1, 0, later>>>(order, 4);
  append<<<1, 1, 0, independent>>>(order, 1);
  OK(cudaStreamSynchronize(independent));
  EXPECT_CODE(cudaStreamQuery(later), cudaErrorNotReady);
  gate.open();
  EXPECT_EQ(download(order), 1234);
}

CASE(events_order_streams) {
  int* order = zeros();
  cudaStream_t first = new_stream(cudaStreamNonBlocking);
  cudaStream_t second = new_stream(cudaStreamNonBlocking);
  cudaEvent_t done = new_event(cudaEventDisableTiming);
  Gate gate(first);
  append<<<1, 1, 0, first>>>(order, 1);
  OK(cudaEventRecord(done, first));
  OK(cudaStreamWaitEvent(second, done));
  append<<<1, 1, 0, second>>>(order, 2);
  OK(cudaEventDestroy(done));
  OK(cudaStreamDestroy(first));
  gate.open();
  OK(cudaStreamSynchronize(second));
  EXPECT_EQ(download(order), 12);
}

CASE(callbacks_run_in_order) {
  int* order = nullptr;
  OK(cudaMallocHost(&order, sizeof(int)));
  *order = 0;
  cudaStream_t stream = new_stream();
  const auto callback = [](cudaStream_t, cudaError_t status, void* number) {
    OK(status);
    *static_cast<int*>(number) = *static_cast<int*>(number) * 10 + 2;
  };
  append<<<1, 1, 0, stream>>>(order, 1);
  OK(cudaStreamAddCallback(stream, callback, order, 0));
  append<<<1, 1, 0, stream>>>(order, 3);
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(*order, 123);
}

CASE(streams_remember_their_settings) {
  int least = 0;
  int greatest = 0;
  int priority = 1;
  unsigned flags = 0;
  cudaStream_t stream = nullptr;
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  EXPECT(greatest < least);
  OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
  OK(cudaStreamGetPriority(stream, &priority));
  OK(cudaStreamGetFlags(stream, &flags));
  EXPECT_EQ(priority, greatest);
  EXPECT_EQ(flags, cudaStreamNonBlocking);
  cudaEvent_t event = nullptr;
  EXPECT_CODE(cudaStreamCreateWithFlags(&stream, 8), cudaErrorInvalidValue);
  EXPECT_CODE(cudaEventCreateWithFlags(&event, 64), cudaErrorInvalidValue);
  EXPECT_CODE(cudaStreamDestroy(nullptr), cudaErrorInvalidResourceHandle);
  EXPECT_CODE(cudaEventRecord(nullptr), cudaErrorInvalidResourceHandle);
}

CASE(many_threads_launch_at_once) {
  constexpr int kThreads = 8;
  constexpr int kStreams = 2;
  constexpr int kLaunches = 250;
  int* counts = zeros(kThreads * kStreams);
  std::vector<std::thread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([own = counts + t * kStreams] {
      const cudaStream_t streams[kStreams] = {new_stream(), new_stream(cudaStreamNonBlocking)};
      for (int i = 0; i < kLaunches * kStreams; ++i) add<<<1, 1, 0, streams[i % kStreams]>>>(own + i % kStreams, 1);
      OK(cudaGetLastError());
    });
  }
  for (std::thread& thread : threads) thread.join();
  OK(cudaDeviceSynchronize());
  EXPECT(download(counts, kThreads * kStreams) == std::vector<int>(kThreads * kStreams, kLaunches));
}

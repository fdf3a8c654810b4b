// Compiled for a default stream per thread, so that the calls here go to the _ptsz and _ptds names.
#include <thread>

#include "kernels.cuh"

CASE(each_thread_has_its_own_default_stream) {
  int* order = zeros();
  OK(cudaDeviceSynchronize());
  Gate gate(nullptr);
  append<<<1, 1, 0, cudaStreamPerThread>>>(order, 3);
  std::thread([&] {
    OK(cudaMemset(order, 1, 1));
    int digit = 2;
    void* arguments[] = {&order, &digit};
    OK(cudaLaunchKernel(reinterpret_cast<void*>(append), 1, 1, arguments, 0, nullptr));
    EXPECT_EQ(download(order), 12);
  }).join();
  EXPECT_CODE(cudaStreamQuery(nullptr), cudaErrorNotReady);
  gate.open();
  EXPECT_EQ(download(order), 123);
}

CASE(sets_and_copies_within_the_device_do_not_wait) {
  int* values = zeros(2);
  OK(cudaDeviceSynchronize());
  Gate gate(nullptr);
  OK(cudaMemset(values, 1, 1));
  OK(cudaMemcpy(values + 1, values, sizeof(int), cudaMemcpyDeviceToDevice));
  gate.open();
  EXPECT_EQ(download(values + 1), 1);
}

CASE(a_threads_default_stream_can_be_captured) {
  int* value = zeros();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  OK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  append<<<1, 1>>>(value, 7);
  OK(cudaStreamEndCapture(nullptr, &graph));
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaGraphLaunch(exec, nullptr));
  EXPECT_EQ(download(value), 77);
}

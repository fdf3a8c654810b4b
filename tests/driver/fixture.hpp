#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

// One call for each check, since there are hundreds and GoogleTest's macros are slow to compile.
void check_result(CUresult actual, CUresult expected, const char* call, const char* file, int line);
#define OK(call) check_result(call, CUDA_SUCCESS, #call, __FILE__, __LINE__)
#define FAILS(error, call) check_result(call, CUDA_ERROR_##error, #call, __FILE__, __LINE__)

using Words = std::vector<uint32_t>;

extern const char kKernels[];

// A current primary context with kKernels loaded. What the helpers make is destroyed after the test.
class Driver : public testing::Test {
 public:
  void SetUp() override;
  void TearDown() override;

  static bool is_softwarp();
  CUfunction function(const char* name);
  CUdeviceptr upload(const Words& words);
  static Words download(CUdeviceptr address, size_t count);
  static uint32_t word_at(CUdeviceptr address) { return download(address, 1)[0]; }
  CUstream make_stream(unsigned flags = CU_STREAM_DEFAULT);
  CUevent make_event(unsigned flags = CU_EVENT_DEFAULT);

  // One thread of a kernel that takes an address and a word.
  static CUresult launch(CUfunction kernel, CUdeviceptr address, uint32_t value, CUstream stream = nullptr);
  // *address = 10 * *address + digit, which shows in what order launches ran.
  CUresult append(CUdeviceptr address, uint32_t digit, CUstream stream = nullptr) {
    return launch(append_, address, digit, stream);
  }
  // Holds a stream up until release().
  void hold(CUstream stream);
  void release();

  CUcontext context = nullptr;
  CUmodule module = nullptr;

 private:
  CUfunction append_ = nullptr;
  uint32_t* gate_ = nullptr;
  std::vector<CUdeviceptr> buffers_;
  std::vector<CUstream> streams_;
  std::vector<CUevent> events_;
};

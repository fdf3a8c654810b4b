// Runs snippets of PTX over rows of operands, through the driver API.
#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace softwarp::testing {

// A snippet reads %a, %b, %c and the 64 bits of %wide, and writes %d.
struct Row {
  float a = 0;
  float b = 0;
  float c = 0;
  alignas(8) uint64_t wide = 0;
};

constexpr unsigned kBlock = 64;

inline void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(fmt::format("CUDA error {}", int(result)));
}

class Snippets {
 public:
  explicit Snippets(const std::vector<std::string>& snippets, const std::string& name = "snippets")
      : count_(snippets.size()) {
    std::string ptx = fmt::format(R"(.version 8.0 .target sm_80 .address_size 64
      .visible .entry {}(.param .u64 rows, .param .u64 results) {{
        .reg .f32 %a, %b, %c, %d; .reg .b32 %i; .reg .b64 %wide, %row, %out; .reg .pred %p;
        .reg .b32 %block, %thread; mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %i, %block, {}, %thread;
        ld.param.u64 %row, [rows]; mad.wide.u32 %row, %i, {}, %row;
        ld.param.u64 %out, [results]; mad.wide.u32 %out, %i, {}, %out;
        ld.global.v2.f32 {{%a, %b}}, [%row]; ld.global.f32 %c, [%row+8]; ld.global.b64 %wide, [%row+16];
      )",
                                  name, kBlock, sizeof(Row), 4 * count_);
    for (size_t i = 0; i < count_; ++i) ptx += fmt::format("{}; st.global.f32 [%out+{}], %d;\n", snippets[i], 4 * i);
    ptx += "ret; }";

    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, ptx.c_str()));
    check(cuModuleGetFunction(&kernel_, module, name.c_str()));
  }

  // Each row's results in turn.
  std::vector<float> run(std::vector<Row> rows) const {
    std::vector<float> results(rows.size() * count_);
    rows.resize((rows.size() + kBlock - 1) / kBlock * kBlock);
    CUdeviceptr in = 0;
    CUdeviceptr out = 0;
    check(cuMemAlloc(&in, rows.size() * sizeof(Row)));
    check(cuMemAlloc(&out, rows.size() * count_ * sizeof(float)));
    check(cuMemcpyHtoD(in, rows.data(), rows.size() * sizeof(Row)));
    void* arguments[] = {&in, &out};
    check(cuLaunchKernel(kernel_, rows.size() / kBlock, 1, 1, kBlock, 1, 1, 0, nullptr, arguments, nullptr));
    check(cuMemcpyDtoH(results.data(), out, results.size() * sizeof(float)));
    check(cuMemFree(in));
    check(cuMemFree(out));
    return results;
  }

 private:
  size_t count_;
  CUfunction kernel_ = nullptr;
};

}  // namespace softwarp::testing

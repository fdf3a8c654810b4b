// Devices, contexts, modules and launches.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "fixture.hpp"

namespace {

const std::string kHeader = ".version 7.0\n.target sm_70\n.address_size 64\n";

void* find(const char* name, int version, cuuint64_t flags = 0, CUdriverProcAddressQueryResult* status = nullptr) {
  void* address = nullptr;
  OK(cuGetProcAddress(name, &address, version, flags, status));
  return address;
}

TEST_F(Driver, DescribesItsDevice) {
  int value = 0;
  OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
  EXPECT_EQ(value, 32);
  FAILS(INVALID_VALUE, cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(0), 0));
  FAILS(INVALID_DEVICE, cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 99));
  FAILS(INVALID_DEVICE, cuDeviceGet(&value, -1));
  FAILS(INVALID_VALUE, cuDeviceGetCount(nullptr));
  FAILS(INVALID_VALUE, cuInit(1));
  char bus[32];
  OK(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cuDeviceGetByPCIBusId(&value, bus));
  EXPECT_EQ(value, 0);
  const char* text = nullptr;
  OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT_STREQ(text, "out of memory");
  FAILS(INVALID_VALUE, cuGetErrorName(static_cast<CUresult>(998), &text));
}

TEST_F(Driver, FindsEntryPointsByVersion) {
  const auto named = [](const char* symbol) { return dlsym(RTLD_DEFAULT, symbol); };
  if (is_softwarp()) {  // NVIDIA's driver gives addresses that it does not export
    EXPECT_EQ(find("cuCtxCreate", 11000), named("cuCtxCreate_v2"));
    EXPECT_EQ(find("cuCtxCreate", 12050), named("cuCtxCreate_v4"));
    EXPECT_EQ(find("cuMemcpyHtoD", 13000), named("cuMemcpyHtoD_v2"));
    EXPECT_EQ(find("cuMemcpyHtoD", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
              named("cuMemcpyHtoD_v2_ptds"));
    EXPECT_EQ(find("cuStreamGetCaptureInfo", 12000), named("cuStreamGetCaptureInfo_v2"));
    EXPECT_EQ(find("cuInit", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM), named("cuInit"));
  }
  CUdriverProcAddressQueryResult status{};
  EXPECT_EQ(find("cuNoSuchCall", 13000, 0, &status), nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  EXPECT_EQ(find("cuLibraryLoadData", 11000, 0, &status), nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

TEST_F(Driver, KeepsAStackOfContexts) {
  CUcontext second = nullptr, current = nullptr;
  OK(cuCtxCreate(&second, nullptr, 0, 0));
  CUdeviceptr address = 0;
  OK(cuMemAlloc(&address, 16));
  CUstream stream = nullptr;
  OK(cuStreamCreate(&stream, 0));
  FAILS(INVALID_HANDLE, append(address, 1, stream));
  OK(cuCtxPopCurrent(&current));
  EXPECT_EQ(current, second);
  OK(cuCtxPushCurrent(second));
  OK(cuCtxDestroy(second));
  OK(cuCtxGetCurrent(&current));
  EXPECT_EQ(current, context);
  FAILS(INVALID_VALUE, cuMemFree(address));
  FAILS(INVALID_CONTEXT, cuCtxDestroy(context));

  OK(cuCtxSetCurrent(nullptr));
  FAILS(INVALID_CONTEXT, cuMemAlloc(&address, 16));
  FAILS(INVALID_CONTEXT, cuCtxSynchronize());
  FAILS(INVALID_CONTEXT, cuCtxPopCurrent(&current));
}

TEST_F(Driver, RefusesBadModules) {
  CUmodule bad = nullptr;
  char log[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  FAILS(INVALID_PTX, cuModuleLoadDataEx(&bad, (kHeader + ".entry k() { frobnicate; }").c_str(), 2, options, values));
  EXPECT_NE(std::strstr(log, "frobnicate"), nullptr) << log;
  FAILS(INVALID_IMAGE, cuModuleLoadData(&bad, "\x01\x02\x03\x04 is not a module of any kind at all"));
  FAILS(INVALID_VALUE, cuModuleLoadData(&bad, nullptr));
  FAILS(FILE_NOT_FOUND, cuModuleLoad(&bad, "no-such-file.ptx"));
  CUfunction kernel = nullptr;
  FAILS(NOT_FOUND, cuModuleGetFunction(&kernel, module, "missing"));
  const char* name = nullptr;
  FAILS(INVALID_VALUE, cuFuncGetName(&name, nullptr));
  CUdeviceptr address = 0;
  FAILS(NOT_FOUND, cuModuleGetGlobal(&address, nullptr, module, "missing"));
}

TEST_F(Driver, GivesModulesTheirVariables) {
  const CUdeviceptr out = upload({0});
  OK(launch(function("read_variables"), out, 0));
  EXPECT_EQ(word_at(out), 7 * 5 + 11u);
  CUdeviceptr address = 0;
  size_t bytes = 0;
  OK(cuModuleGetGlobal(&address, &bytes, module, "factors"));
  EXPECT_EQ(bytes, 8u);
  OK(cuMemsetD32(address, 2, 2));
  FAILS(INVALID_VALUE, cuMemFree(address));
  OK(cuModuleGetGlobal(&address, nullptr, module, "shared_word"));
  *reinterpret_cast<uint32_t*>(address) = 100;
  OK(launch(function("read_variables"), out, 0));
  EXPECT_EQ(word_at(out), 7 * 2 + 100u);
}

TEST_F(Driver, LaunchesALibrarysKernelInAnyContext) {
  CUlibrary library = nullptr;
  OK(cuLibraryLoadData(&library, std::string(kKernels).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CUkernel kernel = nullptr;
  OK(cuLibraryGetKernel(&kernel, library, "read_variables"));
  CUdeviceptr variable = 0;
  OK(cuLibraryGetGlobal(&variable, nullptr, library, "counter"));
  OK(cuMemsetD32(variable, 1, 1));
  OK(cuLibraryGetManaged(&variable, nullptr, library, "shared_word"));
  *reinterpret_cast<uint32_t*>(variable) = 100;
  const auto run = [&] {
    CUdeviceptr out = 0;
    OK(cuMemAlloc(&out, 4));
    OK(launch(reinterpret_cast<CUfunction>(kernel), out, 0));
    const uint32_t result = word_at(out);
    OK(cuMemFree(out));
    return result;
  };
  EXPECT_EQ(run(), 105u);
  CUcontext second = nullptr;
  OK(cuCtxCreate(&second, nullptr, 0, 0));
  EXPECT_EQ(run(), 135u);
  OK(cuCtxDestroy(second));

  OK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, kernel, 0));
  CUfunction loaded = nullptr;
  OK(cuKernelGetFunction(&loaded, kernel));
  int bytes = 0;
  OK(cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, loaded));
  EXPECT_EQ(bytes, 60000);
  CUmodule own = nullptr;
  OK(cuLibraryGetModule(&own, library));
  FAILS(NOT_PERMITTED, cuModuleUnload(own));
  OK(cuLibraryUnload(library));
}

TEST_F(Driver, LinksModulesIntoAnImageThatCanBeStored) {
  std::string callee = kHeader + ".visible .func (.param .b32 r) answer() { st.param.b32 [r], 42; ret; }";
  std::string caller = kHeader + R"(.extern .func (.param .b32 r) answer();
      .visible .entry ask(.param .u64 out, .param .u32 unused) { .reg .b64 a; .reg .b32 x; .param .b32 r;
        call (r), answer, (); ld.param.b32 x, [r]; ld.param.u64 a, [out]; st.global.u32 [a], x; })";
  CUlinkState linker = nullptr;
  OK(cuLinkCreate(0, nullptr, nullptr, &linker));
  OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0, nullptr, nullptr));
  OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, callee.data(), callee.size() + 1, nullptr, 0, nullptr, nullptr));
  void* image = nullptr;
  size_t bytes = 0;
  OK(cuLinkComplete(linker, &image, &bytes));
  const std::vector<char> stored(static_cast<char*>(image), static_cast<char*>(image) + bytes);
  OK(cuLinkDestroy(linker));
  OK(cuModuleUnload(module));
  OK(cuModuleLoadData(&module, stored.data()));
  const CUdeviceptr out = upload({0});
  OK(launch(function("ask"), out, 0));
  EXPECT_EQ(word_at(out), 42u);
}

TEST_F(Driver, RefusesBadLaunchShapes) {
  const CUfunction nothing = function("nothing");
  const auto shaped = [](CUfunction kernel, unsigned grid_y, unsigned block_x, unsigned block_z = 1,
                         unsigned shared = 0) {
    return cuLaunchKernel(kernel, 1, grid_y, 1, block_x, 1, block_z, shared, nullptr, nullptr, nullptr);
  };
  OK(shaped(nothing, 2, 1024));
  FAILS(INVALID_VALUE, shaped(nothing, 0, 1));
  FAILS(INVALID_VALUE, shaped(nothing, 65536, 1));
  FAILS(INVALID_VALUE, shaped(nothing, 1, 1025));
  FAILS(INVALID_VALUE, shaped(nothing, 1, 1, 65));
  FAILS(INVALID_VALUE, shaped(nothing, 1, 64, 32));
  FAILS(INVALID_VALUE, shaped(function("bounded"), 1, 65));
  FAILS(INVALID_VALUE, shaped(function("exact"), 1, 32));
  OK(shaped(function("exact"), 1, 1));
  FAILS(INVALID_VALUE, shaped(function("append"), 1, 1));
  FAILS(INVALID_HANDLE, shaped(nullptr, 1, 1));
  FAILS(INVALID_VALUE, shaped(nothing, 1, 1, 1, 49153));
  FAILS(INVALID_VALUE, cuFuncSetAttribute(nothing, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
  OK(cuFuncSetAttribute(nothing, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
  OK(shaped(nothing, 1, 1, 1, 65536));
}

TEST_F(Driver, LimitsCooperativeLaunchesByOccupancy) {
  const CUfunction nothing = function("nothing");
  int blocks = 0, processors = 0, threads = 0;
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 1024, 0));
  OK(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  OK(cuLaunchCooperativeKernel(nothing, blocks * processors, 1, 1, 1024, 1, 1, 0, nullptr, nullptr));
  FAILS(COOPERATIVE_LAUNCH_TOO_LARGE,
        cuLaunchCooperativeKernel(nothing, blocks * processors + 1, 1, 1, 1024, 1, 1, 0, nullptr, nullptr));
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, 60000));
  EXPECT_EQ(blocks, 0);
  OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, function("bounded"), nullptr, 0, 0));
  EXPECT_EQ(threads, 64);
}

TEST_F(Driver, TakesArgumentsInEveryWay) {
  const CUfunction add = function("add");
  size_t offset = 0, bytes = 0;
  OK(cuFuncGetParamInfo(add, 1, &offset, &bytes));
  EXPECT_EQ(std::pair(offset, bytes), (std::pair<size_t, size_t>(8, 4)));
  FAILS(INVALID_VALUE, cuFuncGetParamInfo(add, 2, &offset, &bytes));

  struct {
    CUdeviceptr address;
    uint32_t amount;
  } packed{upload({0}), 1};
  bytes = 12;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  void* arguments[] = {&packed.address, &packed.amount};
  OK(cuLaunchKernel(add, 2, 1, 1, 3, 1, 1, 0, nullptr, nullptr, extra));
  FAILS(INVALID_VALUE, cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, extra));
  bytes = 16;
  FAILS(LAUNCH_OUT_OF_RESOURCES, cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  packed.amount = 10;
  const CUlaunchConfig config{1, 2, 1, 1, 1, 2};
  OK(cuLaunchKernelEx(&config, add, arguments, nullptr));
  OK(cuFuncSetBlockShape(add, 2, 1, 1));
  OK(cuParamSetv(add, 0, &packed.address, 8));
  OK(cuParamSeti(add, 8, 100));
  OK(cuParamSetSize(add, 12));
  OK(cuLaunchGrid(add, 1, 1));
  EXPECT_EQ(word_at(packed.address), 246u);
}

TEST_F(Driver, FlushesPrintfAtSynchronization) {
  const CUdeviceptr number = upload({42});
  testing::internal::CaptureStdout();
  OK(launch(function("greet"), number, 0));
  OK(cuCtxSynchronize());
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "hi 42\n");
}

TEST_F(Driver, LimitsTheDeviceHeap) {
  const CUdeviceptr got = upload({9, 9});
  for (int i = 0; i < 10; ++i) OK(launch(function("try_malloc"), got, 1 << 20));
  OK(launch(function("try_malloc"), got + 4, 1 << 30));
  EXPECT_EQ(download(got, 2), (Words{1, 0}));
  FAILS(INVALID_VALUE, cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 << 20));
}

TEST_F(Driver, ChecksVariablePrecisionAtEachLaunch) {
  if (!is_softwarp()) GTEST_SKIP();
  const CUdeviceptr out = upload({0});
  setenv("VF_SIGNIFICAND", "eight", 1);
  FAILS(INVALID_VALUE, append(out, 1));
  setenv("VF_SIGNIFICAND", "8", 1);
  OK(append(out, 2));
  EXPECT_EQ(word_at(out), 2u);
  unsetenv("VF_SIGNIFICAND");
}

// NVIDIA's driver may crash on these.
TEST_F(Driver, RefusesStaleAndGarbageHandles) {
  if (!is_softwarp()) GTEST_SKIP();
  CUstream stream = nullptr;
  OK(cuStreamCreate(&stream, 0));
  OK(cuStreamDestroy(stream));
  FAILS(INVALID_HANDLE, cuStreamSynchronize(stream));
  FAILS(INVALID_HANDLE, cuStreamQuery(reinterpret_cast<CUstream>(make_event())));
  FAILS(INVALID_HANDLE, cuEventQuery(reinterpret_cast<CUevent>(0xdead)));
  FAILS(INVALID_CONTEXT, cuCtxSetCurrent(reinterpret_cast<CUcontext>(&stream)));
  FAILS(INVALID_VALUE, cuGraphDestroy(reinterpret_cast<CUgraph>(module)));
  const CUfunction stale = function("append");
  OK(cuModuleUnload(module));
  FAILS(INVALID_HANDLE, cuModuleUnload(module));
  FAILS(INVALID_HANDLE, launch(stale, 0, 0));
  OK(cuModuleLoadData(&module, kKernels));
}

}  // namespace

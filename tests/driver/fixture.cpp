#include "fixture.hpp"

#include <atomic>

const char kKernels[] = R"(
.version 7.0
.target sm_70
.address_size 64

.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
.extern .func (.param .b64 block) malloc(.param .b64 bytes);
.extern .func free(.param .b64 block);

.visible .global .align 4 .u32 counter = 7;
.visible .global .align 8 .u64 counter_address = generic(counter);
.visible .const .align 4 .u32 factors[2] = {3, 5};
.visible .global .attribute(.managed) .align 4 .u32 shared_word = 11;
.global .align 1 .b8 greeting[8] = {104, 105, 32, 37, 117, 10, 0, 0};
.visible .global .texref image;

.visible .entry nothing() { ret; }

.visible .entry bounded() .maxntid 64, 1, 1 { ret; }

.visible .entry exact() .reqntid 64 { ret; }

.visible .entry fail() { trap; }

.visible .entry append(.param .u64 address, .param .u32 digit) {
  .reg .b64 a;
  .reg .b32 d, x;
  ld.param.u64 a, [address];
  ld.param.u32 d, [digit];
  ld.global.u32 x, [a];
  mad.lo.u32 x, x, 10, d;
  st.global.u32 [a], x;
}

.visible .entry add(.param .u64 address, .param .u32 amount) {
  .reg .b64 a;
  .reg .b32 n;
  ld.param.u64 a, [address];
  ld.param.u32 n, [amount];
  red.global.add.u32 [a], n;
}

.visible .entry wait_for(.param .u64 address, .param .u32 value) {
  .reg .b64 a;
  .reg .b32 v, x;
  .reg .pred differs;
  ld.param.u64 a, [address];
  ld.param.u32 v, [value];
again:
  ld.volatile.global.u32 x, [a];
  setp.ne.u32 differs, x, v;
  @differs bra again;
}

.visible .entry read_variables(.param .u64 address, .param .u32 unused) {
  .reg .b64 a, p;
  .reg .b32 x, f, m;
  ld.param.u64 a, [address];
  ld.global.u64 p, [counter_address];
  ld.u32 x, [p];
  ld.const.u32 f, [factors + 4];
  ld.global.u32 m, [shared_word];
  mad.lo.u32 x, x, f, m;
  st.global.u32 [a], x;
}

.visible .entry fetch(.param .u64 address, .param .u32 index) {
  .reg .b64 a;
  .reg .b32 i, r, g, b, w;
  ld.param.u64 a, [address];
  ld.param.u32 i, [index];
  tex.1d.v4.u32.s32 {r, g, b, w}, [image, {i}];
  st.global.u32 [a], r;
}

.visible .entry texture_to_surface(.param .u64 texture, .param .u64 surface) {
  .reg .b64 t, s;
  .reg .b32 x, y, r, g, b, w;
  .reg .f32 u, v;
  ld.param.u64 t, [texture];
  ld.param.u64 s, [surface];
  mov.u32 x, %tid.x;
  mov.u32 y, %tid.y;
  cvt.rn.f32.u32 u, x;
  cvt.rn.f32.u32 v, y;
  tex.2d.v4.u32.f32 {r, g, b, w}, [t, {v, u}];
  shl.b32 x, x, 2;
  sust.b.2d.b32.trap [s, {x, y}], {r};
}

.visible .entry greet(.param .u64 address, .param .u32 unused) {
  .reg .b64 a, f;
  .param .b64 format, arguments;
  .param .b32 count;
  ld.param.u64 a, [address];
  cvta.global.u64 f, greeting;
  st.param.b64 [format], f;
  st.param.b64 [arguments], a;
  call (count), vprintf, (format, arguments);
}

.visible .entry try_malloc(.param .u64 address, .param .u32 size) {
  .reg .b64 a, n, p;
  .reg .b32 got;
  .reg .pred has;
  .param .b64 bytes, block, freed;
  ld.param.u64 a, [address];
  ld.param.u32 n, [size];
  st.param.b64 [bytes], n;
  call (block), malloc, (bytes);
  ld.param.b64 p, [block];
  setp.ne.u64 has, p, 0;
  selp.u32 got, 1, 0, has;
  st.global.u32 [a], got;
  st.param.b64 [freed], p;
  call free, (freed);
}
)";

void check_result(CUresult actual, CUresult expected, const char* call, const char* file, int line) {
  const char* name = nullptr;
  cuGetErrorName(actual, &name);
  if (actual != expected) ADD_FAILURE_AT(file, line) << call << " gave " << name;
}

void Driver::SetUp() {
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  // Never released, since a GPU's context is slow to make.
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  OK(cuCtxSetCurrent(context));
  ASSERT_EQ(cuModuleLoadData(&module, kKernels), CUDA_SUCCESS);
  append_ = function("append");
  OK(cuMemAllocHost(reinterpret_cast<void**>(&gate_), sizeof *gate_));
}

void Driver::TearDown() {
  if (!gate_) return;
  release();
  OK(cuCtxSetCurrent(context));
  OK(cuCtxSynchronize());
  for (const CUdeviceptr buffer : buffers_) OK(cuMemFree(buffer));
  for (const CUstream stream : streams_) OK(cuStreamDestroy(stream));
  for (const CUevent event : events_) OK(cuEventDestroy(event));
  OK(cuMemFreeHost(gate_));
  OK(cuModuleUnload(module));
}

bool Driver::is_softwarp() {
  char name[256] = "";
  OK(cuDeviceGetName(name, sizeof name, 0));
  return std::string(name).starts_with("Softwarp");
}

CUfunction Driver::function(const char* name) {
  CUfunction found = nullptr;
  OK(cuModuleGetFunction(&found, module, name));
  return found;
}

CUdeviceptr Driver::upload(const Words& words) {
  CUdeviceptr& address = buffers_.emplace_back();
  OK(cuMemAlloc(&address, 4 * words.size()));
  OK(cuMemcpyHtoD(address, words.data(), 4 * words.size()));
  OK(cuStreamSynchronize(nullptr));
  return address;
}

Words Driver::download(CUdeviceptr address, size_t count) {
  Words words(count);
  OK(cuMemcpyDtoH(words.data(), address, 4 * count));
  return words;
}

CUstream Driver::make_stream(unsigned flags) {
  OK(cuStreamCreate(&streams_.emplace_back(), flags));
  return streams_.back();
}

CUevent Driver::make_event(unsigned flags) {
  OK(cuEventCreate(&events_.emplace_back(), flags));
  return events_.back();
}

CUresult Driver::launch(CUfunction kernel, CUdeviceptr address, uint32_t value, CUstream stream) {
  void* arguments[] = {&address, &value};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

void Driver::hold(CUstream stream) {
  std::atomic_ref(*gate_).store(0);
  OK(cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(gate_), 1, CU_STREAM_WAIT_VALUE_EQ));
}

void Driver::release() { std::atomic_ref(*gate_).store(1); }

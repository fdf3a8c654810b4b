// The calls that copy and set memory.
#include <algorithm>
#include <optional>

#include "arrays.hpp"
#include "copies.hpp"
#include "refusals.hpp"

using namespace softwarp::runtime;

// cuda.h declares the blocking calls for only one kind of default stream at a time.
extern "C" {
decltype(cuMemcpy) cuMemcpy_ptds;
decltype(cuMemcpyHtoD) cuMemcpyHtoD_v2_ptds;
decltype(cuMemcpyDtoH) cuMemcpyDtoH_v2_ptds;
decltype(cuMemcpyDtoD) cuMemcpyDtoD_v2_ptds;
decltype(cuMemcpy3D) cuMemcpy3D_v2_ptds;
decltype(cuMemcpyPeer) cuMemcpyPeer_ptds;
decltype(cuMemsetD8) cuMemsetD8_v2_ptds;
decltype(cuMemsetD2D8) cuMemsetD2D8_v2_ptds;
}

namespace {

// The stream of an Async call, or kBlocking.
using Order = std::optional<cudaStream_t>;
constexpr Order kBlocking;

template <auto blocking, auto per_thread, auto queued, typename... Args>
void submit(Order order, Args... args) {
  check(order ? call(queued, args..., *order) : call(this_thread.per_thread_stream ? per_thread : blocking, args...));
}

void copy(Order order, const LinearCopy& linear) {
  const auto [to, from, bytes, kind] = linear;
  if (bytes == 0) return;
  switch (kind) {
    case cudaMemcpyHostToDevice:
      return submit<cuMemcpyHtoD, cuMemcpyHtoD_v2_ptds, cuMemcpyHtoDAsync>(order, to, from, bytes);
    case cudaMemcpyDeviceToHost:
      return submit<cuMemcpyDtoH, cuMemcpyDtoH_v2_ptds, cuMemcpyDtoHAsync>(order, to, from, bytes);
    case cudaMemcpyDeviceToDevice:
      return submit<cuMemcpyDtoD, cuMemcpyDtoD_v2_ptds, cuMemcpyDtoDAsync>(order, to, from, bytes);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault: return submit<cuMemcpy, cuMemcpy_ptds, cuMemcpyAsync>(order, to, from, bytes);
  }
  throw cudaErrorInvalidMemcpyDirection;
}

void copy(Order order, const cudaMemcpy3DParms& box) {
  if (box.extent.width == 0 || box.extent.height == 0 || box.extent.depth == 0) return;
  const CUDA_MEMCPY3D translated = to_driver(box);
  submit<cuMemcpy3D, cuMemcpy3D_v2_ptds, cuMemcpy3DAsync>(order, &translated);
}

// One end of a copy in two dimensions, where even an array's x is in bytes.
struct Place {
  const void* pointer = nullptr;
  size_t pitch = 0;
  cudaArray_const_t array = nullptr;
  size_t x = 0;
  size_t y = 0;
};

Place in_array(cudaArray_const_t array, size_t x, size_t y) {
  require(array != nullptr, cudaErrorInvalidResourceHandle);
  return {.array = array, .x = x, .y = y};
}

void copy_rows(Order order, const Place& to, const Place& from, size_t width, size_t height, cudaMemcpyKind kind) {
  if (width == 0 || height == 0) return;
  const auto memory = [&](const Place& place) {
    return cudaPitchedPtr{const_cast<void*>(place.pointer), place.pitch, 0, height};
  };
  cudaMemcpy3DParms box{.srcArray = const_cast<cudaArray_t>(from.array),
                        .srcPos = {0, from.y, 0},
                        .srcPtr = memory(from),
                        .dstArray = const_cast<cudaArray_t>(to.array),
                        .dstPos = {0, to.y, 0},
                        .dstPtr = memory(to),
                        .extent = {0, height, 1},
                        .kind = kind};
  for (const Place& place : {to, from}) {
    if (place.array != nullptr || place.pitch >= width) continue;
    require(height == 1, cudaErrorInvalidPitchValue);
    require(place.pitch == 0);
  }
  CUDA_MEMCPY3D translated = to_driver(box);
  translated.srcXInBytes = from.x;
  translated.dstXInBytes = to.x;
  translated.WidthInBytes = width;
  submit<cuMemcpy3D, cuMemcpy3D_v2_ptds, cuMemcpy3DAsync>(order, &translated);
}

// The old calls take an array for one run of bytes that wraps at the end of each row.
void copy_wrapping(Order order, Place to, Place from, size_t bytes, cudaMemcpyKind kind) {
  const auto row_bytes = [](const Place& place) {
    if (place.array == nullptr) return SIZE_MAX;
    const size_t row = describe(as<CUarray>(place.array)).Width * element_bytes(as<CUarray>(place.array));
    require(place.x < row);
    return row;
  };
  const auto advance = [](Place& place, size_t row, size_t step) {
    if (place.array == nullptr) {
      place.pointer = static_cast<const char*>(place.pointer) + step;
    } else {
      place.y += (place.x + step) / row;
      place.x = (place.x + step) % row;
    }
  };
  const size_t to_row = row_bytes(to);
  const size_t from_row = row_bytes(from);
  while (bytes > 0) {
    const size_t step = std::min({bytes, to_row - to.x, from_row - from.x});
    copy_rows(order, to, from, step, 1, kind);
    advance(to, to_row, step);
    advance(from, from_row, step);
    bytes -= step;
  }
}

void copy_between_peers(Order order, const cudaMemcpy3DPeerParms& box) {
  primary_context(box.srcDevice);
  primary_context(box.dstDevice);
  copy(order, cudaMemcpy3DParms{box.srcArray, box.srcPos, box.srcPtr, box.dstArray, box.dstPos, box.dstPtr, box.extent,
                                cudaMemcpyDeviceToDevice});
}

void copy_between_peers(Order order, void* to, int to_device, const void* from, int from_device, size_t bytes) {
  CUcontext to_context = primary_context(to_device);
  CUcontext from_context = primary_context(from_device);
  if (bytes != 0)
    submit<cuMemcpyPeer, cuMemcpyPeer_ptds, cuMemcpyPeerAsync>(order, to, to_context, from, from_context, bytes);
}

void fill(Order order, void* to, int value, size_t bytes) {
  if (bytes != 0) submit<cuMemsetD8, cuMemsetD8_v2_ptds, cuMemsetD8Async>(order, to, value, bytes);
}

void fill_rows(Order order, void* to, size_t pitch, int value, size_t width, size_t height) {
  if (width != 0 && height != 0)
    submit<cuMemsetD2D8, cuMemsetD2D8_v2_ptds, cuMemsetD2D8Async>(order, to, pitch, value, width, height);
}

void fill_box(Order order, const cudaPitchedPtr& to, int value, cudaExtent extent) {
  const auto [width, height, depth] = extent;
  if (height == to.ysize) return fill_rows(order, to.ptr, to.pitch, value, width, height * depth);
  require(height < to.ysize || depth <= 1);
  for (size_t z = 0; z < depth; ++z) {
    fill_rows(order, static_cast<char*>(to.ptr) + z * to.ysize * to.pitch, to.pitch, value, width, height);
  }
}

}  // namespace

// Defines a blocking call and its Async twin, which takes a stream as well. The body names the parameters.
#define TRANSFER(name, count, async_count, parameters, ...)                                                     \
  static void do_##name(Order order, EXPAND parameters) { __VA_ARGS__; }                                        \
  cudaError_t name(EACH_##count(PARAMETER, name)) {                                                             \
    return note_result("a call of " #name, enter([&] { do_##name(kBlocking, EACH_##count(ARGUMENT, name)); })); \
  }                                                                                                             \
  cudaError_t name##Async(EACH_##count(PARAMETER, name), cudaStream_t stream) {                                 \
    return note_result("a call of " #name, enter([&] { do_##name(stream, EACH_##count(ARGUMENT, name)); }));    \
  }                                                                                                             \
  PER_THREAD(name, count, _ptds)                                                                                \
  PER_THREAD(name##Async, async_count, _ptsz)
#define EXPAND(...) __VA_ARGS__

using Kind = cudaMemcpyKind;

// clang-format off
TRANSFER(cudaMemcpy, 4, 5, (void* to, const void* from, size_t bytes, Kind kind),
         copy(order, LinearCopy{to, from, bytes, kind}))
TRANSFER(cudaMemcpyToSymbol, 5, 6, (const void* symbol, const void* from, size_t bytes, size_t offset, Kind kind),
         copy(order, to_symbol(symbol, from, bytes, offset, kind)))
TRANSFER(cudaMemcpyFromSymbol, 5, 6, (void* to, const void* symbol, size_t bytes, size_t offset, Kind kind),
         copy(order, from_symbol(to, symbol, bytes, offset, kind)))
TRANSFER(cudaMemcpyPeer, 5, 6, (void* to, int to_device, const void* from, int from_device, size_t bytes),
         copy_between_peers(order, to, to_device, from, from_device, bytes))
TRANSFER(cudaMemcpy2D, 7, 8,
         (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, Kind kind),
         copy_rows(order, {to, to_pitch}, {from, from_pitch}, width, height, kind))
TRANSFER(cudaMemcpy2DToArray, 8, 9,
         (cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width, size_t height, Kind kind),
         copy_rows(order, in_array(to, x, y), {from, pitch}, width, height, kind))
TRANSFER(cudaMemcpy2DFromArray, 8, 9,
         (void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height, Kind kind),
         copy_rows(order, {to, pitch}, in_array(from, x, y), width, height, kind))
TRANSFER(cudaMemcpyToArray, 6, 7, (cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, Kind kind),
         copy_wrapping(order, in_array(to, x, y), {from}, bytes, kind))
TRANSFER(cudaMemcpyFromArray, 6, 7, (void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, Kind kind),
         copy_wrapping(order, {to}, in_array(from, x, y), bytes, kind))
TRANSFER(cudaMemcpy3D, 1, 2, (const cudaMemcpy3DParms* box), copy(order, required(box)))
TRANSFER(cudaMemcpy3DPeer, 1, 2, (const cudaMemcpy3DPeerParms* box), copy_between_peers(order, required(box)))
TRANSFER(cudaMemset, 3, 4, (void* to, int value, size_t bytes), fill(order, to, value, bytes))
TRANSFER(cudaMemset2D, 5, 6, (void* to, size_t pitch, int value, size_t width, size_t height),
         fill_rows(order, to, pitch, value, width, height))
TRANSFER(cudaMemset3D, 3, 4, (cudaPitchedPtr to, int value, cudaExtent extent), fill_box(order, to, value, extent))
// clang-format on

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                     size_t from_y, size_t width, size_t height, Kind kind) {
  return enter(
      [&] { copy_rows(kBlocking, in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind); });
}
PER_THREAD(cudaMemcpy2DArrayToArray, 9, _ptds)

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                   size_t from_y, size_t bytes, Kind kind) {
  return enter(
      [&] { copy_wrapping(kBlocking, in_array(to, to_x, to_y), in_array(from, from_x, from_y), bytes, kind); });
}
PER_THREAD(cudaMemcpyArrayToArray, 8, _ptds)

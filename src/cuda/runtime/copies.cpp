#include "copies.hpp"

#include <iterator>

#include "arrays.hpp"
#include "registry.hpp"

namespace softwarp::runtime {
namespace {

struct Direction {
  CUmemorytype source;
  CUmemorytype destination;
};

// Indexed by cudaMemcpyKind.
constexpr Direction kDirections[] = {
    {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},       {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
    {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},     {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
    {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
};

Direction direction_of(cudaMemcpyKind kind) {
  require(static_cast<size_t>(kind) < std::size(kDirections), cudaErrorInvalidMemcpyDirection);
  return kDirections[kind];
}

void require_on_device(CUmemorytype type) { require(type != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection); }

cudaMemcpyKind kind_of(CUmemorytype source, CUmemorytype destination) {
  if (source == CU_MEMORYTYPE_UNIFIED || destination == CU_MEMORYTYPE_UNIFIED) return cudaMemcpyDefault;
  return static_cast<cudaMemcpyKind>(2 * (source != CU_MEMORYTYPE_HOST) + (destination != CU_MEMORYTYPE_HOST));
}

// The runtime counts the x of an array in elements, and that of linear memory in bytes.
size_t x_unit(const void* array) { return array == nullptr ? 1 : element_bytes(as<CUarray>(array)); }

size_t width_unit(const void* source, const void* destination) {
  require(source == nullptr || destination == nullptr || x_unit(source) == x_unit(destination));
  return x_unit(source != nullptr ? source : destination);
}

}  // namespace

LinearCopy to_symbol(const void* symbol, const void* source, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  if (bytes == 0) return {};
  void* destination = symbol_address(symbol, offset, bytes);
  require_on_device(direction_of(kind).destination);
  return {destination, source, bytes, kind};
}

LinearCopy from_symbol(void* destination, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  if (bytes == 0) return {};
  const void* source = symbol_address(symbol, offset, bytes);
  require_on_device(direction_of(kind).source);
  return {destination, source, bytes, kind};
}

CUDA_MEMCPY3D to_driver(const LinearCopy& copy) {
  return to_driver(cudaMemcpy3DParms{.srcPtr = {const_cast<void*>(copy.source)},
                                     .dstPtr = {copy.destination},
                                     .extent = {copy.bytes, 1, 1},
                                     .kind = copy.kind});
}

CUDA_MEMCPY3D to_driver(const cudaMemcpy3DParms& copy) {
  const Direction direction = direction_of(copy.kind);
  const size_t width = copy.extent.width * width_unit(copy.srcArray, copy.dstArray);
  const auto type_of = [&](cudaArray_t array, const cudaPitchedPtr& memory, CUmemorytype stated) {
    require((array == nullptr) != (memory.ptr == nullptr));
    if (array != nullptr) {
      require_on_device(stated);
      return CU_MEMORYTYPE_ARRAY;
    }
    require(memory.pitch >= width || (copy.extent.height <= 1 && copy.extent.depth <= 1), cudaErrorInvalidPitchValue);
    return stated;
  };
  return {
      .srcXInBytes = copy.srcPos.x * x_unit(copy.srcArray),
      .srcY = copy.srcPos.y,
      .srcZ = copy.srcPos.z,
      .srcMemoryType = type_of(copy.srcArray, copy.srcPtr, direction.source),
      .srcHost = copy.srcPtr.ptr,
      .srcDevice = as<CUdeviceptr>(copy.srcPtr.ptr),
      .srcArray = as<CUarray>(copy.srcArray),
      .srcPitch = copy.srcPtr.pitch,
      .srcHeight = copy.srcPtr.ysize,
      .dstXInBytes = copy.dstPos.x * x_unit(copy.dstArray),
      .dstY = copy.dstPos.y,
      .dstZ = copy.dstPos.z,
      .dstMemoryType = type_of(copy.dstArray, copy.dstPtr, direction.destination),
      .dstHost = copy.dstPtr.ptr,
      .dstDevice = as<CUdeviceptr>(copy.dstPtr.ptr),
      .dstArray = as<CUarray>(copy.dstArray),
      .dstPitch = copy.dstPtr.pitch,
      .dstHeight = copy.dstPtr.ysize,
      .WidthInBytes = width,
      .Height = copy.extent.height,
      .Depth = copy.extent.depth,
  };
}

cudaMemcpy3DParms to_runtime(const CUDA_MEMCPY3D& copy) {
  const auto array_of = [](CUmemorytype type, CUarray array) {
    return as<cudaArray_t>(type == CU_MEMORYTYPE_ARRAY ? array : nullptr);
  };
  const auto pointer_of = [](CUmemorytype type, const void* host, CUdeviceptr device) -> void* {
    if (type == CU_MEMORYTYPE_ARRAY) return nullptr;
    return type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : as<void*>(device);
  };
  cudaArray_t source = array_of(copy.srcMemoryType, copy.srcArray);
  cudaArray_t destination = array_of(copy.dstMemoryType, copy.dstArray);
  return {
      .srcArray = source,
      .srcPos = {copy.srcXInBytes / x_unit(source), copy.srcY, copy.srcZ},
      .srcPtr = {pointer_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice), copy.srcPitch, 0, copy.srcHeight},
      .dstArray = destination,
      .dstPos = {copy.dstXInBytes / x_unit(destination), copy.dstY, copy.dstZ},
      .dstPtr = {pointer_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice), copy.dstPitch, 0, copy.dstHeight},
      .extent = {copy.WidthInBytes / width_unit(source, destination), copy.Height, copy.Depth},
      .kind = kind_of(copy.srcMemoryType, copy.dstMemoryType),
  };
}

}  // namespace softwarp::runtime

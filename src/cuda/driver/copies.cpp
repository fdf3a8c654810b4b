// Copies and sets.
#include <optional>
#include <vector>

#include "api.hpp"
#include "device/memory/array.hpp"
#include "device/memory/transfer.hpp"

using namespace softwarp::driver;

namespace {

// The stream of an asynchronous call. A synchronous one has none, and is ordered in the default stream.
using Async = std::optional<CUstream>;

CopyEnd on_host(const void* address) { return {CU_MEMORYTYPE_HOST, address_of(address)}; }
CopyEnd on_device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
CopyEnd anywhere(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
CopyEnd in_array(CUarray array, size_t offset) { return {CU_MEMORYTYPE_ARRAY, 0, array, offset}; }

template <typename Make>
CUresult start(Async async, const Make& make) {
  return call(
      [&] {
        const auto stream = Stream::resolve(async.value_or(nullptr));
        make().start(*stream, async.has_value());
      },
      std::is_same_v<decltype(make()), Fill> ? "cuMemset" : "cuMemcpy");
}

CUresult copy(const CopyEnd& to, const CopyEnd& from, size_t bytes, Async async = {}) {
  return start(async, [&] { return Copy(to, from, {bytes}); });
}

CUresult copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                   Async async = {}) {
  return start(async, [&] {
    const Copy copy(on_device(to), on_device(from), {bytes});
    for (const CUcontext handle : {to_context, from_context}) {
      const auto context = Context::get(handle);
      if (!async) context->synchronize();
    }
    return copy;
  });
}

CUresult copy_2d(const CUDA_MEMCPY2D* area, Async async = {}) {
  return start(async, [&] {
    const CUDA_MEMCPY2D& a = given(area);
    return Copy(CUDA_MEMCPY3D{
        a.srcXInBytes,  a.srcY,   0, 0, a.srcMemoryType, a.srcHost, a.srcDevice, a.srcArray, nullptr, a.srcPitch, 0,
        a.dstXInBytes,  a.dstY,   0, 0, a.dstMemoryType, a.dstHost, a.dstDevice, a.dstArray, nullptr, a.dstPitch, 0,
        a.WidthInBytes, a.Height, 1});
  });
}

template <typename Box>
CUresult copy_3d(const Box* box, Async async = {}) {
  return start(async, [&] { return Copy(given(box)); });
}

template <typename Element>
CUresult fill(CUdeviceptr address, size_t pitch, Element value, size_t width, size_t height, Async async = {}) {
  return start(async, [&] { return Fill({address, pitch, value, sizeof value, width, height}); });
}

// A batch is checked as a whole before any of it starts.
class Batch {
 public:
  Batch(CUstream stream, size_t* failed_index) : stream_(Stream::resolve(stream)), failed_index_(failed_index) {
    store_if_wanted(failed_index, SIZE_MAX);
    require(stream_->kind() != Stream::Kind::Legacy);
    stream_->refuse_if_captured();
  }

  void add(const CopyEnd& to, const CopyEnd& from, const Extent& extent, CUmemcpySrcAccessOrder order) {
    store_if_wanted(failed_index_, copies_.size());
    require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
    copies_.emplace_back(std::make_shared<Copy>(to, from, extent), order);
    store_if_wanted(failed_index_, SIZE_MAX);
  }

  void start() {
    require(!copies_.empty());
    for (const auto& [copy, order] : copies_) {
      order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL ? copy->start_from_passing_source(*stream_)
                                                          : stream_->submit(copy);
    }
  }

 private:
  std::shared_ptr<Stream> stream_;
  size_t* failed_index_;
  std::vector<std::pair<std::shared_ptr<Copy>, CUmemcpySrcAccessOrder>> copies_;
};

// A batch counts in elements, which are bytes unless an array is involved.
size_t element_bytes(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  for (const CUmemcpy3DOperand* operand : {&copy.src, &copy.dst}) {
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY) return Array::get(operand->op.array.array)->format().bytes();
  }
  return 1;
}

CopyEnd end_of(const CUmemcpy3DOperand& operand, const CUextent3D& extent, size_t element) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const auto& [array, offset] = operand.op.array;
    return {CU_MEMORYTYPE_ARRAY, 0, array, offset.x * element, offset.y, offset.z};
  }
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  const auto& [address, row, rows, hint] = operand.op.ptr;
  return {.address = address, .pitch = (row ? row : extent.width) * element, .rows = rows ? rows : extent.height};
}

}  // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) { return copy(anywhere(to), anywhere(from), bytes); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(anywhere(to), anywhere(from), bytes, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(on_device(to), on_host(from), bytes);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(on_device(to), on_host(from), bytes, stream);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) { return copy(on_host(to), on_device(from), bytes); }

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(on_host(to), on_device(from), bytes, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(on_device(to), on_device(from), bytes);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(on_device(to), on_device(from), bytes, stream);
}

CUresult cuMemcpyHtoA_v2(CUarray to, size_t to_offset, const void* from, size_t bytes) {
  return copy(in_array(to, to_offset), on_host(from), bytes);
}

CUresult cuMemcpyHtoAAsync_v2(CUarray to, size_t to_offset, const void* from, size_t bytes, CUstream stream) {
  return copy(in_array(to, to_offset), on_host(from), bytes, stream);
}

CUresult cuMemcpyAtoH_v2(void* to, CUarray from, size_t from_offset, size_t bytes) {
  return copy(on_host(to), in_array(from, from_offset), bytes);
}

CUresult cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t from_offset, size_t bytes, CUstream stream) {
  return copy(on_host(to), in_array(from, from_offset), bytes, stream);
}

CUresult cuMemcpyDtoA_v2(CUarray to, size_t to_offset, CUdeviceptr from, size_t bytes) {
  return copy(in_array(to, to_offset), on_device(from), bytes);
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t from_offset, size_t bytes) {
  return copy(on_device(to), in_array(from, from_offset), bytes);
}

CUresult cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes) {
  return copy(in_array(to, to_offset), in_array(from, from_offset), bytes);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return copy_peer(to, to_context, from, from_context, bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  return copy_peer(to, to_context, from, from_context, bytes, stream);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* area) { return copy_2d(area); }

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* area) { return copy_2d(area); }

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* area, CUstream stream) { return copy_2d(area, stream); }

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* box) { return copy_3d(box); }

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* box, CUstream stream) { return copy_3d(box, stream); }

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* box) { return copy_3d(box); }

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* box, CUstream stream) { return copy_3d(box, stream); }

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) { return fill(to, 0, value, count, 1); }

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height) {
  return fill(to, pitch, value, width, height);
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height,
                           CUstream stream) {
  return fill(to, pitch, value, width, height, stream);
}

CUresult cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) { return fill(to, 0, value, count, 1); }

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height) {
  return fill(to, pitch, value, width, height);
}

CUresult cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height,
                            CUstream stream) {
  return fill(to, pitch, value, width, height, stream);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) { return fill(to, 0, value, count, 1); }

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height) {
  return fill(to, pitch, value, width, height);
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height,
                            CUstream stream) {
  return fill(to, pitch, value, width, height, stream);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attributes, size_t* first_indices, size_t attribute_count,
                            size_t* failed_index, CUstream stream) {
  return call([&] {
    Batch batch(stream, failed_index);
    require(to && from && sizes && attributes);
    const std::vector<size_t> runs = runs_of_batch(count, first_indices, attribute_count);
    for (size_t i = 0; i < count; ++i) {
      batch.add(anywhere(to[i]), anywhere(from[i]), {sizes[i]}, attributes[runs[i]].srcAccessOrder);
    }
    batch.start();
  });
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                               CUmemcpyAttributes* attributes, size_t* first_indices, size_t attribute_count,
                               CUstream stream) {
  return cuMemcpyBatchAsync(to, from, sizes, count, attributes, first_indices, attribute_count, nullptr, stream);
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies, size_t* failed_index,
                              unsigned long long flags, CUstream stream) {
  return call([&] {
    Batch batch(stream, failed_index);
    require(copies && flags == 0);
    for (const CUDA_MEMCPY3D_BATCH_OP& one : std::span(copies, count)) {
      const size_t element = element_bytes(one);
      batch.add(end_of(one.dst, one.extent, element), end_of(one.src, one.extent, element),
                {one.extent.width * element, one.extent.height, one.extent.depth}, one.srcAccessOrder);
    }
    batch.start();
  });
}

CUresult cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies, unsigned long long flags,
                                 CUstream stream) {
  return cuMemcpy3DBatchAsync(count, copies, nullptr, flags, stream);
}

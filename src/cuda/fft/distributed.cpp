#include "distributed.hpp"

#include <algorithm>
#include <memory>

#include "shim/entry.hpp"

namespace softwarp::fft {
namespace {

using shim::check;

// Makes a device's primary context current. It stays retained, as the runtime leaves it.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    CUcontext context = nullptr;
    check(cuDevicePrimaryCtxRetain(&context, device), CUFFT_INVALID_DEVICE);
    check(cuCtxPushCurrent(context));
  }
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() {
    CUcontext context = nullptr;
    cuCtxPopCurrent(&context);
  }
};

}  // namespace

int Distribution::after_transform(int format) const {
  if (batch_ > 1) return format;
  return format == CUFFT_XT_FORMAT_INPLACE_SHUFFLED ? CUFFT_XT_FORMAT_INPLACE : CUFFT_XT_FORMAT_INPLACE_SHUFFLED;
}

Distribution::Cut Distribution::cut_of(int format) const {
  const auto bytes = int64_t(this->bytes());
  if (batch_ > 1) return {1, batch_, bytes / batch_};
  const size_t outermost = sizes_[0] > 1 ? 0 : sizes_[1] > 1 ? 1 : 2;
  const bool is_shuffled = format == CUFFT_XT_FORMAT_INPLACE_SHUFFLED && outermost < 2;
  const int64_t outer = is_shuffled ? sizes_[outermost] : 1;
  const int64_t length = sizes_[outermost + is_shuffled];
  return {outer, length, bytes / outer / length};
}

// The first devices get one more than the others.
int64_t Distribution::first_of(size_t device, const Cut& cut) const {
  const auto count = std::ssize(devices_);
  return int64_t(device) * (cut.length / count) + std::min(int64_t(device), cut.length % count);
}

cudaLibXtDesc* Distribution::allocate(int format) const {
  std::unique_ptr<cudaLibXtDesc, void (*)(cudaLibXtDesc*)> data(
      new cudaLibXtDesc{.descriptor = new cudaXtDesc{}, .library = LIB_FORMAT_CUFFT, .subFormat = format}, free);
  for (size_t i = 0; i < devices_.size(); ++i) {
    int64_t bytes = 1;
    for (const Cut cut : {cut_of(format), cut_of(after_transform(format))})
      bytes = std::max(bytes, cut.outer * (first_of(i + 1, cut) - first_of(i, cut)) * cut.inner_bytes);
    const OnDevice on(devices_[i]);
    CUdeviceptr address = 0;
    check(cuMemAlloc(&address, bytes), CUFFT_ALLOC_FAILED);
    cudaXtDesc& parts = *data->descriptor;
    parts.GPUs[i] = devices_[i];
    parts.data[i] = reinterpret_cast<void*>(address);
    parts.size[i] = bytes;
    ++parts.nGPUs;
  }
  return data.release();
}

void Distribution::free(cudaLibXtDesc* data) {
  for (int i = 0; i < data->descriptor->nGPUs; ++i) cuMemFree(CUdeviceptr(data->descriptor->data[i]));
  delete data->descriptor;
  delete data;
}

void Distribution::copy(const cudaLibXtDesc& data, std::byte* host, bool is_to_host) const {
  shim::require(data.descriptor && size_t(data.descriptor->nGPUs) == devices_.size(), "the descriptor");
  const Cut cut = cut_of(data.subFormat);
  for (size_t i = 0; i < devices_.size(); ++i) {
    const OnDevice on(devices_[i]);
    check(cuCtxSynchronize());
    const int64_t run_bytes = (first_of(i + 1, cut) - first_of(i, cut)) * cut.inner_bytes;
    for (int64_t row = 0; row < cut.outer; ++row) {
      std::byte* const natural = host + (row * cut.length + first_of(i, cut)) * cut.inner_bytes;
      const CUdeviceptr part = CUdeviceptr(data.descriptor->data[i]) + row * run_bytes;
      check(is_to_host ? cuMemcpyDtoH(natural, part, run_bytes) : cuMemcpyHtoD(part, natural, run_bytes));
    }
  }
}

void Distribution::gather(const cudaLibXtDesc& data, void* host) const {
  copy(data, static_cast<std::byte*>(host), true);
}

void Distribution::scatter(const void* host, const cudaLibXtDesc& data) const {
  copy(data, const_cast<std::byte*>(static_cast<const std::byte*>(host)), false);
}

}  // namespace softwarp::fft

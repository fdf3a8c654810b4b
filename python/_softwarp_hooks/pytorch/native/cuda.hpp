// The few calls of CUDA that host operators make. They are declared here, since a user may have no CUDA headers.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>

extern "C" {
int aoti_torch_get_current_cuda_stream(int32_t device, void** stream);

const char* cudaGetErrorString(int error);
int cudaGetLastError();
int cudaLaunchHostFunc(void* stream, void (*function)(void*), void* data);
int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream);
int cudaStreamIsCapturing(void* stream, int* status);
int cudaStreamSynchronize(void* stream);
int cudaUserObjectCreate(void** object, void* data, void (*destroy)(void*), unsigned references, unsigned flags);
int cudaGraphRetainUserObject(void* graph, void* object, unsigned references, unsigned flags);

int cuGetExportTable(const void** table, const void* id);
int cuStreamGetCaptureInfo_v2(void* stream, int* status, uint64_t* id, void** graph, void* nodes, size_t* count);
}

namespace softwarp {

inline void check_cuda(int error) {
  if (error == 0) return;
  cudaGetLastError();  // as PyTorch's own checks do, so that the error is raised once
  throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, error,
                              c10::str("CUDA error: ", cudaGetErrorString(error)));
}

// PyTorch's current stream on a device.
class Stream {
 public:
  explicit Stream(c10::Device device) { aoti_torch_get_current_cuda_stream(device.index(), &handle_); }

  void synchronize() const { check_cuda(cudaStreamSynchronize(handle_)); }

  bool is_capturing() const {
    int status = 0;
    check_cuda(cudaStreamIsCapturing(handle_, &status));
    return status != 0;
  }

  void upload(void* to, const void* from, size_t bytes) const {
    constexpr int kHostToDevice = 1;
    check_cuda(cudaMemcpyAsync(to, from, bytes, kHostToDevice, handle_));
    synchronize();
  }

  // Adds a host node that calls `work->run()`, and gives `work` to the graph.
  template <typename Work>
  void capture(std::unique_ptr<Work> work) const {
    constexpr unsigned kNoDestructorSync = 1;
    constexpr unsigned kMove = 1;
    check_cuda(cudaLaunchHostFunc(handle_, [](void* data) { static_cast<Work*>(data)->run(); }, work.get()));
    int status = 0;
    void* graph = nullptr;
    void* owner = nullptr;
    const auto destroy = [](void* data) { delete static_cast<Work*>(data); };
    check_cuda(cudaUserObjectCreate(&owner, work.release(), destroy, 1, kNoDestructorSync));
    check_cuda(cuStreamGetCaptureInfo_v2(handle_, &status, nullptr, &graph, nullptr, nullptr));
    check_cuda(cudaGraphRetainUserObject(graph, owner, 1, kMove));
  }

 private:
  void* handle_ = nullptr;
};

// While one of these lives, host code may touch device memory, which --strict and `softwarp check` otherwise forbid.
class DeviceAccess {
 public:
  // Once, ahead of any use, since a host node may not call CUDA.
  static void find_table() { check_cuda(cuGetExportTable(&table_, "softwarp-memory1")); }

  DeviceAccess() { static_cast<const Table*>(table_)->begin(); }
  ~DeviceAccess() { static_cast<const Table*>(table_)->end(); }
  DeviceAccess(const DeviceAccess&) = delete;

 private:
  // Softwarp's own extension of the driver.
  struct Table {
    void (*begin)();
    void (*end)();
  };

  static inline const void* table_ = nullptr;
};

}  // namespace softwarp

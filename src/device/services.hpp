#pragma once

#include <cuda.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <string>

#include "exec/launch.hpp"

namespace softwarp::device {

// The part of a context that its running work sees. Safe to use from any thread.
class ContextServices final : public exec::Services {
 public:
  ContextServices(CUcontext context, CUdevice device)
      : reached_devices(1U << device), context_(context), device_(device) {}

  CUdevice device() const { return device_; }

  void print(std::string_view text) override;
  void flush_output() const;

  uint64_t heap_allocate(uint64_t bytes, uint64_t alignment) override;
  bool heap_free(uint64_t address) override;
  uint64_t heap_limit() const { return heap_limit_; }
  // Refused once a kernel may have used the heap.
  void set_heap_limit(uint64_t bytes);

  // The first fault is reported and kept. No more work runs after it.
  void record_fault(const std::exception& error);
  CUresult fault() const { return fault_; }

  // Whether a kernel that can call malloc, or printf, has been launched.
  std::atomic<bool> uses_heap = false;
  std::atomic<bool> uses_printf = false;
  // A bit for its own device, and for each that it has peer access to.
  std::atomic<uint32_t> reached_devices;

 private:
  const CUcontext context_;
  const CUdevice device_;
  mutable std::mutex output_mutex_;
  mutable std::string output_;
  mutable std::atomic<bool> has_output_ = false;
  std::atomic<uint64_t> heap_limit_ = 8 << 20;
  std::atomic<uint64_t> heap_bytes_ = 0;
  std::atomic<CUresult> fault_ = CUDA_SUCCESS;
};

}  // namespace softwarp::device

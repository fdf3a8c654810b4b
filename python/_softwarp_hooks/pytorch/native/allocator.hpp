// While a host operator runs, what its CPU kernel allocates is device memory, so that its results need no copy.
#pragma once

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/flat_hash_map.h>

#include <cstring>
#include <mutex>

namespace softwarp {

inline c10::Allocator* device_allocator() { return at::detail::getCUDAHooks().getCUDADeviceAllocator(); }

class SwitchedAllocator final : public c10::Allocator {
 public:
  // Turns this thread's allocations to the current device, for as long as it lives.
  class OnDevice {
   public:
    OnDevice() { is_on_device_ = true; }
    ~OnDevice() { is_on_device_ = was_on_device_; }
    OnDevice(const OnDevice&) = delete;

   private:
    const bool was_on_device_ = is_on_device_;
  };

  // Never destroyed, since tensors outlive static objects.
  static SwitchedAllocator& instance() {
    static auto& allocator = *new SwitchedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (!is_on_device_ || bytes == 0) return host_->allocate(bytes);
    c10::DataPtr block = device_allocator()->allocate(bytes);
    void* address = block.get();
    const std::lock_guard lock(mutex_);
    lent_.emplace(address, std::move(block));
    return {address, address, release, c10::kCPU};
  }

  // Takes over the device memory at this address, which its CPU owner will then not free. Null for other memory.
  c10::DataPtr take(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto found = lent_.find(address);
    if (found == lent_.end()) return {};
    c10::DataPtr block = std::move(found->second);
    lent_.erase(found);
    return block;
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  // oneDNN frees by address alone, and memory of both kinds.
  static void release(void* address) {
    if (!instance().take(address)) instance().host_->raw_deallocate(address);
  }

  static inline thread_local bool is_on_device_ = false;
  c10::Allocator* const host_ = c10::GetCPUAllocator();
  std::mutex mutex_;
  ska::flat_hash_map<const void*, c10::DataPtr> lent_;
};

}  // namespace softwarp

#include "device/services.hpp"

#include <cstdio>

#include "device/memory/registry.hpp"
#include "device/status.hpp"

namespace softwarp::device {
namespace {

// A GPU's heap keeps some room for itself and cuts blocks from units. These figures are a little kinder than an H100's,
// whose 8 MiB hold 90,670 blocks of up to 64 bytes, or one of 7.3 MiB.
constexpr uint64_t kHeapOverheadBytes = 512 << 10;
constexpr uint64_t kHeapUnitBytes = 80;
constexpr uint64_t kLeastHeapBytes = 4 << 20;

}  // namespace

void ContextServices::print(std::string_view text) {
  // A GPU's buffer drops its oldest lines when it is full. This one is written out instead.
  constexpr size_t kBufferBytes = 1 << 20;
  std::unique_lock lock(output_mutex_);
  output_ += text;
  has_output_ = true;
  if (output_.size() < kBufferBytes) return;
  lock.unlock();
  flush_output();
}

void ContextServices::flush_output() const {
  if (!has_output_) return;
  const std::lock_guard lock(output_mutex_);
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
  has_output_ = false;
}

uint64_t ContextServices::heap_allocate(uint64_t bytes, uint64_t alignment) {
  uses_heap = true;
  if (bytes == 0 || bytes > heap_limit_ || alignment > heap_limit_) return 0;
  uint64_t address = 0;
  const uint64_t charged = round_up(bytes, kHeapUnitBytes);
  if ((heap_bytes_ += charged) <= heap_limit_ - kHeapOverheadBytes) {
    address = memory().try_allocate({.bytes = bytes, .kind = MemoryKind::Heap, .device = device_, .context = context_},
                                    alignment);
  }
  if (!address) heap_bytes_ -= charged;
  return address;
}

bool ContextServices::heap_free(uint64_t address) {
  const auto block = memory().find(address);
  if (!block || block->kind != MemoryKind::Heap || block->context != context_ || !memory().free(address)) return false;
  heap_bytes_ -= round_up(block->bytes, kHeapUnitBytes);
  return true;
}

void ContextServices::set_heap_limit(uint64_t bytes) {
  if (uses_heap)
    refuse(CUDA_ERROR_INVALID_VALUE, "the heap keeps its size once a kernel that can call malloc has been launched");
  heap_limit_ = std::max(bytes, kLeastHeapBytes);
}

void ContextServices::record_fault(const std::exception& error) {
  CUresult none = CUDA_SUCCESS;
  if (!fault_.compare_exchange_strong(none, result_of(error))) return;
  flush_output();
  if (*error.what()) report(dynamic_cast<const std::bad_alloc*>(&error) ? "out of host memory" : error.what());
}

}  // namespace softwarp::device

#include "device/work/operation.hpp"

#include <atomic>
#include <thread>

#include "device/memory/registry.hpp"
#include "device/ordering.hpp"
#include "device/process.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {
namespace {

// The client's code may not call us back, and is not called once the program's own objects are gone.
template <typename Function, typename... Args>
void call_client(const ContextServices& services, Function function, Args... args) {
  if (is_exiting()) return;
  services.flush_output();
  ordering::may_wait();
  ordering::may_signal();
  this_thread().is_in_callback = true;
  function(args...);
  this_thread().is_in_callback = false;
}

template <typename Word>
bool is_satisfied(uint64_t address, Word wanted, unsigned flags) {
  check_still_mapped(address, sizeof(Word), /*is_written=*/false);
  const Word word = std::atomic_ref(*reinterpret_cast<Word*>(address)).load();
  switch (flags) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(word - wanted) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return word == wanted;
    case CU_STREAM_WAIT_VALUE_AND: return (word & wanted) != 0;
    default: return static_cast<Word>(~(word | wanted)) != 0;
  }
}

template <typename Word>
void wait_for_word(const ContextServices& services, uint64_t address, Word wanted, unsigned flags) {
  ordering::may_wait();
  while (!is_satisfied(address, wanted, flags) && services.fault() == CUDA_SUCCESS) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

template <typename Word>
void write_word(uint64_t address, Word value) {
  check_still_mapped(address, sizeof(Word), /*is_written=*/true);
  ordering::may_signal();
  std::atomic_ref(*reinterpret_cast<Word*>(address)).store(value);
}

bool flushes(const CUstreamBatchMemOpParams& step) {
  const bool waits =
      step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
  return waits ? step.waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH
               : step.operation == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES;
}

void check_word(uint64_t address, bool is_wide, bool is_written) {
  const uint64_t bytes = is_wide ? 8 : 4;
  require(address % bytes == 0 && memory().covers(address, bytes, is_written));
  if (const auto allocation = memory().find(address); allocation && allocation->residence == Residence::Managed)
    refuse(CUDA_ERROR_INVALID_VALUE, "a stream cannot wait for or write a word of managed memory");
}

}  // namespace

void SimpleOperation::enqueue(Stream& stream) const { stream.push(TaskPtr(shared_from_this(), this)); }

HostCall::HostCall(CUhostFn function, void* data) : function_(function), data_(data) { require(function != nullptr); }

void HostCall::run(const ContextServices& services) const { call_client(services, function_, data_); }

StreamCallback::StreamCallback(CUstreamCallback function, CUstream stream, void* data)
    : function_(function), stream_(stream), data_(data) {
  require(function != nullptr);
}

void StreamCallback::run(const ContextServices& services) const {
  call_client(services, function_, stream_, services.fault(), data_);
}

WordOperations::WordOperations(const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters) : context_(parameters.ctx) {
  constexpr unsigned kMaxSteps = 256;
  require(parameters.flags == 0 && parameters.count <= kMaxSteps && (parameters.paramArray || !parameters.count));
  steps_.assign(parameters.paramArray, parameters.paramArray + parameters.count);
  for (const CUstreamBatchMemOpParams& step : steps_) {
    if (flushes(step)) refuse(CUDA_ERROR_NOT_SUPPORTED, "the device lacks the attribute CAN_FLUSH_REMOTE_WRITES");
    switch (step.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32:
      case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        require(step.waitValue.flags <= CU_STREAM_WAIT_VALUE_NOR);
        check_word(step.waitValue.address, step.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64, /*is_written=*/false);
        may_wait_ = true;
        break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        require(step.writeValue.flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
        check_word(step.writeValue.address, step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64, /*is_written=*/true);
        break;
      default: require(step.operation == CU_STREAM_MEM_OP_BARRIER);
    }
  }
}

void WordOperations::run(const ContextServices& services) const {
  for (const CUstreamBatchMemOpParams& step : steps_) {
    const auto& wait = step.waitValue;
    const auto& write = step.writeValue;
    switch (step.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32: wait_for_word(services, wait.address, wait.value, wait.flags); break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_64: wait_for_word(services, wait.address, wait.value64, wait.flags); break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_32: write_word(write.address, write.value); break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_64: write_word(write.address, write.value64); break;
      default: break;  // each access above is a full barrier
    }
  }
}

CUDA_BATCH_MEM_OP_NODE_PARAMS WordOperations::parameters() const {
  return {context_, static_cast<unsigned>(steps_.size()), const_cast<CUstreamBatchMemOpParams*>(steps_.data()), 0};
}

}  // namespace softwarp::device

#include "shim/work.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <mutex>

#include "support/error.hpp"

namespace softwarp::shim {
namespace {

constinit std::mutex entrance;  // work passes through it to start
bool exited = false;
std::atomic<int> running = 0;

void pause_work() {
  entrance.lock();
  while (running > 0) usleep(100);
}

void resume_work() { entrance.unlock(); }

// A program may exit with work pending, and OpenBLAS then frees its buffers.
[[gnu::destructor]] void stop_work() {
  pause_work();
  exited = true;
  resume_work();
}

bool admit() {
  const std::scoped_lock lock(entrance);
  if (!exited) ++running;
  return !exited;
}

void dismiss() { --running; }

}  // namespace

const LibraryTable& library_table() {
  static const void* const table = [] {
    CUuuid id;
    kLibraryTableId.copy(id.bytes, sizeof id.bytes);
    const void* found = nullptr;
    if (cuGetExportTable(&found, &id) != CUDA_SUCCESS) refuse(kStatuses.not_initialized, "libcuda is not Softwarp's");
    return found;
  }();
  return *static_cast<const LibraryTable*>(table);
}

Work::Work(const Handle& handle, CUstream stream) : handle_(handle), stream_(stream), call_{current_routine()} {}
Work::~Work() = default;

void Work::reads(const char* name, const Place& place, const Shape& shape) {
  add(name, LibraryOperand::Use::Read, place, shape);
}

void Work::writes(const char* name, const Place& place, const Shape& shape) {
  add(name, LibraryOperand::Use::Write, place, shape);
}

void Work::updates(const char* name, const Place& place, const Shape& shape) {
  add(name, LibraryOperand::Use::Update, place, shape);
}

void Work::add(const char* name, LibraryOperand::Use use, const Place& place, const Shape& shape) {
  if (shape.rows <= 0 || shape.columns <= 0 || place.count <= 0) return;
  require(place.pointer != nullptr, name);
  const uint64_t element = place.element_bytes;
  call_.operands.push_back({.name = name,
                            .use = use,
                            .address = reinterpret_cast<uint64_t>(place.pointer),
                            .alignment = place.alignment,
                            .run_bytes = shape.rows * element,
                            .runs = uint64_t(shape.columns),
                            .run_stride = shape.ld * element,
                            .items = uint64_t(place.count),
                            .item_stride = place.stride * int64_t(element),
                            .is_list = place.is_list,
                            .is_partial = shape.is_partial});
}

void Work::submit_blocking(std::function<void()> body) {
  unsigned long long context_id = 0;
  if (cuCtxGetId(handle_.context, &context_id) != CUDA_SUCCESS || context_id != handle_.context_id) {
    refuse(kStatuses.execution_failed, "the handle's context has been reset or destroyed");
  }
  initialize_context(handle_.context);
  call_.work = [body = std::move(body)] {
    try {
      body();
    } catch (const Refusal& refusal) {  // of the operands' contents, which a GPU would follow blindly
      throw Error(Failure::IllegalAddress, refusal.reason);
    }
  };
  check(static_cast<CUresult>(library_table().submit(stream_, std::move(call_))));
}

void Work::submit(std::function<void()> body) {
  call_.admit = admit;
  call_.dismiss = dismiss;
  submit_blocking(std::move(body));
}

void Work::run_and_wait(const std::function<void()>& body) {
  initialize_context(handle_.context);
  // If a capture forbids waiting, the body must not be left in the stream.
  const CUresult waited = cuStreamSynchronize(stream_);
  if (is_capturing(stream_)) refuse(kStatuses.internal_error, "a call with a result on the host cannot be captured");
  check(waited);
  std::exception_ptr error;
  submit([&] {
    try {
      body();
    } catch (const Refusal&) {
      error = std::current_exception();
    }
  });
  check(cuStreamSynchronize(stream_));
  if (error) std::rethrow_exception(error);
}

void require_on_host(const void* pointer, std::string_view argument) {
  require(pointer != nullptr, argument);
  if (!library_table().allows_host_access(current_routine(), argument, pointer)) refuse(kStatuses.invalid_value);
}

bool is_reachable(const void* pointer) {
  CUdeviceptr mapped = 0;
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  return cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) == CUDA_SUCCESS;
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status{};
  check(cuStreamIsCapturing(stream, &status));
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void pause_work_during_forks() { pthread_atfork(pause_work, resume_work, resume_work); }

}  // namespace softwarp::shim

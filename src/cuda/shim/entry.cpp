#include "shim/entry.hpp"

#include <mutex>
#include <unordered_set>

#include "support/error.hpp"

namespace softwarp::shim {
namespace {

// A primary context that was reset stays current, and its handle is then all that tells the thread's device.
CUcontext retain_primary(CUcontext was_current) {
  int devices = 0;
  CUcontext primary = nullptr;
  if (was_current != nullptr) check(cuDeviceGetCount(&devices), kStatuses.not_initialized);
  for (int device = 1; device < devices; ++device) {
    check(cuDevicePrimaryCtxRetain(&primary, device), kStatuses.not_initialized);
    if (primary == was_current) return primary;
    check(cuDevicePrimaryCtxRelease(device), kStatuses.not_initialized);
  }
  check(cuDevicePrimaryCtxRetain(&primary, 0), kStatuses.not_initialized);
  return primary;
}

struct LiveObjects {
  std::mutex mutex;
  std::unordered_set<const Object*> objects;
};

// Never destroyed: programs destroy handles while the process exits.
LiveObjects& live() {
  static auto* const instance = new LiveObjects;
  return *instance;
}

}  // namespace

void refuse(int status, std::string_view reason) { throw Refusal{status, std::string(reason)}; }

void unsupported(std::string_view what) { refuse(kStatuses.not_supported, fmt::format("{} is not supported", what)); }

void require(bool legal, std::string_view argument, int status) {
  if (!legal) refuse(status, fmt::format("{} has an illegal value", argument));
}

void check(CUresult result, int status) {
  if (result != CUDA_SUCCESS) refuse(status);
}

const char*& current_routine() {
  thread_local const char* routine = "";
  return routine;
}

int status_of_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    if (!refusal.reason.empty()) report(fmt::format("{}: {}", current_routine(), refusal.reason));
    return refusal.status;
  } catch (const std::bad_alloc&) {
    report(fmt::format("{}: out of host memory", current_routine()));
    return kStatuses.out_of_memory;
  } catch (const std::exception& error) {
    report(fmt::format("{}: {}", current_routine(), error.what()));
    return kStatuses.internal_error;
  }
}

CUcontext initialize_context(CUcontext fallback) {
  CUcontext context = nullptr;
  CUdevice device = 0;
  check(cuInit(0), kStatuses.not_initialized);
  check(cuCtxGetCurrent(&context), kStatuses.not_initialized);
  if (cuCtxGetDevice(&device) == CUDA_SUCCESS) return context;
  if (fallback == nullptr) fallback = retain_primary(context);
  check(cuCtxSetCurrent(fallback), kStatuses.not_initialized);
  return fallback;
}

Object::Object() {
  const std::scoped_lock lock(live().mutex);
  live().objects.insert(this);
}

Object::~Object() {
  const std::scoped_lock lock(live().mutex);
  live().objects.erase(this);
}

void Object::enter(const Object* object, int status) {
  const std::scoped_lock lock(live().mutex);
  if (!live().objects.contains(object)) refuse(status);
}

Handle::Handle() : context(initialize_context()) { check(cuCtxGetId(context, &context_id), kStatuses.not_initialized); }

void Handle::enter(const Handle* handle, int status) { Object::enter(handle, status); }

void give_version_part(int minor, libraryPropertyType part, int* value) {
  require(part == MAJOR_VERSION || part == MINOR_VERSION || part == PATCH_LEVEL, "type");
  const int parts[] = {kLibraryMajor, minor, 0};
  on_host(value) = parts[part];
}

}  // namespace softwarp::shim

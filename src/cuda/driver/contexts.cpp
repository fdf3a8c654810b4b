#include "api.hpp"
#include "device/process.hpp"
#include "device/properties.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

std::vector<CUcontext>& context_stack() { return this_thread().context_stack; }

// A primary context may be made current while it is not active.
CUcontext check_context(CUcontext handle) {
  require(Context::find(handle) || PrimaryContext::has_handle(handle), CUDA_ERROR_INVALID_CONTEXT);
  return handle;
}

void destroy(Context& context) {
  require(!PrimaryContext::has_handle(context.handle()), CUDA_ERROR_INVALID_CONTEXT);
  context.close();
  if (!context_stack().empty() && context_stack().back() == context.handle()) context_stack().pop_back();
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer(context, [&] { return PrimaryContext::of(device).retain(); });
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return call([&] { PrimaryContext::of(device).release(); });
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return call([&] { PrimaryContext::of(device).reset(); });
}
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return call([&] { PrimaryContext::of(device).set_flags(flags); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return call([&] {
    given(flags) = PrimaryContext::of(device).flags();
    given(is_active) = PrimaryContext::of(device).is_active();
  });
}

CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  return answer(context, [&] {
    require(!parameters || parameters->numExecAffinityParams == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    require(!parameters || !parameters->cigParams, CUDA_ERROR_NOT_SUPPORTED);
    return context_stack().emplace_back(Context::open(device, flags)->handle());
  });
}

CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam* affinities, int count, unsigned flags,
                        CUdevice device) {
  CUctxCreateParams parameters{affinities, count};
  return cuCtxCreate_v4(context, &parameters, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return call([&] {
    require(context != nullptr);
    destroy(*Context::get(context));
  });
}

CUresult cuCtxAttach(CUcontext* handle, unsigned flags) {
  return answer(handle, [&] {
    require(flags == 0);
    const auto context = Context::current_even_if_failed();
    ++context->attachments;
    return context->handle();
  });
}

CUresult cuCtxDetach(CUcontext handle) {
  return call([&] {
    const auto context = Context::current_even_if_failed();
    require(context->handle() == handle, CUDA_ERROR_INVALID_CONTEXT);
    if (context->attachments == 1) destroy(*context);
    --context->attachments;
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return call([&] {
    require(context != nullptr);
    context_stack().push_back(check_context(context));
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return call([&] {
    require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    store_if_wanted(context, context_stack().back());
    context_stack().pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call([&] {
    if (context) check_context(context);
    if (!context_stack().empty()) context_stack().pop_back();
    if (context) context_stack().push_back(context);
  });
}

// The answer needs no lock.
CUresult cuCtxGetCurrent(CUcontext* context) {
  if (!is_initialized()) return CUDA_ERROR_NOT_INITIALIZED;
  if (this_thread().is_in_callback) return CUDA_ERROR_NOT_PERMITTED;
  store_if_wanted(context, context_stack().empty() ? nullptr : context_stack().back());
  return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return answer(device, [&] { return context_or_current(context)->device(); });
}
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return answer(id, [&] { return context_or_current(context)->id(); });
}
CUresult cuCtxGetFlags(unsigned* flags) {
  return answer(flags, [] { return Context::current_even_if_failed()->flags() | CU_CTX_MAP_HOST; });
}
CUresult cuCtxSetFlags(unsigned flags) {
  return call([&] { Context::current()->set_flags(flags); });
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* version) {
  return answer(version, [&] {
    context_or_current(context);
    return 3020;  // the last release that changed what a context is
  });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return call([&] { context_or_current(context)->synchronize(); });
}
CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return answer(value, [&] { return Context::current()->limit(limit); });
}
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return call([&] { Context::current()->set_limit(limit, value); });
}
CUresult cuCtxGetCacheConfig(CUfunc_cache* config) {
  return answer(config, [] { return Context::current()->cache_config; });
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config) {
  return call([&] { Context::current()->cache_config = check_cache_config(config); });
}

CUresult cuCtxGetSharedMemConfig(CUsharedconfig* config) {
  return answer(config, [] {
    Context::current();
    return CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
  });
}

CUresult cuCtxSetSharedMemConfig(CUsharedconfig config) {
  return call([&] {
    Context::current();
    check_shared_config(config);
  });
}

CUresult cuCtxResetPersistingL2Cache() {
  return call([] { Context::current(); });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    Context::current();
    store_if_wanted(least, 0);
    store_if_wanted(greatest, kGreatestStreamPriority);
  });
}

CUresult cuCtxGetExecAffinity(CUexecAffinityParam* affinity, CUexecAffinityType type) {
  return answer(affinity, [&] {
    Context::current();
    require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
    return CUexecAffinityParam{type, {{processor_count()}}};
  });
}

CUresult cuCtxRecordEvent(CUcontext handle, CUevent event) {
  return call([&] {
    const auto context = context_or_current(handle);
    Capture::refuse_synchronizing(*context);
    Stream joiner(context, Stream::Kind::NonBlocking);
    for (const Point& point : context->unfinished_work()) joiner.wait_for(point);
    Event::get(event)->record(joiner);
  });
}

CUresult cuCtxWaitEvent(CUcontext handle, CUevent event) {
  return call([&] { Event::get(event)->hold_back(*context_or_current(handle)); });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call([&] {
    require(flags == 0);
    Context::current()->enable_peer(*Context::get(peer));
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return call([&] { Context::current()->disable_peer(*Context::get(peer)); });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }
CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  return cuDevicePrimaryCtxSetFlags_v2(device, flags);
}
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate_v4(context, nullptr, flags, device);
}
CUresult cuCtxCreate(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate_v2(context, flags, device);
}
CUresult cuCtxDestroy(CUcontext context) { return cuCtxDestroy_v2(context); }
CUresult cuCtxPushCurrent(CUcontext context) { return cuCtxPushCurrent_v2(context); }
CUresult cuCtxPopCurrent(CUcontext* context) { return cuCtxPopCurrent_v2(context); }
CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

// Memory and events that several processes share.
#include <cstring>

#include "api.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

template <typename Handle>
Handle to_handle(const SharedRange& range) {
  Handle handle{};
  std::memcpy(&handle, &range, sizeof range);
  return handle;
}

SharedRange to_range(const auto& handle) {
  SharedRange range{};
  std::memcpy(&range, &handle, sizeof range);
  return range;
}

}  // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return answer(handle, [&] {
    Context::current();
    return to_handle<CUipcMemHandle>(share_memory(address));
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return answer(address, [&] {
    require(flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return import_memory(to_range(handle), *Context::current());
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return call([&] {
    Context::drain_all();
    close_imported_memory(address);
  });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  return answer(handle, [&] { return to_handle<CUipcEventHandle>(Event::get(event)->share()); });
}

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return answer(event, [&] {
    const auto context = Context::current();
    return Event::create(context->handle(), context, to_range(handle))->handle();
  });
}

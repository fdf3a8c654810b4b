// Memory, pools and events that several processes share.
#include <cstring>

#include "api.hpp"
#include "device/memory/pool.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

template <typename Handle, typename Contents>
Handle to_handle(const Contents& contents) {
  static_assert(sizeof contents <= sizeof(Handle));
  Handle handle{};
  std::memcpy(&handle, &contents, sizeof contents);
  return handle;
}

template <typename Contents>
Contents from_handle(const auto& handle) {
  Contents contents{};
  std::memcpy(&contents, &handle, sizeof contents);
  return contents;
}

}  // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return answer(handle, [&] {
    Context::current();
    return to_handle<CUipcMemHandle>(share_memory(address, MemoryKind::Plain));
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return answer(address, [&] {
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
      refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be LAZY_ENABLE_PEER_ACCESS");
    return open_ipc_memory(from_handle<SharedRange>(handle), *Context::current());
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return call([&] { close_ipc_memory(address); });
}

CUresult cuMemPoolExportToShareableHandle(void* shared, CUmemoryPool pool, CUmemAllocationHandleType type,
                                          unsigned long long flags) {
  return answer(static_cast<int*>(shared), [&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
    return MemoryPool::get(pool)->share();
  });
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* pool, void* shared, CUmemAllocationHandleType type,
                                            unsigned long long flags) {
  return answer(pool, [&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
    return MemoryPool::import(static_cast<int>(address_of(shared)))->handle();
  });
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr address) {
  return answer(data, [&] { return to_handle<CUmemPoolPtrExportData>(MemoryPool::share_allocation(address)); });
}

CUresult cuMemPoolImportPointer(CUdeviceptr* address, CUmemoryPool pool, CUmemPoolPtrExportData* data) {
  return answer(address,
                [&] { return MemoryPool::get(pool)->import_allocation(from_handle<SharedPoolRange>(given(data))); });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  return answer(handle, [&] { return to_handle<CUipcEventHandle>(Event::get(event)->share()); });
}

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return answer(event, [&] {
    const auto context = Context::current();
    return Event::create(context->handle(), context, from_handle<SharedRange>(handle))->handle();
  });
}

// The manual says only that "potentially unsafe" calls break a capture, and that a callback must make none at all. The
// lists are what driver 580 does. A call that passes its work on to another is listed under that one's name.
#include "situations.hpp"

#include <algorithm>

namespace softwarp::device {
namespace {

// Those that are forbidden only for some streams or events ask Capture themselves.
constexpr std::string_view kForbiddenInCapture[] = {
    // Memory
    "cuMemAlloc", "cuMemAllocPitch", "cuMemAllocManaged", "cuMemFree", "cuMemHostAlloc", "cuMemFreeHost",
    "cuMemHostRegister", "cuMemHostUnregister", "cuMemAdvise", "cuPointerSetAttribute", "cuStreamAttachMemAsync",
    // Pools
    "cuMemPoolCreate", "cuMemPoolDestroy", "cuMemPoolTrimTo", "cuMemPoolGetAttribute", "cuMemPoolSetAttribute",
    "cuMemPoolGetAccess", "cuMemPoolSetAccess", "cuDeviceSetMemPool", "cuMemSetMemPool",
    // Arrays, textures and surfaces
    "cuArray3DCreate", "cuArrayDestroy", "cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", "cuTexObjectCreate",
    "cuTexObjectDestroy", "cuSurfObjectCreate",
    // Contexts, code and graphs
    "cuCtxSetLimit", "cuCtxSetCacheConfig", "cuCtxSetSharedMemConfig", "cuProfilerStart", "cuModuleUnload",
    "cuLibraryUnload", "cuGraphInstantiateWithFlags", "cuGraphExecDestroy"};

constexpr std::string_view kAllowedInCallback[] = {"cuArray3DGetDescriptor", "cuDeviceGetCount",   "cuEventElapsedTime",
                                                   "cuEventQuery",           "cuEventSynchronize", "cuStreamGetCtx",
                                                   "cuStreamGetDevice",      "cuUserObjectCreate"};

}  // namespace

bool is_forbidden_in_capture(std::string_view call) { return std::ranges::count(kForbiddenInCapture, call) > 0; }
bool is_allowed_in_callback(std::string_view call) { return std::ranges::count(kAllowedInCallback, call) > 0; }

}  // namespace softwarp::device

// Kernel launches, by the calls of today and by the oldest.
#include <algorithm>

#include "api.hpp"
#include "attributes.hpp"
#include "device/code/launch.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

CUresult set_pending_argument(CUfunction handle, int offset, const void* value, size_t bytes) {
  constexpr size_t kMaxArgumentBytes = 32764;
  return call([&] {
    std::vector<std::byte>& arguments = Function::get(handle)->pending.arguments;
    require(offset >= 0 && offset + bytes <= kMaxArgumentBytes && (value || bytes == 0));
    arguments.resize(std::max(arguments.size(), offset + bytes));
    std::copy_n(static_cast<const std::byte*>(value), bytes, arguments.begin() + offset);
  });
}

}  // namespace

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                        void** extra) {
  return call([&] {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments, extra},
           *Stream::resolve(stream));
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                   CUstream stream, void** arguments) {
  return call([&] {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments, nullptr, true},
           *Stream::resolve(stream));
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return call([&] {
    require(config && (config->attrs || config->numAttrs == 0));
    const auto stream = Stream::resolve(config->hStream);
    LaunchRequest request{{config->gridDimX, config->gridDimY, config->gridDimZ},
                          {config->blockDimX, config->blockDimY, config->blockDimZ},
                          config->sharedMemBytes,
                          arguments,
                          extra};
    // These may fire before the kernel ends, but need not.
    std::vector<std::shared_ptr<Event>> events;
    for (const auto& [id, padding, value] : std::span(config->attrs, config->numAttrs)) {
      check_attribute(kOfLaunch, id, &value);
      request.set_attribute(id, value);
      if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) events.push_back(Event::get(value.programmaticEvent.event));
      if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
        events.push_back(Event::get(value.launchCompletionEvent.event));
    }
    for (const auto& event : events) event->check_fit_for_launch();
    launch(function, std::move(request), *stream);
    for (const auto& event : events) event->record(*stream);
  });
}

CUresult cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  return call([&] {
    require(std::min({x, y, z}) > 0);
    Function::get(function)->pending.block = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                                              static_cast<uint32_t>(z)};
  });
}

CUresult cuFuncSetSharedSize(CUfunction function, unsigned bytes) {
  return call([&] { Function::get(function)->pending.shared_bytes = bytes; });
}
CUresult cuParamSetSize(CUfunction function, unsigned bytes) {
  return set_pending_argument(function, static_cast<int>(bytes), nullptr, 0);
}
CUresult cuParamSeti(CUfunction function, int offset, unsigned value) {
  return set_pending_argument(function, offset, &value, sizeof value);
}
CUresult cuParamSetf(CUfunction function, int offset, float value) {
  return set_pending_argument(function, offset, &value, sizeof value);
}
CUresult cuParamSetv(CUfunction function, int offset, void* value, unsigned bytes) {
  return set_pending_argument(function, offset, value, bytes);
}

// A kernel sees all its module's references without this.
CUresult cuParamSetTexRef(CUfunction function, int, CUtexref reference) {
  return call([&] {
    Function::get(function);
    TextureReference::get(reference);
  });
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  return call([&] {
    const auto launched = Function::get(function);
    Function::PendingLaunch pending = launched->pending;
    size_t bytes = std::min<size_t>(pending.arguments.size(), launched->info().parameter_bytes);
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, pending.arguments.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    launch(function,
           {{static_cast<uint32_t>(width), static_cast<uint32_t>(height)},
            pending.block,
            pending.shared_bytes,
            nullptr,
            extra},
           *Stream::resolve(stream));
  });
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return cuLaunchGridAsync(function, width, height, nullptr);
}
CUresult cuLaunch(CUfunction function) { return cuLaunchGrid(function, 1, 1); }

// Functions and libraries' kernels: their attributes, occupancy and launches.
#include <algorithm>
#include <bit>

#include "api.hpp"
#include "device/code/launch.hpp"
#include "device/code/library.hpp"
#include "device/properties.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;
using softwarp::ir::kWarpSize;

namespace {

void give_parameter(const softwarp::lower::KernelInfo& info, size_t index, size_t* offset, size_t* bytes) {
  require(index < info.parameters.size());
  given(offset) = info.parameters[index].offset;
  store_if_wanted(bytes, info.parameters[index].bytes);
}

void check_occupancy_flags(unsigned flags) { require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE); }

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

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return answer(value, [&] { return Function::resolve(function)->attribute(attribute); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call([&] { Function::resolve(function)->set_attribute(attribute, value); });
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
  return call([&] {
    Function::resolve(function);
    check_cache_config(config);
  });
}

CUresult cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config) {
  return call([&] {
    Function::resolve(function);
    require(config >= 0 && config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
  });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return answer(module, [&] { return Function::get(function)->module().handle(); });
}
CUresult cuFuncGetName(const char** name, CUfunction function) {
  return answer(name, [&] { return Function::get(function)->info().name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  return call([&] { give_parameter(Function::resolve(function)->info(), index, offset, bytes); });
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction function) {
  return answer(state, [&] {
    return Function::get(function)->is_loaded() ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return call([&] { Function::resolve(function); });
}

CUresult cuKernelGetFunction(CUfunction* handle, CUkernel kernel) {
  return answer(handle, [&] {
    const auto function = LibraryKernel::get(kernel)->function_in(Context::current());
    function->load();
    return function->handle();
  });
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  return answer(library, [&] { return LibraryKernel::get(kernel)->library().handle(); });
}
CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return answer(name, [&] { return LibraryKernel::get(kernel)->info().name.c_str(); });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* bytes) {
  return call([&] { give_parameter(LibraryKernel::get(kernel)->info(), index, offset, bytes); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  return answer(value, [&] { return LibraryKernel::get(kernel)->attribute(attribute, device); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  return call([&] { LibraryKernel::get(kernel)->set_attribute(attribute, value, device); });
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device) {
  return call([&] {
    LibraryKernel::get(kernel);
    check_device(device);
    check_cache_config(config);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function, int threads,
                                                              size_t shared_bytes, unsigned flags) {
  return answer(blocks, [&] {
    check_occupancy_flags(flags);
    require(threads > 0);
    return Function::resolve(function)->resident_blocks(threads, shared_bytes);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0);
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction handle,
                                                   CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit,
                                                   unsigned flags) {
  return call([&] {
    check_occupancy_flags(flags);
    require(grid && block && limit >= 0);
    const auto function = Function::resolve(handle);
    const uint32_t largest = std::min<uint32_t>(function->max_threads(), limit ? limit : kMaxBlockThreads);
    uint32_t most_threads = 0;
    *grid = *block = 0;
    for (uint32_t rounded = round_up(largest, kWarpSize); rounded > 0; rounded -= kWarpSize) {
      const uint32_t threads = std::min(rounded, largest);
      if (shared_bytes_for) {
        const Unlocked unlocked;
        shared_bytes = shared_bytes_for(static_cast<int>(threads));
      }
      const uint32_t blocks = function->resident_blocks(threads, shared_bytes);
      if (blocks * threads <= most_threads) continue;
      most_threads = blocks * threads;
      *grid = static_cast<int>(blocks * processor_count());
      *block = static_cast<int>(threads);
    }
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                          CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit) {
  return cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_bytes_for, shared_bytes, limit, 0);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, CUfunction handle, int blocks, int threads) {
  return answer(bytes, [&] {
    const auto function = Function::resolve(handle);
    const auto fits = [&](uint32_t shared_bytes) {
      return function->resident_blocks(threads, shared_bytes) >= static_cast<uint32_t>(blocks);
    };
    require(blocks > 0 && threads > 0 && fits(0));
    uint32_t most = 0;
    for (uint32_t step = std::bit_floor(architecture().block_shared_bytes); step > 0; step /= 2) {
      if (fits(most + step)) most += step;
    }
    return most;
  });
}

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
      request.set_attribute(id, value);
      if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) events.push_back(Event::get(value.programmaticEvent.event));
      if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
        events.push_back(Event::get(value.launchCompletionEvent.event));
    }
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

// Functions and libraries' kernels: their attributes and occupancy.
#include <algorithm>
#include <bit>

#include "api.hpp"
#include "device/code/library.hpp"
#include "device/properties.hpp"

using namespace softwarp::driver;
using softwarp::ir::kWarpSize;

namespace {

void give_parameter(const softwarp::lower::KernelInfo& info, size_t index, size_t* offset, size_t* bytes) {
  require(index < info.parameters.size());
  given(offset) = info.parameters[index].offset;
  store_if_wanted(bytes, info.parameters[index].bytes);
}

void check_occupancy_flags(unsigned flags) { require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE); }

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
    check_shared_config(config);
  });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return answer(module, [&] { return Function::get(function)->module().handle(); });
}
CUresult cuFuncGetName(const char** name, CUfunction function) {
  return answer(name, [&] {
    require(function != nullptr);
    return Function::get(function)->info().name.c_str();
  });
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
  return answer(name, [&] {
    require(kernel != nullptr);
    return LibraryKernel::get(kernel)->info().name.c_str();
  });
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
    for (uint32_t rounded = softwarp::round_up(largest, kWarpSize); rounded > 0; rounded -= kWarpSize) {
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

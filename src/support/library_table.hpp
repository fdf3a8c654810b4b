// How Softwarp's maths libraries put work into a stream. cuGetExportTable gives the table for this identifier. They are
// built together with the driver: it is no public interface.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp {

constexpr std::string_view kLibraryTableId = "softwarp-maths-1";

// The device memory of one argument: a batch of items, each of runs of bytes, such as a matrix's columns.
struct LibraryOperand {
  enum class Use : uint8_t { Read, Write, Update };

  const char* name;
  Use use;
  uint64_t address;
  uint64_t alignment = 1;
  uint64_t run_bytes = 0;
  uint64_t runs = 1;
  uint64_t run_stride = 0;
  uint64_t items = 1;
  int64_t item_stride = 0;
  bool is_list = false;     // `address` holds a pointer to each item
  bool is_partial = false;  // only some of these bytes are touched, as in a triangular matrix

  // From an item's first byte to its last.
  uint64_t item_bytes() const { return (runs - 1) * run_stride + run_bytes; }
};

struct LibraryCall {
  const char* routine;
  std::vector<LibraryOperand> operands;  // none is empty
  // It may not call CUDA. What it throws is the context's fault.
  std::function<void()> work;
  // If given, these bracket the work however it ends, since a wild access leaves it without unwinding.
  bool (*admit)() = nullptr;
  void (*dismiss)() = nullptr;
};

// For NVML, which knows all the machine's devices whatever CUDA_VISIBLE_DEVICES says, and leaves CUDA uninitialised.
struct LibraryDevice {
  std::string name;
  std::string uuid;
  uint64_t total_bytes;
  uint64_t used_bytes;  // by this process
};

struct LibraryTable {
  // Runs the call in the order of a CUstream, or captures it. Returns a CUresult.
  int (*submit)(void* stream, LibraryCall&& call);
  // Whether the calling routine may follow this pointer itself. If not, the user has been told why.
  bool (*allows_host_access)(const char* routine, std::string_view argument, const void* pointer);
  LibraryDevice (*describe_device)(int number);
};

}  // namespace softwarp

#include "device/work/library_work.hpp"

#include "device/checking.hpp"
#include "device/memory/registry.hpp"
#include "device/status.hpp"
#include "exec/faults.hpp"

namespace softwarp::device {
namespace {

bool is_written(const LibraryOperand& operand) { return operand.use != LibraryOperand::Use::Read; }

uint64_t list_bytes(const LibraryOperand& operand) { return operand.items * sizeof(uint64_t); }

uint64_t item_address(const LibraryOperand& operand, uint64_t item) {
  if (operand.is_list) return reinterpret_cast<const uint64_t*>(operand.address)[item];
  return operand.address + item * operand.item_stride;
}

// Faults as the routine's kernel would.
void check_range(const char* routine, const char* name, uint64_t address, uint64_t bytes, uint64_t alignment,
                 bool is_written) {
  if (address % alignment != 0) {
    fail(Failure::MisalignedAddress, "{}: {} (at {:#x}) is not aligned to {} bytes", routine, name, address, alignment);
  }
  try {
    check_still_mapped(address, bytes, is_written);
  } catch (const Error&) {
    fail(Failure::IllegalAddress, "{}: {} ({} bytes at {:#x}) is not all in memory that the device can {}", routine,
         name, bytes, address, is_written ? "write" : "read");
  }
}

void check_operand(const char* routine, const LibraryOperand& operand) {
  if (operand.is_list) check_range(routine, operand.name, operand.address, list_bytes(operand), 8, false);
  const uint64_t step = operand.is_list ? 1 : std::max<uint64_t>(operand.items - 1, 1);
  for (uint64_t item = 0; item < operand.items; item += step) {
    check_range(routine, operand.name, item_address(operand, item), operand.item_bytes(), operand.alignment,
                is_written(operand));
  }
}

}  // namespace

void LibraryWork::require_reachable() const {
  for (const LibraryOperand& operand : call_.operands) {
    const auto require_range = [&](uint64_t address, uint64_t bytes) {
      if (memory().covers(address, bytes)) return;
      refuse(CUDA_ERROR_INVALID_VALUE, "{} ({} bytes at {:#x}) is not all in memory that the device can reach",
             operand.name, bytes, address);
    };
    if (operand.is_list) {
      require_range(operand.address, list_bytes(operand));
      continue;
    }
    require_range(operand.address, operand.item_bytes());
    if (operand.items > 1) require_range(item_address(operand, operand.items - 1), operand.item_bytes());
  }
}

std::vector<LibraryAccess> LibraryWork::accesses() const {
  std::vector<LibraryAccess> found;
  for (const LibraryOperand& operand : call_.operands) {
    if (operand.is_list) found.push_back({operand.name, operand.address, list_bytes(operand), true, false, false});
    const bool is_read = operand.use != LibraryOperand::Use::Write;
    const bool is_dense = operand.run_stride == operand.run_bytes;
    const uint64_t runs = is_dense ? 1 : operand.runs;
    const uint64_t bytes = is_dense ? operand.item_bytes() : operand.run_bytes;
    for (uint64_t item = 0; item < operand.items; ++item) {
      for (uint64_t run = 0; run < runs; ++run) {
        const uint64_t address = item_address(operand, item) + run * operand.run_stride;
        found.push_back({operand.name, address, bytes, is_read, is_written(operand), operand.is_partial});
      }
    }
  }
  return found;
}

void LibraryWork::run(const ContextServices&) const {
  for (const LibraryOperand& operand : call_.operands) check_operand(call_.routine, operand);
  checking::before_routine(call_.routine, *this);
  if (call_.admit && !call_.admit()) return;
  const struct Dismissal {
    void (*dismiss)();
    ~Dismissal() {
      if (dismiss) dismiss();
    }
  } dismissal{call_.dismiss};
  try {
    exec::run_guarded([](void* call) { static_cast<LibraryCall*>(call)->work(); }, const_cast<LibraryCall*>(&call_));
  } catch (const Error& error) {
    fail(error.failure(), "{}: {}", call_.routine, error.what());
  }
}

}  // namespace softwarp::device

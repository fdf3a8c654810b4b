#pragma once

#include "device/work/operation.hpp"
#include "support/library_table.hpp"

namespace softwarp::device {

// Bytes in a row that a library's routine touches.
struct LibraryAccess {
  const char* operand;
  uint64_t address;
  uint64_t bytes;
  bool is_read;
  bool is_written;
  bool is_partial;  // it may leave any of them alone
};

// A routine of cuBLAS, cuFFT or another library. It stands for the kernels that NVIDIA's would launch, and is the only
// place where a library touches device memory.
class LibraryWork final : public SimpleOperation {
 public:
  explicit LibraryWork(LibraryCall call) : call_(std::move(call)) {}

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_KERNEL; }
  std::string describe() const override { return call_.routine; }
  void run(const ContextServices& services) const override;

  // Refuses memory that a GPU's kernel could not reach. The items of a list are checked only when the work runs.
  void require_reachable() const;
  // Earlier work may fill the list of a batch, so these are known only when it is this one's turn.
  std::vector<LibraryAccess> accesses() const;

 private:
  LibraryCall call_;
};

}  // namespace softwarp::device

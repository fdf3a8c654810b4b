#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "exec/launch.hpp"
#include "lower/program.hpp"

namespace softwarp::exec {
class Audience;
}

namespace softwarp::device {

struct KernelResources {
  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;
};

// One kernel of a program, and its code for each engine, made when first needed. Safe to use from many threads.
class Kernel {
 public:
  Kernel(std::shared_ptr<const lower::Program> program, size_t index);
  ~Kernel();

  const lower::KernelInfo& info() const;
  // Lowers the kernel if that is still to do, and throws if it is invalid or unsupported.
  const KernelResources& resources();

  // Runs a whole grid, on the calling thread and the pool's, and returns when it has ended. A fault is thrown, with its
  // place. The caller must be one of Softwarp's own threads, since this changes floating-point modes.
  void run(const exec::Launch& launch);

  // For people to read: the kernel after the passes that both engines share, and its machine code for a block shape.
  const ir::Unit& unit();
  std::string assembly(exec::Dim3 block);
  std::string ir_after(std::string_view pass, exec::Dim3 block);

 private:
  struct Forms;
  std::shared_ptr<const lower::Program> program_;
  size_t index_;
  std::mutex mutex_;
  std::unique_ptr<Forms> forms_;

  Forms& forms();
  void run_plainly(Forms& all, const exec::Launch& launch, exec::Audience* audience);
};

}  // namespace softwarp::device

#pragma once

#include <memory>
#include <string>

#include "exec/code.hpp"

namespace softwarp::jit {

// What compiled code takes for granted about its launches.
struct Specialization {
  static constexpr uint32_t kLongGrid = 1 << 20;

  exec::Dim3 block;
  exec::Precision precision;
  bool has_long_grid = false;  // so that a thread's index in the grid may pass 2^31
  exec::Dim3 cluster;

  static Specialization of(const exec::Launch& launch, bool reads_precision);
  unsigned warps() const { return (block.volume() + ir::kWarpSize - 1) / ir::kWarpSize; }
  bool operator==(const Specialization&) const = default;
};

// Quick code is ready several times sooner, and takes up to three times as long to run.
enum class Tier : uint8_t { Quick, Full };

// Past this many instructions every tier is the quick one, since LLVM's optimisations take more than linear time.
constexpr size_t kHugeKernel = 50'000;

// These take a kernel as ir::prepare leaves it.

// Null if the disk cache does not have it.
std::unique_ptr<exec::Code> load_cached(const ir::Function& kernel, const Specialization& specialization, Tier tier);
// Also stores it in the cache.
std::unique_ptr<exec::Code> compile(const ir::Function& kernel, const Specialization& specialization, Tier tier);

// For people to read.
std::string assembly(const ir::Function& kernel, const Specialization& specialization);
std::string ir_after(std::string_view pass, const ir::Function& kernel, const Specialization& specialization);

}  // namespace softwarp::jit

#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace softwarp {

enum class Engine : uint8_t { Auto, Jit, Interp };

// What the SOFTWARP_* variables say.
struct Settings {
  Engine engine = Engine::Auto;     // SOFTWARP_ENGINE
  unsigned threads = 1;             // SOFTWARP_THREADS; by default, the cores that the process may use
  unsigned arch = 80;               // SOFTWARP_ARCH
  unsigned devices = 1;             // SOFTWARP_DEVICES
  uint64_t memory_bytes = 0;        // SOFTWARP_MEMORY, for each device; 0 leaves it to the machine's memory
  std::string cpu;                  // SOFTWARP_CPU, as LLVM names processors; empty for the host's
  double timeout_seconds = 0;       // SOFTWARP_TIMEOUT, for one launch; 0 for none
  std::optional<uint64_t> shuffle;  // SOFTWARP_SHUFFLE, a seed for the order of blocks and warps
  bool cache = true;                // SOFTWARP_CACHE
  bool verbose = false;             // SOFTWARP_VERBOSE: say what is compiled and what comes from the cache
};

// Throws an Error that names the variable if one is malformed.
Settings read_settings();

// The environment as it was at the first call.
const Settings& settings();

}  // namespace softwarp

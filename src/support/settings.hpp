#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/precision.hpp"

namespace softwarp {

enum class Engine : uint8_t { Auto, Jit, Quick, Interp };
inline bool compiles_at_once(Engine engine) { return engine == Engine::Jit || engine == Engine::Quick; }

enum class TensorCores : uint8_t { Fast, Hopper };

// What the SOFTWARP_* variables say.
struct Settings {
  Engine engine = Engine::Auto;     // SOFTWARP_ENGINE
  unsigned threads = 1;             // SOFTWARP_THREADS; by default, the cores that the process may use
  unsigned multiprocessors = 0;     // SOFTWARP_MULTIPROCESSORS; 0 leaves it to the threads
  unsigned arch = 80;               // SOFTWARP_ARCH
  unsigned devices = 1;             // SOFTWARP_DEVICES
  uint64_t memory_bytes = 0;        // SOFTWARP_MEMORY, for each device; 0 leaves it to the machine's memory
  std::string cpu;                  // SOFTWARP_CPU, as LLVM names processors; empty for the host's
  double timeout_seconds = 0;       // SOFTWARP_TIMEOUT, for one launch; 0 for none
  std::optional<uint64_t> shuffle;  // SOFTWARP_SHUFFLE, a seed for the order of blocks and warps
  bool strict = false;              // SOFTWARP_STRICT: refuse what a GPU refuses, with no leniency
  bool cache = true;                // SOFTWARP_CACHE
  bool verbose = false;             // SOFTWARP_VERBOSE: say what is compiled and what comes from the cache
  bool verifies = false;            // SOFTWARP_VERIFY_IR

  TensorCores tensor_cores = TensorCores::Fast;  // SOFTWARP_TENSOR_CORES

  std::optional<Precision> precision;  // SOFTWARP_PRECISION, for all binary32 arithmetic
  std::string kernel = "*";            // SOFTWARP_KERNEL, a pattern for the kernels that get it
};

// One setting, as the environment and the command line spell it.
struct Setting {
  const char* variable;  // SOFTWARP_ENGINE
  const char* flag;      // --engine
  const char* value;     // its value's name in the help; empty for a flag that takes none and sets the variable to 1
  const char* help;
  const char* expected;  // what a good value is, for the message about a bad one
  bool (*parse)(std::string_view text, Settings& into);

  // Throws an Error that names `origin`, the flag or the variable, if the text is malformed.
  void apply(std::string_view text, std::string_view origin, Settings& into) const;
};

std::span<const Setting> setting_table();

// An empty variable counts as unset. Throws an Error that names the variable if one is malformed.
Settings read_settings();

// The environment as it was at the first call.
const Settings& settings();

}  // namespace softwarp

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "ir/ir.hpp"

namespace softwarp::lower {

struct Source {
  std::string name;  // for messages
  std::string text;
  // Hears of the first thing in it that only ptxas refuses, with its place. It may throw.
  std::function<void(const std::string&)> on_lapse = nullptr;
};

struct Parameter {
  std::string name;
  std::string type;  // as PTX spells it, without the dot
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

// What a kernel's declaration says.
struct KernelInfo {
  std::string name;
  std::vector<Parameter> parameters;
  bool limits_registers = false;  // .maxnreg or .minnctapersm
  uint32_t parameter_bytes = 0;
  uint32_t max_threads = 0;           // .maxntid's product, or 0
  uint32_t required_block[3] = {};    // .reqntid, or zeros
  uint32_t target = 0;                // 80 for sm_80
  uint32_t required_cluster[3] = {};  // .reqnctapercluster, or zeros
  uint32_t max_cluster_blocks = 0;    // .maxclusterrank, or 0
  bool needs_cluster = false;         // .explicitcluster
  bool grid_counts_clusters = false;  // .blocksareclusters
};

// An address that the loader stores into a variable.
struct Relocation {
  uint64_t offset = 0;    // within the variable
  uint32_t variable = 0;  // whose host address is meant
  int64_t addend = 0;
  uint8_t first_byte = 0;  // which bytes of the sum are stored
  uint8_t bytes = 8;
};

struct ProgramVariable {
  enum class Kind : uint8_t { Global, Managed, Constant, Texture, Surface, Sampler };
  std::string name;
  Kind kind = Kind::Global;
  uint64_t bytes = 0;
  uint32_t alignment = 1;
  uint32_t bank_offset = 0;        // a Constant's place in the program's constant bank
  std::vector<std::byte> initial;  // zeros follow
  std::vector<Relocation> relocations;
};

struct DebugSymbols;

struct Options {
  // For observers: every PTX instruction starts with a Note, and shared and local variables have gaps between them.
  bool observed = false;
  // Treat all binary32 arithmetic as .vf32.
  bool variable_precision = false;
  // mma, wmma and wgmma sum floats as an H100 does.
  bool hopper_sums = false;
  // With `observed`: where to keep the names that a debugger shows.
  DebugSymbols* symbols = nullptr;
};

// PTX modules, linked. Making one only indexes the text. It is immutable, and safe to use from many threads.
class Program {
 public:
  // Throws InvalidPtx, Unsupported or Limit, with file, line and column.
  explicit Program(std::vector<Source> sources);
  ~Program();

  std::span<const KernelInfo> kernels() const;
  std::optional<size_t> find_kernel(std::string_view name) const;
  // Op::Symbol and Relocation index this list.
  std::span<const ProgramVariable> variables() const;
  std::optional<size_t> find_variable(std::string_view name) const;
  uint32_t constant_bank_bytes() const;
  // The highest of the modules' targets.
  uint32_t target() const;
  size_t text_bytes() const;

  // Checks every function, and throws the first InvalidPtx. What is only unsupported is left to lower().
  void validate() const;
  // Parses and lowers a kernel with all that it may call. Throws as the constructor does.
  ir::Unit lower(size_t kernel, const Options& options = {}) const;

 private:
  struct Linked;
  std::unique_ptr<Linked> linked_;
};

}  // namespace softwarp::lower

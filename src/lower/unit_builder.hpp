#pragma once

#include <map>

#include "lower/linked_modules.hpp"
#include "lower/sites.hpp"
#include "ptx/body.hpp"

namespace softwarp::lower {

// Between variables under Options::observed, so that an overrun lands in none.
constexpr uint32_t kObservedGap = 64;

// Lowers a kernel and what it reaches, and holds what those functions share.
class UnitBuilder {
 public:
  UnitBuilder(const LinkedModules& program, Options options) : program_(program), options_(options) {}

  ir::Unit build(Definition kernel);
  // Lowers one function by itself, for its errors.
  void check(Definition function);

  const LinkedModules& program() const { return program_; }
  const Options& options() const { return options_; }
  // Its index in the unit.
  uint32_t function_number(Definition function);
  uint32_t shared_address(Definition variable) { return shared_addresses_[variable]; }
  uint32_t parameter_bytes() const { return parameter_bytes_; }
  // Shared memory starts with these if a kernel asks where they are, as cooperative groups do for large tiles.
  static constexpr uint32_t kReservedSharedBytes = 1024;
  uint32_t reserved_shared_bytes() const { return uses_reserved_shared_ ? kReservedSharedBytes : 0; }
  uint32_t dynamic_shared_offset() const { return unit_.dynamic_shared_offset; }
  // Whether the kernel could tell that its shared addresses carry its rank in the cluster.
  bool shows_ranks() const { return shows_ranks_; }
  uint32_t add_site(uint32_t module, const ptx::Instruction& instruction);

  // A variable that a body declares is known by its function and its index there.
  uint32_t shared_address(Definition function, uint32_t variable) {
    return own_shared_addresses_[{function, variable}];
  }

 private:
  void note_needs(const ptx::Spelling& spelling);
  void find_uses(Definition function, const ptx::Body& body, const ptx::Operand& operand);
  void lay_out_shared(const std::deque<ptx::Body>& bodies);

  const LinkedModules& program_;
  Options options_;
  ir::Unit unit_;
  uint32_t parameter_bytes_ = 0;
  std::vector<Definition> functions_;
  std::map<Definition, uint32_t> function_numbers_;
  bool uses_reserved_shared_ = false;
  bool uses_swizzles_ = false;
  bool shows_ranks_ = false;
  std::map<Definition, uint32_t> shared_addresses_;
  std::map<std::pair<Definition, uint32_t>, uint32_t> own_shared_addresses_;
  Sites sites_{unit_, options_.observed};
};

}  // namespace softwarp::lower

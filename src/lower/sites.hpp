#pragma once

#include <map>
#include <unordered_map>

#include "ir/ir.hpp"
#include "ptx/body.hpp"
#include "ptx/debug_strings.hpp"

namespace softwarp::lower {

// Records in a unit where each instruction comes from.
class Sites {
 public:
  // The names of inlined functions cost a pass over a module's debug strings, so only observers get them.
  Sites(ir::Unit& unit, bool names_inlined) : unit_(unit), names_inlined_(names_inlined) {}

  // Call before adding a function's instructions.
  void enter(const ptx::Function& function, const ptx::Body& body);
  uint32_t add(const ptx::Module& module, const ptx::Instruction& instruction);

 private:
  void add_frames(const ptx::Module& module);
  uint32_t intern(std::string_view text);

  ir::Unit& unit_;
  bool names_inlined_;
  const ptx::Function* function_ = nullptr;
  const ptx::Body* body_ = nullptr;
  uint32_t first_frame_ = 0;  // the body's locations follow in order; 0 until they are added
  std::map<const ptx::Module*, ptx::DebugStrings> debug_strings_;
  std::unordered_map<std::string_view, uint32_t> strings_{{"", 0}};
};

}  // namespace softwarp::lower

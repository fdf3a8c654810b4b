#pragma once

#include "lower/context.hpp"
#include "ptx/body.hpp"

namespace softwarp::lower {

// For --strict: lowers an instruction so that a misaligned matrix faults, as on a GPU.
void lower_strictly(Context& c, const ptx::Instruction& instruction);

// Tells observers what only the PTX shows: which array a local access is meant for, a matrix that is misaligned, and
// the instruction that makes a NaN.
class Annotator {
 public:
  explicit Annotator(const ptx::Body& body);

  // Lowers an instruction, with its notes around it.
  void lower(Context& c, const ptx::Instruction& instruction);

 private:
  void find_arrays();
  void follow_pointers();
  int64_t origin_of(const ptx::Operand& operand) const;
  int64_t origin_of_result(const ptx::Instruction& instruction) const;
  void note_array(Context& c, const ptx::Instruction& instruction) const;

  const ptx::Body& body_;
  const ptx::Operand* depot_ = nullptr;
  std::unordered_map<const ptx::Instruction*, int64_t> starts_;  // where each array's address is taken
  std::vector<int64_t> offsets_;                                 // of the arrays, in order, and of the depot's end
  std::vector<int64_t> origins_;                                 // for each register, the array that it points into
};

}  // namespace softwarp::lower

// Which bits of a warp's values are undefined, and why.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "check/reporter.hpp"
#include "exec/observer.hpp"

namespace softwarp::check {

// The load, the shuffle from an absent lane, or the first use of a register, that gave an undefined value.
struct Origin {
  uint64_t address = 0;  // or the absent lane
  uint32_t site = 0;
  uint16_t thread = 0;
  uint8_t bytes = 0;  // of a load
  ir::Space space{};
  bool is_register = false;
};

struct Taint {
  uint64_t bits = 0;
  Origin origin;
};

// Costs nothing until the first undefined value comes.
class WarpTaints {
 public:
  using Lanes = std::array<Taint, exec::kWarpSize>;

  explicit WarpTaints(const ir::Function& function) : function_(&function) {}

  bool is_clean() const { return lanes_.empty(); }
  exec::Mask lanes(ir::Value value) const { return is_clean() ? 0 : lanes_[value]; }
  Taint get(ir::Value value, unsigned lane) const {
    return lanes(value) >> lane & 1 ? taints_.find(value)->second[lane] : Taint{};
  }
  void set(ir::Value value, unsigned lane, Taint taint);

  // Makes an instruction's results defined, and then undefined as far as they follow from its operands.
  void propagate(const exec::Step& step);
  void pass_arguments(exec::Mask lanes, const ir::Edge& edge);
  // For a shuffle, whether its lanes run together or have met.
  void shuffle(const exec::Step& step);
  void post(const exec::Step& step);
  void answer_shuffle(const exec::Warp& warp, exec::Mask party);
  void collect(const exec::Step& step);

 private:
  uint64_t lanewise(const exec::Step& step, unsigned lane, const Taint* args) const;
  void multiply_matrices(const exec::Step& step);

  const ir::Function* function_;
  std::vector<exec::Mask> lanes_;  // for each value
  std::unordered_map<uint32_t, Lanes> taints_;
  std::vector<Taint> posted_;
  std::vector<Taint> answers_;
  uint32_t post_site_ = 0;
};

}  // namespace softwarp::check

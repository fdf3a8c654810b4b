// Quotients of an index that rises by known steps across the warp, which are therefore likely to be alike in all lanes.
#pragma once

#include <optional>

#include "ir/builder.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/analysis.hpp"

namespace softwarp::jit {

class Quotients {
 public:
  Quotients(const ir::Function& function, const Analysis& analysis)
      : function_(function), analysis_(analysis), parts_(function) {}

  // The index behind a division or remainder, or behind the shift that ends a division by multiplying.
  std::optional<ir::Value> dividend(const ir::Inst& inst) const;
  // Whether a guess at it is worth a copy of the code: its divisor is not known to be small.
  bool is_promising(const ir::Inst& inst) const;

  struct Guess {
    ir::Value holds;   // uniform
    ir::Value result;  // where it does; a quotient is uniform too
  };
  // Follows the instruction, whose own result is then needed in scalar code at most.
  Guess guess(ir::Builder& b, const ir::Inst& inst) const;

 private:
  struct Product {
    ir::Value index;
    ir::Value factor;
    unsigned dropped_bits;
    bool adds_index;
  };

  bool is_spread(ir::Value value) const;
  std::optional<Product> product_behind(ir::Value value) const;

  const ir::Function& function_;
  const Analysis& analysis_;
  AddressParts parts_;
};

}  // namespace softwarp::jit

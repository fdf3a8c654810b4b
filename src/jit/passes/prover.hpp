// Scalar tests that all of a warp's lanes agree on a predicate. They rest on shapes, and may fail where lanes do agree.
#pragma once

#include <optional>
#include <unordered_map>

#include "ir/builder.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/analysis.hpp"

namespace softwarp::jit {

class Prover {
 public:
  // A uniform predicate; if it is set, then all 32 lanes are sure to have some outcome.
  using Proof = std::optional<ir::Value>;

  Prover(const ir::Function& function, const Analysis& analysis);

  Proof prove(ir::Builder& b, ir::Value predicate, bool outcome, unsigned depth = 6) const;

 private:
  Proof prove_order(ir::Builder& b, ir::Op op, ir::Value x, ir::Value y, bool outcome) const;

  const Analysis& analysis_;
  AddressParts parts_;
  std::unordered_map<ir::Value, size_t> tables_;
};

}  // namespace softwarp::jit

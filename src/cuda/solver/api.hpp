// What every routine of cuSOLVER's dense API shares. The arithmetic is LAPACK's, in workspaces of its own.
#pragma once

#include <cusolverDn.h>

#include <algorithm>
#include <utility>

#include "arity.inc"
#include "shim/blas_options.hpp"
#include "shim/openblas.hpp"
#include "shim/work.hpp"

struct cusolverDnContext : softwarp::shim::Handle {
  // These only permit other methods, so they are kept to be read back.
  cusolverDeterministicMode_t deterministic_mode = CUSOLVER_DETERMINISTIC_RESULTS;
  cusolverMathMode_t math_mode = CUSOLVER_DEFAULT_MATH;
};

namespace softwarp::solver {

using namespace shim;

using Fill = cublasFillMode_t;
using Params = cusolverDnParams_t;

// Checked.
Shape matrix(int rows, int columns, int ld, std::string_view ld_name = "lda");
inline Shape triangle(int n, int ld, std::string_view ld_name = "lda") { return some_of(matrix(n, n, ld, ld_name)); }

// A size of the generic API, as LAPACK takes it.
int narrowed(int64_t size);
char job_letter(cusolverEigMode_t mode);

// `body` gives the `info` of each problem of a batch.
void submit(Work& work, int* info, const std::function<int(int)>& body, int count = 1);

void require_uniform(cudaDataType type, std::initializer_list<cudaDataType> others);

// Calls a template with a zero of the one type that a generic routine's matrices have.
void with_type(cudaDataType type, std::initializer_list<cudaDataType> others, auto visitor) {
  require_uniform(type, others);
  with_arithmetic_type(type, visitor);
}

// No routine uses its workspace, but programs allocate it, and take a size of 0 for a failure. In every typed routine,
// the last `int*` is for the size, and in every generic one the two `size_t*` are.
class SizeQuery {
 public:
  void take(const auto&) {}

  void take(int* elements) { elements_ = elements; }
  void take(size_t* bytes);
  void answer() const;

 private:
  bool has_bytes_ = false;
  int* elements_ = nullptr;
};

void give_size(const Handle&, auto... arguments) {
  SizeQuery query;
  (query.take(arguments), ...);
  query.answer();
}

}  // namespace softwarp::solver

// These define a routine for each type. In some, the complex ones have another name.
#define TYPED(MACRO, real, complex, function) \
  MACRO(cusolverDnS##real, function)          \
  MACRO(cusolverDnD##real, function)          \
  MACRO(cusolverDnC##complex, function)       \
  MACRO(cusolverDnZ##complex, function)
#define WITH_SIZE(name, function) \
  ENTRY(name, function)           \
  ENTRY(name##_bufferSize, softwarp::solver::give_size)
#define ROUTINES(name, function) TYPED(WITH_SIZE, name, name, function)

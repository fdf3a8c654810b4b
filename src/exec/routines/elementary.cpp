// Elementary functions in binary64, which variable precision rounds to its format.
#include <cmath>

#include "exec/routine.hpp"

namespace softwarp::exec {
namespace {

void apply(const RoutineCall& call, double (*function)(double)) {
  for (const unsigned lane : LanesOf(call.mask)) call.results[0].f64[lane] = function(call.args[0].f64[lane]);
}

}  // namespace

void double_sine(const RoutineCall& call) { apply(call, std::sin); }

void double_cosine(const RoutineCall& call) { apply(call, std::cos); }

void double_log2(const RoutineCall& call) { apply(call, std::log2); }

void double_exp2(const RoutineCall& call) { apply(call, std::exp2); }

void double_tanh(const RoutineCall& call) { apply(call, std::tanh); }

}  // namespace softwarp::exec

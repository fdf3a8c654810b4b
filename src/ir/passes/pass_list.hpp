// A pipeline is a list of named passes, so that each stage can be verified and shown.
#pragma once

#include <string_view>
#include <vector>

#include "ir/verify.hpp"
#include "support/settings.hpp"

namespace softwarp::ir {

template <typename State>
struct Pass {
  std::string_view name;
  unsigned needs;  // Forms
  unsigned leaves;
  void (*run)(State& state);
};

template <typename State, size_t count>
constexpr bool meets_needs(unsigned forms, const Pass<State> (&passes)[count]) {
  for (const Pass<State>& pass : passes) {
    if (pass.needs & ~forms) return false;
    forms = pass.leaves;
  }
  return true;
}

template <typename State, size_t count, typename Watcher>
void run_passes(const Pass<State> (&passes)[count], State& state, const Watcher& watcher) {
  for (const Pass<State>& pass : passes) {
    pass.run(state);
    if (settings().verifies) verify_after(pass.name, state.kernel(), pass.leaves);
    if (watcher) watcher(pass.name, state.kernel());
  }
}

template <typename State, size_t count>
std::vector<std::string_view> names_of(const Pass<State> (&passes)[count]) {
  std::vector<std::string_view> names;
  for (const Pass<State>& pass : passes) names.push_back(pass.name);
  return names;
}

}  // namespace softwarp::ir

#include "lower/builtins.hpp"
#include "ir/routines.hpp"

namespace softwarp::lower {
namespace {

using ir::RoutineId;
using Arguments = std::span<const Value>;
using Results = std::vector<Value>;

constexpr uint64_t kMallocAlignment = 16;

Results call_vprintf(Context& c, Arguments args) {
  return {c.routine(RoutineId::Printf, Type::B32, {args[0], args[1]})};
}

// The last argument is the size of a character, which is always 1.
Results call_assertfail(Context& c, Arguments args) {
  return c.routine(RoutineId::FailAssertion, std::span<const Type>(), {args[0], args[1], args[2], args[3]});
}

Results call_malloc(Context& c, Arguments args) {
  return {
      c.routine(RoutineId::HeapAllocate, Type::B64, {args[0], args.size() > 1 ? args[1] : c.u64(kMallocAlignment)})};
}

Results call_free(Context& c, Arguments args) {
  return c.routine(RoutineId::HeapFree, std::span<const Type>(), {args[0]});
}

// The handle of a graph's condition is the address of its value.
Results call_set_conditional(Context& c, Arguments args) {
  c.effect(ir::Op::Store, {c.guard(), args[0], args[1]}, ir::Access{.bytes = 4, .internal = true});
  return {};
}

Results call_nest(Context& c, Arguments args) {
  return {c.routine(RoutineId::Nest, Type::B64, {args[0], args[1], args[2], args[3], args[4], args[5]})};
}

constexpr Builtin kBuiltins[] = {
    {"__softwarp_nest", "d:wddddd", call_nest},
    {"vprintf", "w:dd", call_vprintf},
    {"__assertfail", ":ddwdd", call_assertfail},
    {"malloc", "d:d", call_malloc},
    {"__cuda_syscall_aligned_malloc", "d:dd", call_malloc},
    {"free", ":d", call_free},
    {"cudaGraphSetConditional", ":dw", call_set_conditional},
};

}  // namespace

const Builtin* find_builtin(std::string_view name) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace softwarp::lower

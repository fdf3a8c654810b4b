#include "jit/compiler.hpp"

namespace softwarp::jit {

Specialization Specialization::of(const exec::Launch& launch, bool) { return {launch.block}; }
std::unique_ptr<exec::Code> load_cached(const ir::Function&, const Specialization&) { return nullptr; }
std::unique_ptr<exec::Code> compile(const ir::Function&, const Specialization&) {
  fail(Failure::Unsupported, "this build has no JIT");
}
std::string final_ir(const ir::Function&, const Specialization&) {
  fail(Failure::Unsupported, "this build has no JIT");
}
std::string assembly(const ir::Function&, const Specialization&) {
  fail(Failure::Unsupported, "this build has no JIT");
}

}  // namespace softwarp::jit

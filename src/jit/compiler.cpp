#include "jit/compiler.hpp"

#include <chrono>

#include "ir/text.hpp"
#include "jit/backend.hpp"
#include "jit/build_id.hpp"
#include "jit/cache.hpp"
#include "jit/passes/pipeline.hpp"
#include "support/demangle.hpp"
#include "support/settings.hpp"

namespace softwarp::jit {
namespace {

std::string cache_key(const ir::Function& kernel, const Specialization& s, Tier tier) {
  std::string key = build_id() + fmt::format("{} {} {} {} {} {} {} {} {}\n", target().cpu, target().features, s.block.x,
                                             s.block.y, s.block.z, s.precision.significand, s.precision.exponent_min,
                                             s.precision.exponent_max, s.has_long_grid);
  key += fmt::format("{} {} {} {}\n", s.cluster.x, s.cluster.y, s.cluster.z, int(tier));
  key += ir::print(kernel);
  // Faults name these.
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Inst& inst : block.insts) key.append(reinterpret_cast<const char*>(&inst.site), sizeof inst.site);
  }
  return key;
}

}  // namespace

Specialization Specialization::of(const exec::Launch& launch, bool reads_precision) {
  return {launch.block, reads_precision ? launch.precision : exec::Precision{}, launch.grid.x >= kLongGrid,
          launch.cluster};
}

std::unique_ptr<exec::Code> load_cached(const ir::Function& kernel, const Specialization& specialization, Tier tier) {
  const std::optional<std::string> object =
      settings().cache ? Cache().find(cache_key(kernel, specialization, tier)) : std::nullopt;
  if (!object) return nullptr;
  if (settings().verbose) report(fmt::format("loaded {} from the cache", demangle(kernel.name)));
  return load_object(*object, kernel.name);
}

std::unique_ptr<exec::Code> compile(const ir::Function& kernel, const Specialization& specialization, Tier tier) {
  const auto start = std::chrono::steady_clock::now();
  const std::string object =
      generate(plan_kernel(kernel, specialization, target().machine, tier), target(), Output::Object);
  std::unique_ptr<exec::Code> code = load_object(object, kernel.name);
  if (settings().cache) Cache().store(cache_key(kernel, specialization, tier), object);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (settings().verbose)
    report(fmt::format("compiled {}{} in {:.3f} s", demangle(kernel.name), tier == Tier::Quick ? " quickly" : "",
                       time.count()));
  return code;
}

std::string assembly(const ir::Function& kernel, const Specialization& specialization) {
  const Target& chosen = target(Output::Assembly);
  return generate(plan_kernel(kernel, specialization, chosen.machine), chosen, Output::Assembly);
}

std::string ir_after(std::string_view pass, const ir::Function& kernel, const Specialization& specialization) {
  std::string text;
  Plan plan{specialization, target(Output::Assembly).machine, kernel};
  run_pipeline(plan, ir::print_after(pass, text));
  return text;
}

}  // namespace softwarp::jit

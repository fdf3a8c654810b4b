#include "jit/backend.hpp"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <map>

#include "jit/emit/emitter.hpp"
#include "jit/llvm_passes.hpp"
#include "support/demangle.hpp"
#include "support/settings.hpp"

namespace softwarp::jit {
namespace {

constexpr size_t kHugeBlockCount = 10'000;  // of LLVM's
constexpr size_t kMaxKernel = 500'000;      // whose spills still fit a thread's stack

// Our scheduler has chosen the order, and LLVM's, or its sinking, would undo it. This LLVM is ours alone, so its
// options are too.
void start_llvm() {
  // By default LLVM aborts the process.
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  llvm::install_fatal_error_handler([](void*, const char* why, bool) { fail(Failure::Internal, "LLVM: {}", why); });
  const char* const options[] = {"softwarp",
                                 "-enable-misched=false",
                                 "-pre-RA-sched=source",
                                 "-disable-lsr",
                                 "-disable-cgp",
                                 "-disable-machine-sink",
                                 "-disable-hoisting-to-hotter-blocks=all"};
  llvm::cl::ParseCommandLineOptions(std::size(options), options);
}

Target find_target(Output output) {
#ifdef __aarch64__
  return arm_target(settings().cpu, output);
#else
  return x86_target(settings().cpu, output);
#endif
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  std::string error;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(target.triple, error);
  if (!found) fail(Failure::Internal, "{}", error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      found->createTargetMachine(target.triple, target.cpu, target.features, options, llvm::Reloc::PIC_,
                                 llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

struct Job {
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"softwarp", context};
  llvm::SmallVector<char> code;
  llvm::raw_svector_ostream stream{code};
  llvm::legacy::PassManager sharing;
  llvm::legacy::PassManager passes;
};

std::string run(Job& job, const Plan& plan, const Target& target, Output output) {
  llvm::Module& module = job.module;
  job.context.setDiscardValueNames(true);
  module.setTargetTriple(target.triple);
  module.setDataLayout(job.machine->createDataLayout());
  emit_kernel(plan, *target.instruction_set, module);

  // LLVM would abort the process on malformed IR.
  std::string faults;
  llvm::raw_string_ostream fault_stream(faults);
  if (llvm::verifyModule(module, &fault_stream))
    fail(Failure::Internal, "malformed code for {}: {}", plan.function.name, faults);

  // Our own passes have done most of what LLVM's could, in far less time.
  llvm::Function& kernel = *module.getFunction(kEntrySymbol);
  promote_cells(kernel);
  job.sharing.add(llvm::createEarlyCSEPass());
  job.sharing.run(module);
  sink_addresses(kernel);
  if (!plan.machine.has_mask_registers) widen_predicates(kernel);
  target.instruction_set->finish(kernel);

  // The good register allocator, and the passes on loops, take more than linear time.
  const bool is_huge = plan.instructions > kHugeKernel || kernel.size() > kHugeBlockCount;
  if (is_huge && settings().verbose) {
    report(fmt::format("kernel {} is compiled without optimisation, since it has {} operations in {} blocks",
                       demangle(plan.function.name), plan.instructions, kernel.size()));
  }
  job.machine->setOptLevel(is_huge || plan.is_quick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less);
  job.passes.add(llvm::createTargetTransformInfoWrapperPass(job.machine->getTargetIRAnalysis()));
  job.passes.add(llvm::createDeadCodeEliminationPass());
  const auto kind = output == Output::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
  if (job.machine->addPassesToEmitFile(job.passes, job.stream, nullptr, kind))
    fail(Failure::Internal, "LLVM cannot write code for {}", target.triple);
  job.passes.run(module);
  return {job.code.begin(), job.code.end()};
}

}  // namespace

const Target& target(Output output) {
  if (output == Output::Assembly) {
    static const Target for_reading = find_target(output);
    return for_reading;
  }
  static const Target for_running = find_target(output);
  return for_running;
}

void require_llvm() { [[maybe_unused]] static const bool is_started = (start_llvm(), true); }

std::string generate(const Plan& plan, const Target& target, Output output) {
  if (plan.instructions > kMaxKernel) {
    fail(Failure::Limit, "kernel {} has {} operations, past the JIT's limit of {}; the interpreter can run it",
         plan.function.name, plan.instructions, kMaxKernel);
  }
  require_llvm();
  // Making one takes longer than compiling a small kernel does.
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[target.cpu + target.features];
  if (!machine) machine = make_machine(target);
  // An exception leaves LLVM's objects unfit even to be destroyed, so then they are leaked.
  Job* job = new Job{std::move(machine)};
  std::string code = run(*job, plan, target, output);
  machine = std::move(job->machine);
  delete job;
  return code;
}

}  // namespace softwarp::jit

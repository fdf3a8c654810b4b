// x86-64 with AVX2, or with AVX-512.
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <mutex>

#include "jit/targets/instruction_set.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

class X86 final : public InstructionSet {
 public:
  // Left to itself, LLVM packs an AVX2 mask down to bytes first.
  Value* to_bits(CodeBuilder& b, Value* predicate) const override {
    if (is_wide(b)) return b.CreateBitCast(predicate, b.getIntNTy(b.lanes));
    Value* signs = b.as_real(b.CreateSExt(predicate, b.vector(b.getInt32Ty())));
    return b.CreateTrunc(b.CreateIntrinsic(Intrinsic::x86_avx_movmsk_ps_256, {}, {signs}), b.getIntNTy(b.lanes));
  }

  Value* permute(CodeBuilder& b, const Values& parts, Value* sources) const override {
    if (is_wide(b)) return b.CreateIntrinsic(Intrinsic::x86_avx512_vpermi2var_d_512, {}, {parts[0], sources, parts[1]});
    const auto from = [&](size_t part) {
      return b.CreateIntrinsic(Intrinsic::x86_avx2_permd, {}, {parts[part], sources});
    };
    const auto has_bit = [&](unsigned bit) { return b.CreateIsNeg(b.CreateShl(sources, 31 - bit)); };
    return b.CreateSelect(has_bit(4), b.CreateSelect(has_bit(3), from(3), from(2)),
                          b.CreateSelect(has_bit(3), from(1), from(0)));
  }

  Value* dot_bytes(CodeBuilder& b, Value* sum, Value* x, bool x_is_signed, Value* y) const override {
    const auto id = is_wide(b) ? Intrinsic::x86_avx512_vpdpbusd_512 : Intrinsic::x86_avx512_vpdpbusd_256;
    return b.CreateIntrinsic(id, {}, {sum, x_is_signed ? y : x, x_is_signed ? x : y});
  }

  Value* add_pairs_of_products(CodeBuilder& b, Value* x, Value* y) const override {
    return b.CreateIntrinsic(is_wide(b) ? Intrinsic::x86_avx512_pmaddw_d_512 : Intrinsic::x86_avx2_pmadd_wd, {},
                             {x, y});
  }

  Value* dot_small_bytes(CodeBuilder& b, Value* x, Value* y) const override {
    llvm::Type* bytes = llvm::FixedVectorType::get(b.getInt8Ty(), 4 * b.lanes);
    const auto id = is_wide(b) ? Intrinsic::x86_avx512_pmaddubs_w_512 : Intrinsic::x86_avx2_pmadd_ub_sw;
    Value* pairs = b.CreateIntrinsic(id, {}, {b.CreateBitCast(x, bytes), b.CreateBitCast(y, bytes)});
    return add_pairs_of_products(b, pairs, llvm::ConstantInt::get(pairs->getType(), 1));
  }

  Value* with_rounding(CodeBuilder& b, ir::Op op, Rounding rounding, Values operands) const override {
    constexpr unsigned kModes[] = {0, 3, 1, 2};
    constexpr unsigned kNoExceptions = 8;
    constexpr std::pair<ir::Op, Intrinsic::ID> kInstructions[] = {{ir::Op::FAdd, Intrinsic::x86_avx512_add_ps_512},
                                                                  {ir::Op::FSub, Intrinsic::x86_avx512_sub_ps_512},
                                                                  {ir::Op::FMul, Intrinsic::x86_avx512_mul_ps_512},
                                                                  {ir::Op::FFma, Intrinsic::x86_avx512_vfmadd_ps_512},
                                                                  {ir::Op::FDiv, Intrinsic::x86_avx512_div_ps_512}};
    operands.push_back(b.getInt32(kModes[size_t(rounding)] | kNoExceptions));
    for (const auto& [each, id] : kInstructions) {
      if (each == op) return b.CreateIntrinsic(id, {}, operands);
    }
    return InstructionSet::with_rounding(b, op, rounding, operands);
  }

 private:
  static bool is_wide(const CodeBuilder& b) { return b.lanes == 16; }
};

void start() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  const char* const options[] = {"softwarp", "-disable-x86-domain-reassignment", "-x86-cmov-converter=false"};
  llvm::cl::ParseCommandLineOptions(std::size(options), options);
}

llvm::StringMap<bool> features_of(const std::string& cpu, Output output) {
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  if (cpu.empty()) return host;
  if (llvm::X86::parseArchX86(cpu, true) == llvm::X86::CK_None) {
    fail(Failure::InvalidInput, "SOFTWARP_CPU is '{}', which is no x86-64 processor that LLVM knows; try x86-64-v3",
         cpu);
  }
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  llvm::StringMap<bool> features;
  for (const llvm::StringRef name : names)
    features[name] = output == Output::Assembly || host.lookup(name) || !host.contains(name);
  return features;
}

}  // namespace

Target x86_target(const std::string& cpu, Output output) {
  static const X86& instruction_set = *new X86;
  static std::once_flag has_started;
  std::call_once(has_started, start);

  const llvm::StringMap<bool> features = features_of(cpu, output);
  Target found{&instruction_set, "x86_64-unknown-linux-gnu", cpu.empty() ? llvm::sys::getHostCPUName().str() : cpu};
  if (!features.lookup("avx2") || !features.lookup("fma") || !features.lookup("f16c"))
    fail(Failure::Unsupported, "the JIT needs AVX2, FMA and F16C, which {} lacks", found.cpu);
  std::vector<std::string> flags;
  for (const auto& feature : features) flags.push_back((feature.second ? "+" : "-") + feature.first().str());
  std::sort(flags.begin(), flags.end());
  for (const std::string& flag : flags) found.features += flag + ",";
  // Otherwise LLVM gathers with a branch for each lane, which takes ages to compile.
  found.features += "+fast-gather,-prefer-no-gather,-prefer-no-scatter";
  // One permute with a table beats two without, on every processor that runs this.
  found.features += ",+fast-variable-crosslane-shuffle,+fast-variable-perlane-shuffle";

  const bool is_wide = features.lookup("avx512vl") && features.lookup("avx512bw") && features.lookup("avx512dq");
  if (is_wide) found.machine = {.lanes = 16, .registers = 32, .has_mask_registers = true, .embeds_rounding = true};
  if (features.lookup(is_wide ? "avx512vnni" : "avxvnni")) found.machine.dots = Machine::Dots::Mixed;
  return found;
}

}  // namespace softwarp::jit

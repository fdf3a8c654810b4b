#include "check/remarks.hpp"

#include <algorithm>
#include <utility>

#include "check/stored_byte.hpp"
#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/remark.hpp"
#include "ir/routines.hpp"

namespace softwarp::check {
namespace {

using ir::Op;

// A store does not say which kind of float it holds, if any. A GPU makes one NaN of each narrow kind.
bool may_be_non_finite(uint64_t bits, unsigned bytes, bool has_halves) {
  const uint64_t size = bits & ~(uint64_t{1} << (8 * bytes - 1));
  if (bytes == 2) return has_halves && (bits == INT16_MAX || size == 0x7c00 || size == 0x7f80);
  if (bytes == 4 && (bits == INT32_MAX || size == 0x7f800000)) return true;
  if (bytes == 8 && (size == uint64_t{0x7ff0} << 48 || size == uint64_t{0x7ff8} << 48)) return true;
  if (bytes < 4) return false;
  const unsigned half = 4 * bytes;
  return may_be_non_finite(bits >> half, bytes / 2, has_halves) ||
         may_be_non_finite(bits & ~(UINT64_MAX << half), bytes / 2, has_halves);
}

bool computes(Op op) {
  constexpr Op kOthers[] = {Op::Add,  Op::Sub,  Op::Mul,  Op::MinS, Op::MinU,
                            Op::MaxS, Op::MaxU, Op::SToF, Op::UToF, Op::Mma};
  return ir::has(op, ir::kArithmetic) || std::ranges::find(kOthers, op) != std::end(kOthers);
}

}  // namespace

void Remarks::take(BlockState& block, const exec::Step& step) {
  const exec::Mask lanes = interp::taking_part(step);
  if (!lanes) return;
  const auto kind = ir::Remark(step.inst.attribute.as<ir::RoutineUse>().variant);
  if (kind == ir::Remark::MisalignedMatrix) return report_matrix(step, std::countr_zero(lanes));
  if (block.first) return;
  const auto names_half = [](const std::string& text) {
    return text.find(".f16") != text.npos || text.find(".bf16") != text.npos;
  };
  block.first = {kind == ir::Remark::MakesNaN, std::ranges::any_of(subject_.unit.strings, names_half),
                 thread_of(step.warp, std::countr_zero(lanes)), step.inst.site};
}

void Remarks::report_matrix(const exec::Step& step, unsigned lane) {
  reporter_.add(Kind::Misaligned, step.inst.site, 0, [&] {
    const uint32_t excess = static_cast<const uint32_t*>(step.args[1])[lane] % ir::kMatrixAlignment;
    const uint32_t stride = static_cast<const uint32_t*>(step.args[2])[lane];
    return Finding(Kind::Misaligned, "misaligned access to a matrix",
                   {reporter_.event("Access", thread_of(step.warp, lane), step.inst.site)},
                   excess ? fmt::format("Its address is {} past a multiple of {}.", excess, ir::kMatrixAlignment)
                          : fmt::format("Its stride of {} bytes is no multiple of {}.", stride, ir::kMatrixAlignment));
  });
}

void Remarks::look_for_nan(BlockState& block, const interp::MemoryAccess& access) {
  const unsigned size = access.mode.bytes;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    for (uint64_t at = access.addresses[lane]; at < access.addresses[lane] + access.bytes; at += size) {
      uint64_t bits = 0;
      for (unsigned byte = 0; byte < size; ++byte) {
        bits |= uint64_t(stored_byte(subject_.function, access, lane, at + byte)) << 8 * byte;
      }
      if (!may_be_non_finite(bits, size, block.first->has_halves)) continue;
      block.is_reported = true;
      // One finding for the launch.
      return reporter_.add(Kind::NotFinite, 0, 0, [&] {
        return Finding(Kind::NotFinite,
                       block.first->is_nan ? "a NaN is made from numbers" : "an infinity is made from finite values",
                       {reporter_.event("First made", block.first->thread, block.first->site),
                        reporter_.event("It or another is stored", thread_of(access.step.warp, lane), access.site())});
      });
    }
  }
}

// A register that is written on some paths only is left alone: libraries compute with such values, and drop the
// results.
void mark_undefined_registers(ir::Function& function) {
  constexpr auto kDefined = ir::Variable(UINT32_MAX);
  // For each variable and value, the unwritten variable that it is a copy of.
  std::vector<ir::Variable> variables(function.variables.size());
  for (size_t i = 0; i < variables.size(); ++i) variables[i] = ir::Variable(i);
  std::vector<ir::Variable> values(function.value_count(), kDefined);
  std::map<ir::Variable, uint32_t> first_uses;
  for (const ir::BlockId id : ir::reverse_postorder(function)) {
    for (const ir::Inst& inst : function.blocks[id].insts) {
      if (inst.op == Op::Read) values[inst.result()] = variables[inst.attribute.bits()];
      if (inst.op == Op::Write && variables[inst.attribute.bits()] != kDefined)
        variables[inst.attribute.bits()] = values[inst.args[0]];
      for (const ir::Value arg : inst.args) {
        if (values[arg] != kDefined && computes(inst.op)) first_uses.try_emplace(values[arg], inst.site);
      }
    }
  }
  std::vector<ir::Inst> entry = std::exchange(function.blocks[0].insts, {});
  ir::Builder b(function);
  for (const auto& [variable, site] : first_uses) {
    b.set_site(site);
    const ir::RoutineUse use{ir::RoutineId::Undefined, variable};
    b.write(variable, b.emit(Op::Routine, function.variables[variable], {b.boolean(true)}, use));
  }
  std::ranges::move(entry, std::back_inserter(function.blocks[0].insts));
}

}  // namespace softwarp::check

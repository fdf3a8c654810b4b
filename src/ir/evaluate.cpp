#include <algorithm>

#include "ir/float_modes.hpp"
#include "ir/lane_functions.hpp"
#include "support/host/processor.hpp"

namespace softwarp::ir {
namespace {

class Column {
 public:
  void set(Type type, unsigned lane, uint64_t bits) {
    if (type == Type::B1) {
      bytes_[lane / 8] = uint8_t((bytes_[lane / 8] & ~(1U << lane % 8)) | bits << lane % 8);
    } else {
      std::memcpy(&bytes_[lane * width(type) / 8], &bits, width(type) / 8);
    }
  }
  uint64_t get(Type type, unsigned lane) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes_[lane * width(type) / 8], (width(type) + 7) / 8);
    return type == Type::B1 ? bits >> lane % 8 & 1 : bits;
  }
  void* data() { return bytes_; }

 private:
  alignas(64) uint8_t bytes_[8 * kWarpSize] = {};
};

}  // namespace

std::vector<uint64_t> evaluate(const Function& function, const Inst& inst,
                               std::span<const std::span<const uint64_t>> operands) {
  size_t rows = 1;
  for (const auto operand : operands) rows = std::max(rows, operand.size());
  const LaneFunction compute = lane_function(lane_operation(function, inst));
  const host::FloatEnvironment environment(
      host::control_word(flushing(function, inst) == Flushing::On, rounding(inst)));

  std::vector<uint64_t> results(rows);
  Column args[3];
  Column result;
  for (size_t first = 0; first < rows; first += kWarpSize) {
    const auto lanes = unsigned(std::min<size_t>(kWarpSize, rows - first));
    for (size_t i = 0; i < operands.size(); ++i) {
      for (unsigned lane = 0; lane < lanes; ++lane) {
        args[i].set(function.type(inst.args[i]), lane, operands[i][(first + lane) % operands[i].size()]);
      }
    }
    compute(result.data(), args[0].data(), args[1].data(), args[2].data());
    for (unsigned lane = 0; lane < lanes; ++lane)
      results[first + lane] = result.get(function.type(inst.result()), lane);
  }
  return results;
}

}  // namespace softwarp::ir

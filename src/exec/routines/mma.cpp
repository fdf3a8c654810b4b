// Unpacks the fragments into small dense matrices, multiplies those a row at a time, and packs the result.
#include <algorithm>
#include <cmath>
#include <optional>

#include "exec/routine.hpp"
#include "exec/routines/mma_rows.hpp"
#include "ir/mma_layout.hpp"
#include "ir/scalar_operations.hpp"
#include "support/host/processor.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

using ir::Element;
using ir::Fragment;
using ir::kMmaColumns;
using ir::MmaShape;

constexpr unsigned kMaxK = 256;
constexpr unsigned kMaxAccumulators = 32 * kMmaColumns;

// Where a fragment's elements lie in its matrix, which is stored by rows.
class Places {
 public:
  explicit Places(Fragment fragment) : fragment_(fragment), columns_(fragment.columns()) {
    for (unsigned bit = 1; bit < kWarpSize; bit *= 2) {
      const unsigned step = offset(bit, 0);
      for (unsigned lane = 0; lane < bit; ++lane) lanes_[bit + lane] = lanes_[lane] + step;
    }
  }
  unsigned of_lane(unsigned lane) const { return lanes_[lane]; }
  unsigned of_element(unsigned index) const { return offset(0, index); }

 private:
  unsigned offset(unsigned lane, unsigned index) const {
    const ir::Position position = fragment_.position(lane, index);
    return position.row * columns_ + position.column;
  }

  Fragment fragment_;
  unsigned columns_;
  unsigned lanes_[kWarpSize] = {};
};

// These read the element that starts at bit `shift` of each lane's register.
void decode(Element element, const Lanes& reg, unsigned shift, float* values) {
  const auto each = [&](auto convert) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = convert(reg.b32[lane] >> shift);
  };
  switch (element) {
    case Element::F16: return each([](uint32_t bits) { return kHalf.decode(bits); });
    case Element::BF16: return each([](uint32_t bits) { return kBrain.decode(bits); });
    case Element::E4M3: return each([](uint32_t bits) { return kE4M3.decode(bits); });
    case Element::E5M2: return each([](uint32_t bits) { return kE5M2.decode(bits); });
    case Element::TF32: return each([](uint32_t bits) { return kTensorFloat.decode(bits >> 13); });
    default: return each([](uint32_t bits) { return std::bit_cast<float>(bits); });
  }
}

void decode(Element element, const Lanes& reg, unsigned shift, int32_t* values) {
  const unsigned spare = 32 - ir::element_bits(element);
  const uint32_t sign = element == Element::S8 || element == Element::S4 ? 0x80000000 >> spare : 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    values[lane] = int32_t(((reg.b32[lane] >> shift << spare >> spare) ^ sign) - sign);
  }
}

void decode(Element, const Lanes& reg, unsigned, double* values) { std::copy_n(reg.f64, kWarpSize, values); }

// These write element `index` of a lane's fragment of D, in rising order.
void encode(MmaShape shape, float value, unsigned lane, unsigned index, Lanes* registers) {
  if (shape.saturates) value = std::isnan(value) ? 0 : std::clamp(value, -0x1.fffffep127F, 0x1.fffffep127F);
  if (shape.d == Element::F16) {
    uint32_t& reg = registers[index / 2].b32[lane];
    const uint32_t bits = kHalf.encode(value, Rounding::Nearest, shape.saturates);
    reg = index % 2 == 0 ? bits : reg | bits << 16;
  } else {
    registers[index].b32[lane] = std::isnan(value) ? kBinary32.nan() : std::bit_cast<uint32_t>(value);
  }
}

void encode(MmaShape, int32_t value, unsigned lane, unsigned index, Lanes* registers) {
  registers[index].b32[lane] = value;
}

void encode(MmaShape, double value, unsigned lane, unsigned index, Lanes* registers) {
  registers[index].f64[lane] = value;
}

// Returns the registers that follow.
template <typename T>
const Lanes* unpack(Fragment fragment, const Lanes* registers, T* matrix) {
  const Places places(fragment);
  const Element element = fragment.element();
  const unsigned run = fragment.per_register();
  for (unsigned index = 0, count = fragment.elements(); index < count; ++index) {
    T values[kWarpSize];
    decode(element, registers[index / run], index % run * ir::element_bits(element), values);
    T* first = matrix + places.of_element(index);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) first[places.of_lane(lane)] = values[lane];
  }
  return registers + fragment.registers();
}

template <typename T>
class Matrices {
 public:
  Matrices(MmaShape shape, const Lanes* args) : shape_(shape) {
    args = unpack({shape, Fragment::A}, args, a_);
    args = unpack({shape, Fragment::B}, args, b_);
    args = unpack({shape, Fragment::C}, args, c_);
    if (shape.sparse) metadata_ = args->b32;
  }

  // Makes each element of C finish(c, sum), where the sum runs step(a, b, sum) along k from start(c).
  void accumulate(auto start, auto step, auto finish) {
    const Fragment a{shape_, Fragment::A};
    const unsigned depth = a.columns();
    for (unsigned row = 0, rows = a.rows(); row < rows; ++row) {
      const T* b = b_ + row / shape_.m * shape_.k * kMmaColumns;
      T* c = c_ + row * kMmaColumns;
      T sums[kMmaColumns];
      for (unsigned n = 0; n < kMmaColumns; ++n) sums[n] = start(c[n]);
      for (unsigned stored = 0; stored < depth; ++stored) {
        const unsigned k = metadata_ ? ir::sparse_column(shape_, metadata_, {row, stored}) : stored;
        const T factor = a_[row * depth + stored];
        for (unsigned n = 0; n < kMmaColumns; ++n) sums[n] = step(factor, b[k * kMmaColumns + n], sums[n]);
      }
      for (unsigned n = 0; n < kMmaColumns; ++n) c[n] = finish(c[n], sums[n]);
    }
  }

  void accumulate_fused() {
    const auto add_product = [](T a, T b, T sum) -> T {
      if constexpr (sizeof(T) == 8 && !host::kHasGpuFloats)
        return ir::scalar::with_gpu_nan(std::fma(a, b, sum), a, b, sum);
      return std::fma(a, b, sum);
    };
    accumulate([](T c) { return c; }, add_product, [](T, T sum) { return sum; });
  }

  void pack(Lanes* results) const {
    const Fragment d{shape_, Fragment::D};
    const Places places(d);
    for (unsigned index = 0, count = d.elements(); index < count; ++index) {
      const T* first = c_ + places.of_element(index);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        encode(shape_, first[places.of_lane(lane)], lane, index, results);
    }
  }

 private:
  MmaShape shape_;
  const uint32_t* metadata_ = nullptr;
  T a_[16 * kMaxK];
  T b_[kMaxK * kMmaColumns];
  T c_[kMaxAccumulators];
};

void multiply_floats(MmaShape shape, const Lanes* args, Lanes* results) {
  Matrices<float> matrices(shape, args);
  matrices.accumulate_fused();
  matrices.pack(results);
}

void multiply_doubles(MmaShape shape, const Lanes* args, Lanes* results) {
  Matrices<double> matrices(shape, args);
  matrices.accumulate_fused();
  matrices.pack(results);
}

// The products' sum is far too small to overflow before c joins it.
void multiply_integers(MmaShape shape, const Lanes* args, Lanes* results) {
  const auto zero = [](int32_t) { return 0; };
  const auto add = [saturates = shape.saturates](int32_t c, int32_t sum) {
    const auto wrapped = int32_t(uint32_t(c) + uint32_t(sum));
    const bool overflows = ((wrapped ^ c) & (wrapped ^ sum)) < 0;
    return saturates && overflows ? INT32_MAX ^ (c >> 31) : wrapped;
  };
  Matrices<int32_t> matrices(shape, args);
  if (shape.exclusive_or) {
    matrices.accumulate(zero, [](int32_t a, int32_t b, int32_t sum) { return sum + (a ^ b); }, add);
  } else {
    matrices.accumulate(zero, [](int32_t a, int32_t b, int32_t sum) { return sum + a * b; }, add);
  }
  matrices.pack(results);
}

void take_steps(MmaSteps steps, MmaShape shape, const Lanes* args, Lanes* results) {
  Lanes a[4];
  Lanes b[2];
  const Lanes* first_b = args + Fragment{shape, Fragment::A}.registers();
  steps.unpack_a(args, a);
  steps.unpack_b(first_b, b);
  steps.multiply(shape, a, b, first_b + Fragment{shape, Fragment::B}.registers(), results);
}

}  // namespace

void mma(MmaShape shape, const Lanes* args, Lanes* results) {
  std::optional<host::FloatEnvironment> environment;
  if (shape.d != Element::S32) environment.emplace(host::control_word(false, shape.rounding));
  if (const MmaSteps steps = mma_steps(shape); steps.multiply) return take_steps(steps, shape, args, results);
  if (shape.d == Element::S32) return host::vectorized<multiply_integers>()(shape, args, results);
  (shape.d == Element::F64 ? host::vectorized<multiply_doubles>() : host::vectorized<multiply_floats>())(shape, args,
                                                                                                         results);
}

}  // namespace softwarp::exec

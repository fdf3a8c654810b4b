// Part of support/host/vectors.hpp. A vector of eight words is a pair of NEON's registers.
#pragma once

#include <arm_neon.h>

#include <bit>

namespace softwarp::host {

struct QuadPair {
  Quad low, high;
};

inline Quad low(Words words) { return std::bit_cast<QuadPair>(words).low; }
inline Quad high(Words words) { return std::bit_cast<QuadPair>(words).high; }
inline Words join(Quad low, Quad high) { return std::bit_cast<Words>(QuadPair{low, high}); }

inline Words load_twice(const void* from) { return join(load<Quad>(from), load<Quad>(from)); }

template <typename Result, typename Operation, typename... Vectors>
Result in_halves(Operation operation, Vectors... vectors) {
  return Result(join(Quad(operation(low(Words(vectors))...)), Quad(operation(high(Words(vectors))...))));
}

template <int... picks>
Words shuffle_quads(Words a, Words b) {
  return in_halves<Words>([](Quad x, Quad y) { return __builtin_shufflevector(x, y, picks...); }, a, b);
}

inline Floats fma(Floats a, Floats b, Floats c) {
  return in_halves<Floats>(
      [](Quad x, Quad y, Quad z) { return vfmaq_f32(float32x4_t(z), float32x4_t(x), float32x4_t(y)); }, a, b, c);
}
inline Floats canonical(Floats x) {
  return in_halves<Floats>(
      [](Quad bits) {
        return vbslq_u32(vceqq_f32(float32x4_t(bits), float32x4_t(bits)), bits, vdupq_n_u32(INT32_MAX));
      },
      x);
}

inline Floats widen(Halves halves) {
  return Floats(
      join(Quad(vcvt_f32_f16(vget_low_f16(float16x8_t(halves)))), Quad(vcvt_high_f32_f16(float16x8_t(halves)))));
}
inline Halves narrow(Floats x) {
  return Halves(vcvt_high_f16_f32(vcvt_f16_f32(float32x4_t(low(Words(x)))), float32x4_t(high(Words(x)))));
}

inline Words extend(Halves halves) { return join(vmovl_u16(vget_low_u16(halves)), vmovl_high_u16(halves)); }
inline Ints extend_signed(Halves halves) {
  return Ints(join(Quad(vmovl_s16(vget_low_s16(int16x8_t(halves)))), Quad(vmovl_high_s16(int16x8_t(halves)))));
}
inline Halves extend(Octet bytes) { return vmovl_u8(bytes); }
inline Halves extend_signed(Octet bytes) { return Halves(vmovl_s8(int8x8_t(bytes))); }
inline Halves truncate(Words words) { return vuzp1q_u16(uint16x8_t(low(words)), uint16x8_t(high(words))); }

inline Words add_pairs_of_products(Shorts a, Shorts b) {
  const auto add = [](Quad x, Quad y) {
    return vpaddq_s32(vmull_s16(vget_low_s16(int16x8_t(x)), vget_low_s16(int16x8_t(y))),
                      vmull_high_s16(int16x8_t(x), int16x8_t(y)));
  };
  return in_halves<Words>(add, a, b);
}
inline Shorts add_pairs_of_products(Bytes unsigned_bytes, Bytes signed_bytes) {
  const auto a = UnsignedShorts(unsigned_bytes);
  const auto b = Shorts(signed_bytes);
  return Shorts(a & 0xff) * (Shorts(UnsignedShorts(b) << 8) >> 8) + Shorts(a >> 8) * (b >> 8);
}

inline bool is_zero(Words words) { return vmaxvq_u32(low(words) | high(words)) == 0; }

inline void leave_registers() {}

struct Registers {
  using Words = Quad;
  using Reals = float32x4_t;

  template <typename State, typename Op>
  static const Op* start(State& state, const Op* op) {
    const Words none{};
    return follow(state, op, none, none, none, none, none, none, none, none);
  }
  template <typename Link, typename State, typename Op>
  [[gnu::flatten]] static const Op* link(State& state, const Op* op, Words a, Words b, Words c, Words d, Words e,
                                         Words f, Words g, Words h) {
    if constexpr (Link::kLeaves) {
      return Link::leave(state, op);
    } else {
      Words latest[] = {a, b, c, d, e, f, g, h};
      Link::run(state, *op, latest);
      return follow(state, op + 1, latest[0], latest[1], latest[2], latest[3], latest[4], latest[5], latest[6],
                    latest[7]);
    }
  }
  template <typename State, typename Op, typename... Parts>
  static const Op* follow(State& state, const Op* op, Parts... parts) {
    return reinterpret_cast<const Op* (*)(State&, const Op*, Parts...)>(op->link)(state, op, parts...);
  }

  static void fill(Words& a, uint32_t word) { a = vdupq_n_u32(word); }
  static void fma(Words& a, const Words& b, const Words& c) { a = Words(vfmaq_f32(Reals(c), Reals(a), Reals(b))); }
  static uint32_t equal(const Words& a, const Words& b) { return bits_of(vceqq_u32(a, b)); }
  static uint32_t less(const Words& a, const Words& b) { return bits_of(vcltq_s32(int32x4_t(a), int32x4_t(b))); }

 private:
  static uint32_t bits_of(Words holds) { return vaddvq_u32(holds & Words{1, 2, 4, 8}); }
};

using WideRegisters = Registers;

}  // namespace softwarp::host

// The links of a chain, on vectors of the processor's own width. Each hands its result to the next in registers, since
// loading what was just stored takes several times as long as the arithmetic. Their last calls compile to jumps.
#pragma once

#include <immintrin.h>

#include "interp/program.hpp"

namespace softwarp::interp {

// A shortcut, and which of its loads and stores it can do without.
struct Form {
  enum Flag : uint8_t { kFirstIsLatest = 1, kSecondIsImmediate = 2, kThirdIsImmediate = 4, kIsPassedOn = 8 };
  static constexpr unsigned kVariants = 16;

  uint16_t code = 0;

  static constexpr Form of(Shortcut shortcut) { return {uint16_t(unsigned(shortcut) * kVariants)}; }
  constexpr Form with(Flag flag) const { return {uint16_t(code | flag)}; }
  constexpr bool has(Flag flag) const { return code & flag; }
  constexpr Shortcut shortcut() const { return Shortcut(code / kVariants); }
  constexpr bool gives_words() const { return shortcut() != Shortcut::None && shortcut() < Shortcut::Eq; }
  constexpr unsigned operands() const {
    if (shortcut() == Shortcut::None || shortcut() == Shortcut::End) return 0;
    return shortcut() == Shortcut::FFma || shortcut() == Shortcut::Mad ? 3 : 2;
  }
  constexpr bool is_possible() const {
    if (!operands()) return code % kVariants == 0;
    return (operands() == 3 || !has(kThirdIsImmediate)) && (gives_words() || !has(kIsPassedOn));
  }
};

// For a run of steps that are not shortcuts. It is apart from the links, which would have to align the stack for its
// calls.
template <typename Processor>
[[gnu::noinline]] const Step* call_out(Machine& m, const Step* step) {
  for (; step->shortcut == Shortcut::None; ++step) {
    if (m.is_observed && !step->is_arithmetic) return step;
    m.perform(*step);
  }
  return step->shortcut == Shortcut::End ? step : Processor::start(m, step);
}

// The compiler leaves the registers' upper halves dirty after a link, which makes SSE code crawl on Intel's processors.
[[gnu::target("avx")]] inline const Step* finish(const Step* terminator) {
  _mm256_zeroupper();
  return terminator;
}

// Vectors go by reference here: this code is for no particular processor until it is inlined in a link.
template <typename Processor, Form form>
class Performer {
  using Words = typename Processor::Words;
  using Reals = typename Processor::Reals;
  using enum Shortcut;
  static constexpr Shortcut kOp = form.shortcut();
  static constexpr bool kIsNegated = kOp == Ne || kOp == LeS || kOp == LeU;
  static constexpr unsigned kLanes = sizeof(Words) / sizeof(uint32_t);
  static constexpr unsigned kParts = ir::kWarpSize / kLanes;

 public:
  static void run(const Machine& m, const Step& step, Words (&latest)[kParts]) {
    void* to = m.at(step.places[0]);
    const Words* first = m.at<Words>(step.places[1]);
    const Words* second = m.at<Words>(step.places[2]);
    const Words* third = m.at<Words>(step.places[3]);
    Words second_immediate;
    Words third_immediate;
    Processor::fill(second_immediate, step.immediates[0]);
    Processor::fill(third_immediate, step.immediates[1]);
    exec::Mask holds = 0;
#pragma GCC unroll 4
    for (unsigned part = 0; part < kParts; ++part) {
      Words& a = latest[part];
      if (!form.has(Form::kFirstIsLatest)) a = first[part];
      const Words& b = form.has(Form::kSecondIsImmediate) ? second_immediate : second[part];
      if constexpr (form.gives_words()) {
        compute(a, b, form.has(Form::kThirdIsImmediate) ? third_immediate : third[part]);
        if (!form.has(Form::kIsPassedOn)) static_cast<Words*>(to)[part] = a;
      } else {
        holds |= compare(a, b) << part * kLanes;
      }
    }
    if constexpr (!form.gives_words()) *static_cast<exec::Mask*>(to) = kIsNegated ? ~holds : holds;
  }

 private:
  static void compute(Words& a, const Words& b, const Words& c) {
    if constexpr (kOp == Add) a += b;
    if constexpr (kOp == Sub) a -= b;
    if constexpr (kOp == Mul) a *= b;
    if constexpr (kOp == And) a &= b;
    if constexpr (kOp == Or) a |= b;
    if constexpr (kOp == Xor) a ^= b;
    if constexpr (kOp == Shl) a <<= b;
    if constexpr (kOp == ShrU) a >>= b;
    if constexpr (kOp == FAdd) a = Words(Reals(a) + Reals(b));
    if constexpr (kOp == FSub) a = Words(Reals(a) - Reals(b));
    if constexpr (kOp == FMul) a = Words(Reals(a) * Reals(b));
    if constexpr (kOp == FFma) Processor::fma(a, b, c);
    if constexpr (kOp == Mad) a = a * b + c;
  }

  // Before any negation.
  static uint32_t compare(const Words& a, const Words& b) {
    if constexpr (kOp == Eq || kOp == Ne) return Processor::equal(a, b);
    constexpr uint32_t kBias = kOp == LtU || kOp == LeU ? 0x80000000 : 0;
    return kIsNegated ? Processor::less(b ^ kBias, a ^ kBias) : Processor::less(a ^ kBias, b ^ kBias);
  }
};

struct Avx2 {
  using Words = uint32_t __attribute__((vector_size(32)));
  using Reals = __m256;
  using Link = const Step* (*)(Machine&, const Step*, Words, Words, Words, Words);

  [[gnu::target("avx2")]] static const Step* start(Machine& m, const Step* step) {
    return reinterpret_cast<Link>(step->link)(m, step, Words{}, Words{}, Words{}, Words{});
  }
  template <Form form>
  [[gnu::target("avx2,fma"), gnu::flatten]] static const Step* link(Machine& m, const Step* step, Words a, Words b,
                                                                    Words c, Words d) {
    Words latest[] = {a, b, c, d};
    if (form.shortcut() == Shortcut::End) return finish(step);
    if (form.shortcut() == Shortcut::None) return call_out<Avx2>(m, step);
    Performer<Avx2, form>::run(m, *step, latest);
    return reinterpret_cast<Link>(step[1].link)(m, step + 1, latest[0], latest[1], latest[2], latest[3]);
  }

  [[gnu::target("avx2")]] static void fill(Words& a, uint32_t word) { a = Words(_mm256_set1_epi32(int(word))); }
  [[gnu::target("avx2,fma")]] static void fma(Words& a, const Words& b, const Words& c) {
    a = Words(_mm256_fmadd_ps(Reals(a), Reals(b), Reals(c)));
  }
  [[gnu::target("avx2")]] static uint32_t equal(const Words& a, const Words& b) {
    return _mm256_movemask_ps(Reals(_mm256_cmpeq_epi32(__m256i(a), __m256i(b))));
  }
  [[gnu::target("avx2")]] static uint32_t less(const Words& a, const Words& b) {
    return _mm256_movemask_ps(Reals(_mm256_cmpgt_epi32(__m256i(b), __m256i(a))));
  }
};

struct Avx512 {
  using Words = uint32_t __attribute__((vector_size(64)));
  using Reals = __m512;
  using Link = const Step* (*)(Machine&, const Step*, Words, Words);

  [[gnu::target("avx512f")]] static const Step* start(Machine& m, const Step* step) {
    return reinterpret_cast<Link>(step->link)(m, step, Words{}, Words{});
  }
  template <Form form>
  [[gnu::target("avx512f"), gnu::flatten]] static const Step* link(Machine& m, const Step* step, Words a, Words b) {
    Words latest[] = {a, b};
    if (form.shortcut() == Shortcut::End) return finish(step);
    if (form.shortcut() == Shortcut::None) return call_out<Avx512>(m, step);
    Performer<Avx512, form>::run(m, *step, latest);
    return reinterpret_cast<Link>(step[1].link)(m, step + 1, latest[0], latest[1]);
  }

  [[gnu::target("avx512f")]] static void fill(Words& a, uint32_t word) { a = Words(_mm512_set1_epi32(int(word))); }
  [[gnu::target("avx512f")]] static void fma(Words& a, const Words& b, const Words& c) {
    a = Words(_mm512_fmadd_ps(Reals(a), Reals(b), Reals(c)));
  }
  [[gnu::target("avx512f")]] static uint32_t equal(const Words& a, const Words& b) {
    return _mm512_cmpeq_epi32_mask(__m512i(a), __m512i(b));
  }
  [[gnu::target("avx512f")]] static uint32_t less(const Words& a, const Words& b) {
    return _mm512_cmplt_epi32_mask(__m512i(a), __m512i(b));
  }
};

}  // namespace softwarp::interp

// A vector holds one row of B, C or D, with its columns in the order 0 2 4 6 1 3 5 7, which costs the fewest shuffles.
// This file is compiled for the host's vectors, so it calls nothing inline that code for any processor shares.
#include "exec/routines/mma_rows.hpp"

#include "support/host/vectors.hpp"

namespace softwarp::exec {
namespace {

using namespace host;
using ir::Element;
using ir::MmaShape;

constexpr size_t kRows = 8;  // in a band of A, C or D

// Unpacked registers fill all of their Lanes, which have room for 64 words.
const uint32_t* word_at(const Lanes& reg, size_t word) { return reinterpret_cast<const uint32_t*>(&reg) + word; }
Words read(const Lanes& reg, size_t word) { return load<Words>(word_at(reg, word)); }
void write(Lanes& reg, size_t word, Words words) { store(reinterpret_cast<uint32_t*>(&reg) + word, words); }
Quad read_row(const Lanes& reg, size_t row) { return load<Quad>(word_at(reg, 4 * row)); }
void write_row(Lanes& reg, size_t row, Quad words) { store(reg.b32 + 4 * row, words); }

// Each of the four words that a register of B holds of every column.
void read_columns(const Lanes& b, Words (&words)[4]) {
  for (size_t i = 0; i < 4; ++i) words[i] = read(b, 8 * i);
  transpose_quads(words);
}

Halves evens_then_odds(Quad words) {
  return __builtin_shufflevector(Halves(words), Halves(words), 0, 2, 4, 6, 1, 3, 5, 7);
}
Quad interleaved(Halves halves) { return Quad(__builtin_shufflevector(halves, halves, 0, 4, 1, 5, 2, 6, 3, 7)); }

// The first or second element of each word.
template <Element element>
Floats widen_element(Words words, size_t which) {
  if (element == Element::TF32) return Floats(words & ~0x1fffU);
  if (element == Element::BF16) return Floats(which ? words & ~0xffffU : words << 16);
  const auto first = Quad(evens_then_odds(low(words)));
  const auto second = Quad(evens_then_odds(high(words)));
  return widen(Halves(which ? __builtin_shufflevector(first, second, 2, 3, 6, 7)
                            : __builtin_shufflevector(first, second, 0, 1, 4, 5)));
}

template <Element element>
Words widen_eight(const Lanes& reg, size_t at) {
  if (element == Element::TF32) return Words(widen_element<element>(read(reg, 8 * at), 0));
  const auto halves = Halves(read_row(reg, at));
  return element == Element::F16 ? Words(widen(halves)) : extend(halves) << 16;
}

// Leaves each register's elements as floats, row after row. It starts at the end, so as to work in place.
template <Element element, size_t count>
void unpack_rows(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    for (size_t at = element == Element::TF32 ? kRows / 2 : kRows; at--;)
      write(unpacked[reg], 8 * at, widen_eight<element>(registers[reg], at));
  }
}

template <Element element>
constexpr size_t kPerWord = element == Element::TF32 ? 1 : 2;

// Leaves a vector of floats for each row.
template <Element element, size_t count>
void unpack_columns(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    Words words[4];
    read_columns(registers[reg], words);
    for (size_t k = 0; k < 4 * kPerWord<element>; ++k)
      write(unpacked[reg], 8 * k, Words(widen_element<element>(words[k / kPerWord<element>], k % kPerWord<element>)));
  }
}

Words broadcast(const uint32_t* word) { return Words{} + load<uint32_t>(word); }

// `depth` is that of one register.
template <size_t depth, size_t steps>
void multiply_floats(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* results) {
  for (size_t band = 0; band < 2; ++band) {
    Floats sums[kRows];
    for (size_t row = 0; row < kRows; ++row) {
      sums[row] = shape.c == Element::F32 ? Floats(join(read_row(c[2 * band], row), read_row(c[2 * band + 1], row)))
                                          : widen(evens_then_odds(read_row(c[band], row)));
    }
    for (size_t k = 0; k < steps * depth; ++k) {
      const uint32_t* column = word_at(a[k / depth * 2 + band], k % depth);
      const auto factors = Floats(read(b[k / depth], k % depth * 8));
      for (size_t row = 0; row < kRows; ++row)
        sums[row] = host::fma(Floats(broadcast(column + row * depth)), factors, sums[row]);
    }
    for (size_t row = 0; row < kRows; ++row) {
      const Floats sum = canonical(sums[row]);
      if (shape.d == Element::F32) {
        write_row(results[2 * band], row, low(Words(sum)));
        write_row(results[2 * band + 1], row, high(Words(sum)));
      } else {
        write_row(results[band], row, interleaved(narrow(sum)));
      }
    }
  }
}

// The even or the odd bytes, as 16-bit numbers.
Shorts widen_bytes(Words words, size_t which, Element element) {
  const UnsignedShorts top = which ? UnsignedShorts(words) : UnsignedShorts(words) << 8;
  return element == Element::S8 ? Shorts(top) >> 8 : Shorts(top >> 8);
}

Words add_saturating(Words c, Words sum) {
  const Words total = c + sum;
  const auto overflows = Words(Ints((total ^ c) & (total ^ sum)) >> 31);
  const Words limit = Words(Ints(c) >> 31) ^ uint32_t { INT32_MAX };
  return (total & ~overflows) | (limit & overflows);
}

// Quantised weights are mostly small. If all of A fits in six bits, then eight products of -A with signed bytes fit in
// 16, and a multiplication of bytes does twice the work of one of halves. It needs -A unsigned: hence a bias, whose
// share B's unpacking works out.
constexpr uint8_t kBias = 31;

// Leaves a small A as biased bytes, and any other as each register's even bytes and then its odd ones, widened. So that
// the two can be told apart, the first register of a small one is followed by a word that widening cannot make.
constexpr uint32_t kSmallMark = 0x7fff7fff;

template <Element element, bool may_be_small, size_t count>
void unpack_byte_rows(const Lanes* registers, Lanes* unpacked) {
  const auto biased = [&](size_t at) { return Words(kBias - Bytes(read(registers[at / kWarpSize], at % kWarpSize))); };
  Words seen{};
  for (size_t at = 0; at < count * kWarpSize; at += 8) seen |= biased(at);
  if (may_be_small && is_zero(seen & 0xc0c0c0c0)) {
    for (size_t at = 0; at < count * kWarpSize; at += 8) write(unpacked[at / kWarpSize], at % kWarpSize, biased(at));
    return write(unpacked[0], kWarpSize, Words{} + kSmallMark);
  }
  for (size_t at = 0; at < count * kWarpSize; at += 8) {
    const Words words = read(registers[at / kWarpSize], at % kWarpSize);
    for (size_t which = 0; which < 2; ++which)
      write(unpacked[at / kWarpSize], which * kWarpSize + at % kWarpSize, Words(widen_bytes(words, which, element)));
  }
}

// Leaves a vector for each word of the columns, and a fifth with the 16-bit sums that undo a small A's bias.
template <size_t count>
void unpack_byte_columns(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    Words words[4];
    read_columns(registers[reg], words);
    UnsignedShorts undoing{};
    for (size_t i = 0; i < 4; ++i) {
      write(unpacked[reg], 8 * i, words[i]);
      undoing -= UnsignedShorts(add_pairs_of_products(Bytes{} + kBias, Bytes(words[i])));
    }
    write(unpacked[reg], kWarpSize, Words(undoing));
  }
}

// Here a vector holds two rows, and either the even or the odd columns, just as D's registers do.
void add_small_product(const Lanes& a, const Lanes& b, const Lanes* c, Lanes* d) {
  Words columns[5][2];
  for (size_t i = 0; i < 10; ++i) columns[i / 2][i % 2] = load_twice(word_at(b, 4 * i));
  for (size_t at = 0; at < kWarpSize; at += 8) {
    const Words rows = read(a, at);
    UnsignedShorts sums[] = {UnsignedShorts(columns[4][0]), UnsignedShorts(columns[4][1])};
    const auto add = [&](size_t word, Words factors) {
      for (size_t i = 0; i < 2; ++i)
        sums[i] += UnsignedShorts(add_pairs_of_products(Bytes(factors), Bytes(columns[word][i])));
    };
    add(0, shuffle_quads<0, 0, 0, 0>(rows, rows));
    add(1, shuffle_quads<1, 1, 1, 1>(rows, rows));
    add(2, shuffle_quads<2, 2, 2, 2>(rows, rows));
    add(3, shuffle_quads<3, 3, 3, 3>(rows, rows));
    for (size_t i = 0; i < 2; ++i)
      write(d[i], at, read(c[i], at) - add_pairs_of_products(Shorts(sums[i]), Shorts{} + 1));
  }
}

template <size_t bands, size_t steps>
[[gnu::noinline]] void multiply_any_bytes(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* d) {
  Shorts columns[8 * steps];
  for (size_t i = 0; i < 8 * steps; ++i) columns[i] = widen_bytes(read(b[i / 8], i / 2 % 4 * 8), i % 2, shape.b);
  const auto product = [&](size_t band, size_t row) {
    Words sum{};
    for (size_t i = 0; i < 8 * steps; ++i) {
      const Words pair = broadcast(word_at(a[i / 8 * bands + band], i % 2 * kWarpSize + row * 4 + i / 2 % 4));
      sum += add_pairs_of_products(Shorts(pair), columns[i]);
    }
    return sum;
  };
  // Two rows at a time, since the caller's loads would stall on stores of half a vector.
  for (size_t band = 0; band < bands; ++band) {
    for (size_t row = 0; row < kRows; row += 2) {
      const Words rows[] = {product(band, row), product(band, row + 1)};
      const Words sums[] = {join(low(rows[0]), low(rows[1])), join(high(rows[0]), high(rows[1]))};
      for (size_t i = 0; i < 2; ++i) {
        const Words start = read(c[2 * band + i], 4 * row);
        write(d[2 * band + i], 4 * row, shape.saturates ? add_saturating(start, sums[i]) : start + sums[i]);
      }
    }
  }
}

template <size_t bands, size_t steps>
void multiply_bytes(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* d) {
  if (load<uint32_t>(word_at(a[0], kWarpSize)) != kSmallMark)
    return multiply_any_bytes<bands, steps>(shape, a, b, c, d);
  for (size_t step = 0; step < steps; ++step) {
    for (size_t band = 0; band < bands; ++band)
      add_small_product(a[step * bands + band], b[step], (step ? d : c) + 2 * band, d + 2 * band);
  }
}

template <size_t bands, size_t steps>
MmaSteps byte_steps(MmaShape shape) {
  constexpr size_t kCount = bands * steps;
  const bool may_be_small = shape.b == Element::S8 && !shape.saturates;
  return {shape.a == Element::U8 ? unpack_byte_rows<Element::U8, false, kCount>
          : may_be_small         ? unpack_byte_rows<Element::S8, true, kCount>
                                 : unpack_byte_rows<Element::S8, false, kCount>,
          unpack_byte_columns<steps>, multiply_bytes<bands, steps>};
}

template <Element element>
MmaSteps float_steps(MmaShape shape) {
  constexpr size_t kDepth = 4 * kPerWord<element>;
  if (shape.k == kDepth) return {unpack_rows<element, 2>, unpack_columns<element, 1>, multiply_floats<kDepth, 1>};
  return {unpack_rows<element, 4>, unpack_columns<element, 2>, multiply_floats<kDepth, 2>};
}

}  // namespace

MmaSteps mma_steps(MmaShape shape) {
  if (shape.sparse) return {};
  if (shape.a == Element::S8 || shape.a == Element::U8)
    return shape.m == 8 ? byte_steps<1, 1>(shape) : shape.k == 16 ? byte_steps<2, 1>(shape) : byte_steps<2, 2>(shape);
  if (shape.m == 8 || shape.saturates) return {};
  if (shape.a == Element::F16) return float_steps<Element::F16>(shape);
  if (shape.a == Element::BF16) return float_steps<Element::BF16>(shape);
  return shape.a == Element::TF32 ? float_steps<Element::TF32>(shape) : MmaSteps{};
}

}  // namespace softwarp::exec

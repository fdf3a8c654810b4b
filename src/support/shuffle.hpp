#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace softwarp {

// SplitMix64: advances the state and gives its next number.
inline uint64_t next_random(uint64_t& state) {
  uint64_t z = state += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

// Unlike std::shuffle, this gives one seed the same order with every standard library.
template <typename T>
void shuffle(std::span<T> items, uint64_t& state) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[next_random(state) % i]);
}

}  // namespace softwarp

// XORWOW (Marsaglia, 2003), MRG32k3a (L'Ecuyer, 1999) and Philox 4x32-10 (Salmon and others, 2011), with cuRAND's
// seeding and order. A GPU's threads each own a far-apart subsequence, and take turns to give results.
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "sequence.hpp"

namespace softwarp::rand {
namespace {

double to_uniform_53(uint32_t low, uint32_t high) { return double(low ^ uint64_t{high} << 21) * 0x1p-53 + 0x1p-54; }

template <typename T>
std::array<T, 2> box_muller(T size, T turn) {
  const T radius = std::sqrt(-2 * std::log(size));
  const T angle = turn * T(2 * std::numbers::pi);
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

// For a step that is linear: a Matrix has `*`, for a state and for its own kind.
template <typename Matrix, typename State>
State advanced(State state, Matrix step, uint64_t count) {
  for (; count != 0; count >>= 1, step = step * step) {
    if (count & 1) state = step * state;
  }
  return state;
}

class Xorwow {
 public:
  static constexpr size_t kThreads = 4096;

  static std::vector<Xorwow> threads(uint64_t seed, uint64_t rounds) {
    const uint32_t low = (uint32_t(seed) ^ 0xaad26b49) * 1099087573U;
    const uint32_t high = (uint32_t(seed >> 32) ^ 0xf7dcefdd) * 2591861531U;
    Xorwow thread;
    thread.words_ = {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low};
    thread.words_ = advanced(thread.words_, Matrix::power_of_two(0), rounds);
    thread.counter_ = 6615241 + low + high + rounds * kIncrement;
    static const Matrix kNextThread = Matrix::power_of_two(67);
    std::vector<Xorwow> all;
    for (; all.size() < kThreads; thread.words_ = kNextThread * thread.words_) all.push_back(thread);
    return all;
  }

  uint32_t bits() {
    words_ = shifted(words_);
    counter_ += kIncrement;
    return words_[4] + counter_;
  }
  float uniform() { return to_uniform(bits()); }
  double uniform_double() {
    const uint32_t low = bits();
    return to_uniform_53(low, bits());
  }

 private:
  using Words = std::array<uint32_t, 5>;
  static constexpr uint32_t kIncrement = 362437;

  static Words shifted(const Words& v) {
    const uint32_t t = v[0] ^ v[0] >> 2;
    return {v[1], v[2], v[3], v[4], v[4] ^ v[4] << 4 ^ t ^ t << 1};
  }

  // Over the field of two elements.
  struct Matrix {
    static Matrix power_of_two(int exponent) {
      Matrix step{};
      for (size_t bit = 0; bit < step.columns.size(); ++bit) {
        step.columns[bit][bit / 32] = 1U << bit % 32;
        step.columns[bit] = shifted(step.columns[bit]);
      }
      for (int i = 0; i < exponent; ++i) step = step * step;
      return step;
    }
    Words operator*(const Words& state) const {
      Words result{};
      for (size_t bit = 0; bit < columns.size(); ++bit) {
        const uint32_t mask = -(state[bit / 32] >> bit % 32 & 1);
        for (size_t i = 0; i < result.size(); ++i) result[i] ^= columns[bit][i] & mask;
      }
      return result;
    }
    Matrix operator*(Matrix other) const {
      for (Words& column : other.columns) column = *this * column;
      return other;
    }

    std::array<Words, 160> columns;
  };

  Words words_;
  uint32_t counter_;
};

// One of the two recurrences of MRG32k3a.
template <uint64_t modulus>
struct Recurrence {
  using State = std::array<uint64_t, 3>;

  State operator*(const State& state) const {
    State result{};
    for (size_t i = 0; i < 3; ++i) {
      for (size_t j = 0; j < 3; ++j) result[i] = (result[i] + columns[j][i] * state[j]) % modulus;
    }
    return result;
  }
  Recurrence operator*(Recurrence other) const {
    for (State& column : other.columns) column = *this * column;
    return other;
  }
  Recurrence to_next_thread() const {
    Recurrence step = *this;
    for (int i = 0; i < 76; ++i) step = step * step;
    return step;
  }

  std::array<State, 3> columns;
};

class Mrg32k3a {
 public:
  static constexpr size_t kThreads = 81920;

  static std::vector<Mrg32k3a> threads(uint64_t seed, uint64_t rounds) {
    constexpr uint64_t kDefault = 12345;
    const uint64_t low = kDefault * (seed == 0 ? 1 : uint32_t(seed) ^ 0x55555555);
    const uint64_t high = kDefault * (seed == 0 ? 1 : uint32_t(seed >> 32) ^ 0xaaaaaaaa);
    Mrg32k3a thread;
    thread.first_ = advanced(State{low % kM1, high % kM1, low % kM1}, kFirst, rounds);
    thread.second_ = advanced(State{high % kM2, low % kM2, high % kM2}, kSecond, rounds);
    const auto first_step = kFirst.to_next_thread();
    const auto second_step = kSecond.to_next_thread();
    std::vector<Mrg32k3a> all;
    while (all.size() < kThreads) {
      all.push_back(thread);
      thread.first_ = first_step * thread.first_;
      thread.second_ = second_step * thread.second_;
    }
    return all;
  }

  uint32_t bits() { return uint32_t(next() * 1.000000048662); }  // stretched over 32 bits
  float uniform() { return float(uniform_double()); }
  double uniform_double() { return next() * 2.3283065498378288e-10; }

 private:
  using State = std::array<uint64_t, 3>;
  static constexpr uint64_t kM1 = 4294967087;
  static constexpr uint64_t kM2 = 4294944443;
  static constexpr Recurrence<kM1> kFirst{{{{0, 0, kM1 - 810728}, {1, 0, 1403580}, {0, 1, 0}}}};
  static constexpr Recurrence<kM2> kSecond{{{{0, 0, kM2 - 1370589}, {1, 0, 0}, {0, 1, 527612}}}};

  double next() {
    first_ = {first_[1], first_[2], (1403580 * first_[1] + 810728 * (kM1 - first_[0])) % kM1};
    second_ = {second_[1], second_[2], (527612 * second_[2] + 1370589 * (kM2 - second_[0])) % kM2};
    return double(first_[2] - second_[2] + (first_[2] > second_[2] ? 0 : kM1));
  }

  State first_;
  State second_;
};

// In its turn a thread gives one number, or a pair of normal ones.
template <typename Thread>
class Interleaved final : public Sequence {
 public:
  Interleaved(uint64_t seed, uint64_t offset) : seed_(seed), offset_(offset) {}

  uint64_t steps(Variate variate, size_t count) const override { return is_normal(variate) ? count / 2 : count; }

  void generate(Variate variate, uint64_t position, size_t count, void* to) override {
    if (threads_.empty()) {
      threads_ = Thread::threads(seed_, offset_ / Thread::kThreads);
      for (size_t i = 0; i < offset_ % Thread::kThreads; ++i) threads_[i].bits();
    }
    const auto fill = [&](auto draw) {
      auto* results = static_cast<decltype(draw(threads_[0]))*>(to);
      for (uint64_t i = 0, turns = steps(variate, count); i < turns; ++i)
        results[i] = draw(threads_[(position + i) % Thread::kThreads]);
    };
    const auto normal_from = [](auto uniform) {
      return [uniform](Thread& thread) {
        const auto size = (thread.*uniform)();
        return box_muller(size, (thread.*uniform)());
      };
    };
    switch (variate) {
      case Variate::Uniform: return fill([](Thread& thread) { return thread.uniform(); });
      case Variate::UniformDouble: return fill([](Thread& thread) { return thread.uniform_double(); });
      case Variate::Normal: return fill(normal_from(&Thread::uniform));
      case Variate::NormalDouble: return fill(normal_from(&Thread::uniform_double));
      default: return fill([](Thread& thread) { return thread.bits(); });
    }
  }

 private:
  uint64_t seed_;
  uint64_t offset_;
  std::vector<Thread> threads_;
};

// In its turn a thread gives four numbers: floats from one block of words, and doubles from two.
class Philox final : public Sequence {
 public:
  explicit Philox(uint64_t seed) : seed_(seed) {}

  uint64_t steps(Variate, size_t count) const override { return count; }

  void generate(Variate variate, uint64_t position, size_t count, void* to) override {
    if (blocks_.empty()) start_at(position / 4);
    switch (variate) {
      case Variate::Uniform: return fill<float>(position, count, to, false);
      case Variate::UniformDouble: return fill<double>(position, count, to, false);
      case Variate::Normal: return fill<float>(position, count, to, true);
      case Variate::NormalDouble: return fill<double>(position, count, to, true);
      default: return fill<uint32_t>(position, count, to, false);
    }
  }

 private:
  static constexpr uint64_t kThreads = 65536;
  using Block = std::array<uint32_t, 4>;

  void start_at(uint64_t turn) {
    blocks_.assign(kThreads, turn / kThreads);
    for (uint64_t i = 0; i < turn % kThreads; ++i) ++blocks_[i];
  }

  Block block(uint32_t thread, uint64_t index) const {
    Block x = {uint32_t(index), uint32_t(index >> 32), thread, 0};
    uint32_t low_key = seed_;
    uint32_t high_key = seed_ >> 32;
    for (int round = 0; round < 10; ++round, low_key += 0x9e3779b9, high_key += 0xbb67ae85) {
      const uint64_t a = uint64_t{0xd2511f53} * x[0];
      const uint64_t b = uint64_t{0xcd9e8d57} * x[2];
      x = {uint32_t(b >> 32) ^ x[1] ^ low_key, uint32_t(b), uint32_t(a >> 32) ^ x[3] ^ high_key, uint32_t(a)};
    }
    return x;
  }

  template <typename T>
  std::array<T, 4> uniforms(uint32_t thread) const {
    const Block x = block(thread, blocks_[thread]);
    if constexpr (std::is_same_v<T, double>) {
      const Block y = block(thread, blocks_[thread] + 1);
      return {to_uniform_53(x[0], x[1]), to_uniform_53(x[2], x[3]), to_uniform_53(y[0], y[1]),
              to_uniform_53(y[2], y[3])};
    } else if constexpr (std::is_same_v<T, float>) {
      return {to_uniform(x[0]), to_uniform(x[1]), to_uniform(x[2]), to_uniform(x[3])};
    } else {
      return x;
    }
  }

  template <typename T>
  void fill(uint64_t position, size_t count, void* to, bool makes_normal) {
    for (size_t done = 0; done < count;) {
      const uint32_t thread = (position + done) / 4 % kThreads;
      std::array<T, 4> values = uniforms<T>(thread);
      if constexpr (std::is_floating_point_v<T>) {
        for (size_t i = 0; makes_normal && i < 4; i += 2) {
          const std::array<T, 2> pair = box_muller(values[i], values[i + 1]);
          values[i] = pair[0];
          values[i + 1] = pair[1];
        }
      }
      size_t next = (position + done) % 4;
      while (next < 4 && done < count) static_cast<T*>(to)[done++] = values[next++];
      if (next == 4) blocks_[thread] += sizeof(T) / sizeof(uint32_t);
    }
  }

  uint64_t seed_;
  std::vector<uint64_t> blocks_;  // that each thread has used
};

}  // namespace

std::shared_ptr<Sequence> make_xorwow(uint64_t seed, uint64_t offset) {
  return std::make_shared<Interleaved<Xorwow>>(seed, offset);
}
std::shared_ptr<Sequence> make_mrg32k3a(uint64_t seed, uint64_t offset) {
  return std::make_shared<Interleaved<Mrg32k3a>>(seed, offset);
}
std::shared_ptr<Sequence> make_philox(uint64_t seed) { return std::make_shared<Philox>(seed); }

}  // namespace softwarp::rand

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace softwarp::rand {

// What one call asks for. Normal numbers are standard.
enum class Variate : uint8_t { Bits, LongBits, Uniform, UniformDouble, Normal, NormalDouble };

inline bool is_normal(Variate variate) { return variate == Variate::Normal || variate == Variate::NormalDouble; }

// The state of a generator, which a GPU keeps in its memory. It is used in the order of the generator's stream.
class Sequence {
 public:
  virtual ~Sequence() = default;
  // How far a call moves the generator's position.
  virtual uint64_t steps(Variate variate, size_t count) const = 0;
  virtual void generate(Variate variate, uint64_t position, size_t count, void* to) = 0;
};

// These are cheap: a sequence is seeded when it first generates. `offset` is the position that it starts from.
std::shared_ptr<Sequence> make_xorwow(uint64_t seed, uint64_t offset);
std::shared_ptr<Sequence> make_mrg32k3a(uint64_t seed, uint64_t offset);
std::shared_ptr<Sequence> make_philox(uint64_t seed);
std::shared_ptr<Sequence> make_mtgp32(uint64_t seed);
std::shared_ptr<Sequence> make_sobol(unsigned bits, unsigned dimensions);

extern const unsigned kSobolDimensions;
// A word for each bit of the index, for each dimension.
const uint32_t* sobol_directions_32();
const uint64_t* sobol_directions_64();

// Both lie in (0, 1].
inline float to_uniform(uint32_t bits) { return float(bits) * 0x1p-32F + 0x1p-33F; }
inline double to_uniform_double(uint32_t bits) { return bits * 0x1p-32 + 0x1p-32; }

// The standard normal number below which this share of all lie, by the 53 or fewer bits of a fraction.
double normal_quantile(uint64_t fraction, unsigned bits);
// Stores the number that one word gives.
void store_inverted(Variate variate, uint32_t word, void* to, size_t index);

}  // namespace softwarp::rand

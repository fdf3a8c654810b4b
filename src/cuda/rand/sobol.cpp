// Sobol's sequences, with the direction numbers of Joe and Kuo as Boost has them.
#include <bit>
#include <boost/random/detail/sobol_table.hpp>
#include <vector>

#include "sequence.hpp"

namespace softwarp::rand {
namespace {

using Table = boost::random::detail::qrng_tables::sobol;

template <typename Word>
std::vector<Word> make_directions() {
  constexpr int kBits = 8 * sizeof(Word);
  std::vector<Word> all(Table::max_dimension * kBits);
  for (int bit = 0; bit < kBits; ++bit) all[bit] = Word{1} << (kBits - 1 - bit);
  for (size_t dimension = 1; dimension < Table::max_dimension; ++dimension) {
    Word* directions = &all[dimension * kBits];
    const unsigned polynomial = Table::polynomial(dimension - 1);
    const int degree = std::bit_width(polynomial) - 1;
    for (int bit = 0; bit < degree; ++bit)
      directions[bit] = Word{Table::minit(dimension - 1, bit)} << (kBits - 1 - bit);
    for (int bit = degree; bit < kBits; ++bit) {
      directions[bit] = directions[bit - degree] >> degree;
      for (int back = 1; back <= degree; ++back) {
        if (polynomial >> (degree - back) & 1) directions[bit] ^= directions[bit - back];
      }
    }
  }
  return all;
}

template <typename Word>
const Word* directions() {
  static const auto* const all = new std::vector<Word>(make_directions<Word>());
  return all->data();
}

void store_long(Variate variate, uint64_t word, void* to, size_t index) {
  switch (variate) {
    case Variate::LongBits: static_cast<uint64_t*>(to)[index] = word; break;
    case Variate::UniformDouble: static_cast<double*>(to)[index] = double(word >> 11) * 0x1p-53 + 0x1p-54; break;
    case Variate::NormalDouble: static_cast<double*>(to)[index] = normal_quantile(word >> 11, 53); break;
    default: store_inverted(variate, uint32_t(word >> 32), to, index);
  }
}

// All the results of the first dimension come first.
template <typename Word>
class Sobol final : public Sequence {
 public:
  explicit Sobol(unsigned dimensions) : dimensions_(dimensions) {}

  uint64_t steps(Variate, size_t count) const override { return count / dimensions_; }

  void generate(Variate variate, uint64_t position, size_t count, void* to) override {
    constexpr int kBits = 8 * sizeof(Word);
    const size_t points = count / dimensions_;
    for (size_t dimension = 0; dimension < dimensions_; ++dimension) {
      const Word* steps = directions<Word>() + dimension * kBits;
      Word index = position;
      Word word = 0;
      for (Word gray = index ^ index >> 1; gray != 0; gray &= gray - 1) word ^= steps[std::countr_zero(gray)];
      for (size_t i = 0; i < points; ++i) {
        store_word(variate, word, to, dimension * points + i);
        word ^= steps[std::min(std::countr_one(index++), kBits - 1)];
      }
    }
  }

 private:
  static void store_word(Variate variate, Word word, void* to, size_t index) {
    if constexpr (sizeof(Word) == 8) return store_long(variate, word, to, index);
    store_inverted(variate, word, to, index);
  }

  unsigned dimensions_;
};

}  // namespace

const unsigned kSobolDimensions = Table::max_dimension;
const uint32_t* sobol_directions_32() { return directions<uint32_t>(); }
const uint64_t* sobol_directions_64() { return directions<uint64_t>(); }

std::shared_ptr<Sequence> make_sobol(unsigned bits, unsigned dimensions) {
  if (bits == 32) return std::make_shared<Sobol<uint32_t>>(dimensions);
  return std::make_shared<Sobol<uint64_t>>(dimensions);
}

}  // namespace softwarp::rand

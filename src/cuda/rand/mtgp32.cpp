// MTGP32 (Saito and Matsumoto, 2013) of period 2^11213 - 1, with its authors' parameters, which come with cuRAND's
// headers. Each of a GPU's blocks has a generator of its own, and they take turns to give 256 numbers.
#include <cuda_runtime.h>
#include <curand_mtgp32dc_p_11213.h>

#include <array>
#include <vector>

#include "sequence.hpp"

namespace softwarp::rand {
namespace {

class Twister {
 public:
  Twister(const mtgp32_params_fast_t& parameters, uint32_t seed) : parameters_(&parameters) {
    const uint32_t hidden = parameters.tbl[4] ^ parameters.tbl[8] << 16;
    uint32_t filler = hidden + (hidden >> 16);
    filler += filler >> 8;
    words_.fill((filler & 0xff) * 0x01010101);
    words_[0] = seed;
    words_[1] = hidden;
    for (uint32_t i = 1; i < kLength; ++i) words_[i] ^= 1812433253 * (words_[i - 1] ^ words_[i - 1] >> 30) + i;
  }

  uint32_t next() {
    uint32_t x = (at(0) & parameters_->mask) ^ at(1);
    x ^= x << parameters_->sh1;
    const uint32_t y = x ^ at(parameters_->pos) >> parameters_->sh2;
    const uint32_t word = at(kLength) = y ^ parameters_->tbl[y & 15];
    uint32_t temper = at(parameters_->pos - 1);
    temper ^= temper >> 16;
    temper ^= temper >> 8;
    ++oldest_;
    return word ^ parameters_->tmp_tbl[temper & 15];
  }

 private:
  static constexpr uint32_t kLength = 351;

  uint32_t& at(uint32_t index) { return words_[(oldest_ + index) % words_.size()]; }

  const mtgp32_params_fast_t* parameters_;
  std::array<uint32_t, 512> words_;
  uint32_t oldest_ = 0;
};

class Mtgp32 final : public Sequence {
 public:
  explicit Mtgp32(uint64_t seed) : seed_(seed ^ seed >> 32) {}

  uint64_t steps(Variate, size_t count) const override { return count; }

  void generate(Variate variate, uint64_t position, size_t count, void* to) override {
    for (uint32_t i = blocks_.size(); i < kBlocks; ++i)
      blocks_.emplace_back(mtgp32dc_params_fast_11213[i], seed_ + i + 1);
    for (size_t i = 0; i < count; ++i)
      store_inverted(variate, blocks_[(position + i) / kThreads % kBlocks].next(), to, i);
  }

 private:
  static constexpr uint32_t kBlocks = 192;
  static constexpr uint32_t kThreads = 256;

  uint32_t seed_;
  std::vector<Twister> blocks_;
};

}  // namespace

std::shared_ptr<Sequence> make_mtgp32(uint64_t seed) { return std::make_shared<Mtgp32>(seed); }

}  // namespace softwarp::rand

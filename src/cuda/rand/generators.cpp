// cuRAND's host API.
#include <curand.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "arity.inc"
#include "sequence.hpp"
#include "shim/work.hpp"

using namespace softwarp::rand;
using namespace softwarp::shim;

const Statuses softwarp::shim::kStatuses = {
    CURAND_STATUS_INITIALIZATION_FAILED, CURAND_STATUS_OUT_OF_RANGE,      CURAND_STATUS_TYPE_ERROR,
    CURAND_STATUS_LAUNCH_FAILURE,        CURAND_STATUS_ALLOCATION_FAILED, CURAND_STATUS_INTERNAL_ERROR};

struct curandGenerator_st : Object {
  static void enter(const curandGenerator_st* generator) { Object::enter(generator, CURAND_STATUS_NOT_INITIALIZED); }

  bool is_quasirandom() const { return type >= CURAND_RNG_QUASI_DEFAULT; }

  curandRngType_t type;
  std::optional<Handle> device;  // none for a generator on the host
  uint64_t seed = 0;
  uint64_t position = 0;
  unsigned dimensions = 1;
  std::shared_ptr<Sequence> sequence;  // null once an option has changed
};

namespace {

using Generator = curandGenerator_st;

void require_type(bool is_right) {
  if (!is_right) refuse(CURAND_STATUS_TYPE_ERROR, "this type of generator does not take the call");
}

template <bool is_on_device>
void create_generator(curandGenerator_t* result, curandRngType_t type) {
  if (result == nullptr) refuse(CURAND_STATUS_NOT_INITIALIZED);
  if (type == CURAND_RNG_PSEUDO_DEFAULT) type = CURAND_RNG_PSEUDO_XORWOW;
  if (type == CURAND_RNG_QUASI_DEFAULT) type = CURAND_RNG_QUASI_SOBOL32;
  if (type == CURAND_RNG_PSEUDO_MT19937) unsupported("MT19937");
  if (type == CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 || type == CURAND_RNG_QUASI_SCRAMBLED_SOBOL64)
    unsupported("a scrambled Sobol sequence");
  require(type == CURAND_RNG_PSEUDO_XORWOW || type == CURAND_RNG_PSEUDO_MRG32K3A || type == CURAND_RNG_PSEUDO_MTGP32 ||
              type == CURAND_RNG_PSEUDO_PHILOX4_32_10 || type == CURAND_RNG_QUASI_SOBOL32 ||
              type == CURAND_RNG_QUASI_SOBOL64,
          "rng_type", CURAND_STATUS_TYPE_ERROR);
  auto generator = std::make_unique<Generator>();
  generator->type = type;
  if (is_on_device) generator->device.emplace();
  *result = generator.release();
}

void set_generator_stream(Generator& generator, cudaStream_t stream) {
  if (generator.device) generator.device->stream = stream;
}

// As in cuRAND, the position stays, except in a Mersenne twister.
void restart(Generator& generator) {
  generator.sequence = nullptr;
  if (generator.type == CURAND_RNG_PSEUDO_MTGP32) generator.position = 0;
}

void set_seed(Generator& generator, uint64_t seed) {
  require_type(!generator.is_quasirandom());
  generator.seed = seed;
  restart(generator);
}

void set_offset(Generator& generator, uint64_t offset) {
  require_type(generator.type != CURAND_RNG_PSEUDO_MTGP32);
  generator.position = offset;
  restart(generator);
}

void set_ordering(Generator& generator, curandOrdering_t order) {
  const bool is_pseudorandom = order == CURAND_ORDERING_PSEUDO_BEST || order == CURAND_ORDERING_PSEUDO_DEFAULT ||
                               order == CURAND_ORDERING_PSEUDO_LEGACY ||
                               (order == CURAND_ORDERING_PSEUDO_DYNAMIC && generator.device) ||
                               (order == CURAND_ORDERING_PSEUDO_SEEDED && generator.type == CURAND_RNG_PSEUDO_XORWOW);
  require(generator.is_quasirandom() ? order == CURAND_ORDERING_QUASI_DEFAULT : is_pseudorandom, "order");
  restart(generator);
}

void set_dimensions(Generator& generator, unsigned dimensions) {
  constexpr unsigned kMostInCurand = 20000;
  require_type(generator.is_quasirandom());
  require(dimensions >= 1 && dimensions <= kMostInCurand, "num_dimensions");
  if (dimensions > kSobolDimensions)
    unsupported("a sequence of more than " + std::to_string(kSobolDimensions) + " dimensions");
  generator.dimensions = dimensions;
  restart(generator);
}

std::shared_ptr<Sequence> make_sequence(const Generator& generator) {
  switch (generator.type) {
    case CURAND_RNG_PSEUDO_XORWOW: return make_xorwow(generator.seed, generator.position);
    case CURAND_RNG_PSEUDO_MRG32K3A: return make_mrg32k3a(generator.seed, generator.position);
    case CURAND_RNG_PSEUDO_PHILOX4_32_10: return make_philox(generator.seed);
    case CURAND_RNG_PSEUDO_MTGP32: return make_mtgp32(generator.seed);
    default: return make_sobol(generator.type == CURAND_RNG_QUASI_SOBOL32 ? 32 : 64, generator.dimensions);
  }
}

// `finish` turns the variates into the results, in place.
void generate(Generator& generator, Variate variate, const Place& results, size_t count,
              const std::function<void()>& finish = {}) {
  const bool comes_in_pairs = is_normal(variate) && !generator.is_quasirandom();
  if (count % (comes_in_pairs ? 2 : generator.dimensions) != 0) {
    refuse(CURAND_STATUS_LENGTH_NOT_MULTIPLE,
           comes_in_pairs ? "n must be even" : "n must be a multiple of the dimensions");
  }
  if (count == 0) return;
  if (!generator.sequence) generator.sequence = make_sequence(generator);
  const auto body = [=, sequence = generator.sequence, position = generator.position] {
    sequence->generate(variate, position, count, results.at(0));
    if (finish) finish();
  };
  if (generator.device) {
    Work work(*generator.device);
    work.writes("outputPtr", results, {int64_t(count)});
    work.submit(body);
  } else {
    require_on_host(results.pointer, "outputPtr");
    body();
  }
  generator.position += generator.sequence->steps(variate, count);
}

template <typename Word>
void generate_bits(Generator& generator, Word* results, size_t count) {
  constexpr bool is_long = sizeof(Word) == 8;
  require_type(is_long == (generator.type == CURAND_RNG_QUASI_SOBOL64));
  generate(generator, is_long ? Variate::LongBits : Variate::Bits, results, count);
}

template <typename T>
void generate_uniform(Generator& generator, T* results, size_t count) {
  generate(generator, sizeof(T) == 8 ? Variate::UniformDouble : Variate::Uniform, results, count);
}

template <bool is_logarithmic, typename T>
void generate_normal(Generator& generator, T* results, size_t count, T mean, T deviation) {
  generate(generator, sizeof(T) == 8 ? Variate::NormalDouble : Variate::Normal, results, count, [=] {
    for (size_t i = 0; i < count; ++i) {
      const T value = std::fma(results[i], deviation, mean);
      results[i] = is_logarithmic ? std::exp(value) : value;
    }
  });
}

// By inverting the distribution, whose tails beyond ten deviations no 32 bits can reach.
void generate_poisson(Generator& generator, unsigned* results, size_t count, double mean) {
  constexpr double kLargestMean = 400'000;
  require(mean > 0 && mean <= kLargestMean, "lambda");
  generate(generator, Variate::Bits, results, count, [=] {
    const double reach = 10 * std::sqrt(mean) + 10;
    const unsigned least = std::max(mean - reach, 0.0);
    std::vector<double> sums;
    double sum = 0;
    for (double k = least; k < mean + reach; ++k)
      sums.push_back(sum += std::exp(k * std::log(mean) - mean - std::lgamma(k + 1)));
    for (size_t i = 0; i < count; ++i) {
      results[i] =
          least + (std::lower_bound(sums.begin(), sums.end(), (results[i] + 0.5) * 0x1p-32 * sum) - sums.begin());
    }
  });
}

template <typename Vectors>
void get_directions(Vectors** vectors, curandDirectionVectorSet_t set) {
  constexpr bool is_long = std::is_same_v<Vectors, curandDirectionVectors64_t>;
  if (set ==
      (is_long ? CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6 : CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6)) {
    unsupported("a scrambled Sobol sequence");
  }
  require(set == (is_long ? CURAND_DIRECTION_VECTORS_64_JOEKUO6 : CURAND_DIRECTION_VECTORS_32_JOEKUO6), "set");
  const void* words = is_long ? static_cast<const void*>(sobol_directions_64()) : sobol_directions_32();
  on_host(vectors) = static_cast<Vectors*>(const_cast<void*>(words));
}

void get_version(int* version) { on_host(version) = CURAND_VER_MAJOR * 1000 + CURAND_VER_MINOR * 100; }
void get_version_part(libraryPropertyType part, int* value) { give_version_part(CURAND_VER_MINOR, part, value); }

}  // namespace

ENTRY(curandCreateGenerator, create_generator<true>)
ENTRY(curandCreateGeneratorHost, create_generator<false>)
ENTRY(curandDestroyGenerator, destroy)
ENTRY(curandSetStream, set_generator_stream)
ENTRY(curandSetPseudoRandomGeneratorSeed, set_seed)
ENTRY(curandSetGeneratorOffset, set_offset)
ENTRY(curandSetGeneratorOrdering, set_ordering)
ENTRY(curandSetQuasiRandomGeneratorDimensions, set_dimensions)
ENTRY(curandGenerateSeeds, restart)
ENTRY(curandGenerate, generate_bits)
ENTRY(curandGenerateLongLong, generate_bits)
ENTRY(curandGenerateUniform, generate_uniform)
ENTRY(curandGenerateUniformDouble, generate_uniform)
ENTRY(curandGenerateNormal, generate_normal<false>)
ENTRY(curandGenerateNormalDouble, generate_normal<false>)
ENTRY(curandGenerateLogNormal, generate_normal<true>)
ENTRY(curandGenerateLogNormalDouble, generate_normal<true>)
ENTRY(curandGeneratePoisson, generate_poisson)
ENTRY(curandGetDirectionVectors32, get_directions)
ENTRY(curandGetDirectionVectors64, get_directions)
ENTRY(curandGetVersion, get_version)
ENTRY(curandGetProperty, get_version_part)

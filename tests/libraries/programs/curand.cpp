#include <curand.h>

#include "record.hpp"

namespace {

constexpr unsigned long long kSeed = 0x123456789abcdef;

curandGenerator_t generator_of(curandRngType_t type) {
  curandGenerator_t generator;
  MUST(curandCreateGenerator(&generator, type));
  if (type < CURAND_RNG_QUASI_DEFAULT) MUST(curandSetPseudoRandomGeneratorSeed(generator, kSeed));
  return generator;
}

// Shows the first three and the last three. A GPU's sines and logarithms of floats are approximate.
void draw(const std::string& name, curandGenerator_t generator, char kind, size_t count) {
  void* results = nullptr;
  MUST(cudaMalloc(&results, count * 8));
  const auto show_ends = [&]<typename T>(T, double tolerance) {
    T ends[6];
    MUST(cudaMemcpy(ends, results, 3 * sizeof(T), cudaMemcpyDefault));
    MUST(cudaMemcpy(ends + 3, static_cast<T*>(results) + count - 3, 3 * sizeof(T), cudaMemcpyDefault));
    show(name + ", " + kind + " " + std::to_string(count), {ends, ends + 6}, tolerance);
  };
  auto* floats = static_cast<float*>(results);
  auto* doubles = static_cast<double*>(results);
  if (kind == 'b') MUST(curandGenerate(generator, static_cast<unsigned*>(results), count));
  if (kind == 'B') MUST(curandGenerateLongLong(generator, static_cast<unsigned long long*>(results), count));
  if (kind == 'u') MUST(curandGenerateUniform(generator, floats, count));
  if (kind == 'U') MUST(curandGenerateUniformDouble(generator, doubles, count));
  if (kind == 'n') MUST(curandGenerateNormal(generator, floats, count, 1, 2));
  if (kind == 'N') MUST(curandGenerateNormalDouble(generator, doubles, count, 1, 2));
  if (kind == 'l') MUST(curandGenerateLogNormal(generator, floats, count, 0.5, 0.25));
  if (kind == 'L') MUST(curandGenerateLogNormalDouble(generator, doubles, count, 0.5, 0.25));
  if (kind == 'b') show_ends(0U, 0);
  if (kind == 'B') show_ends(0ULL, 0);
  if (kind == 'u' || kind == 'n' || kind == 'l') show_ends(0.0F, kind == 'u' ? 0 : 1e-5);
  if (kind == 'U' || kind == 'N' || kind == 'L') show_ends(0.0, kind == 'U' ? 0 : 1e-13);
  MUST(cudaFree(results));
}

void pseudorandom(const std::string& name, curandRngType_t type) {
  for (const char kind : std::string("buUnNlL"))
    draw(name, generator_of(type), kind, kind == 'b' || kind == 'N' ? 300000 : 6);
  const curandGenerator_t generator = generator_of(type);
  draw(name + " in turn", generator, 'b', 7);
  for (const char kind : std::string("nUNu")) draw(name + " in turn", generator, kind, 5002);
  draw(name + " in turn", generator, 'b', 280001);
  if (type == CURAND_RNG_PSEUDO_MTGP32) return;  // which has no offsets
  for (const size_t count : {7, 4001, 6}) {
    MUST(curandSetPseudoRandomGeneratorSeed(generator, 0));
    draw(name + " seeded again", generator, 'b', count);
  }
  for (const char kind : std::string("bUn")) {
    MUST(curandSetGeneratorOffset(generator, 10'000'000'002));
    draw(name + " with an offset", generator, kind, 6);
  }
}

void quasirandom(const std::string& name, curandRngType_t type, const std::string& kinds) {
  const curandGenerator_t generator = generator_of(type);
  MUST(curandSetQuasiRandomGeneratorDimensions(generator, 1000));
  MUST(curandSetGeneratorOffset(generator, 77));
  for (const char kind : kinds) draw(name, generator, kind, 5000);
}

void poisson(double mean) {
  const Array<unsigned> counts(100000);
  MUST(curandGeneratePoisson(generator_of(CURAND_RNG_PSEUDO_DEFAULT), counts, 100000, mean));
  double sum = 0, squares = 0;
  for (const double count : counts.values()) {
    sum += count;
    squares += (count - mean) * (count - mean);
  }
  show("Poisson's mean and variance", {sum / 100000, squares / 100000}, 0.02);
}

void mistakes() {
  const curandGenerator_t pseudo = generator_of(CURAND_RNG_PSEUDO_DEFAULT),
                          quasi = generator_of(CURAND_RNG_QUASI_DEFAULT);
  curandGenerator_t other;
  const Floats x(8);
  STATUS(curandCreateGenerator(&other, curandRngType_t(7)));
  STATUS(curandGenerateUniform(nullptr, x, 4));
  STATUS(curandGenerateNormal(pseudo, x, 3, 0, 1));
  STATUS(curandGenerateLongLong(pseudo, reinterpret_cast<unsigned long long*>(x.get()), 2));
  STATUS(curandGeneratePoisson(pseudo, reinterpret_cast<unsigned*>(x.get()), 2, -1));
  STATUS(curandSetQuasiRandomGeneratorDimensions(pseudo, 2));
  STATUS(curandSetGeneratorOrdering(pseudo, CURAND_ORDERING_QUASI_DEFAULT));
  STATUS(curandSetPseudoRandomGeneratorSeed(quasi, 1));
  STATUS(curandSetQuasiRandomGeneratorDimensions(quasi, 0));
  MUST(curandSetQuasiRandomGeneratorDimensions(quasi, 3));
  STATUS(curandGenerateUniform(quasi, x, 4));
  STATUS(curandSetGeneratorOffset(generator_of(CURAND_RNG_PSEUDO_MTGP32), 1));
}

}  // namespace

int main() {
  pseudorandom("XORWOW", CURAND_RNG_PSEUDO_XORWOW);
  pseudorandom("MRG32k3a", CURAND_RNG_PSEUDO_MRG32K3A);
  pseudorandom("Philox", CURAND_RNG_PSEUDO_PHILOX4_32_10);
  pseudorandom("MTGP32", CURAND_RNG_PSEUDO_MTGP32);
  quasirandom("Sobol32", CURAND_RNG_QUASI_SOBOL32, "buUnNl");
  quasirandom("Sobol64", CURAND_RNG_QUASI_SOBOL64, "BuUnNL");
  poisson(0.7);
  poisson(5000);
  mistakes();

  curandGenerator_t generator;
  unsigned words[4];
  MUST(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  MUST(curandGenerate(generator, words, 4));
  show("on the host", {words, words + 4});
  curandDirectionVectors32_t* directions = nullptr;
  MUST(curandGetDirectionVectors32(&directions, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
  show("directions", {directions[3000], directions[3000] + 32});

  generator = generator_of(CURAND_RNG_PSEUDO_XORWOW);
  const Floats x(6);
  MUST(curandGenerateUniform(generator, x, 6));
  MUST(cudaDeviceSynchronize());
  capture_and_run_twice([&](cudaStream_t stream) {
    MUST(curandSetStream(generator, stream));
    MUST(curandGenerateUniform(generator, x, 6));
  });
  show("captured", x);
}

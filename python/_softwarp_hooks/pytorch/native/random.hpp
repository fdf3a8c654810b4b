// Random operators draw from a CPU generator that the CUDA generator's seed and offset determine. So seeding, saved
// states, checkpointing and the replays of a graph all behave as they do on a GPU.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>

#include "values.hpp"

namespace softwarp {

// Advances the generator that an argument names, or else the current device's.
inline at::PhiloxCudaState draw_state(const IValue& argument) {
  constexpr uint64_t kLeastStep = 4;
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(argument.toOptional<at::Generator>(),
                                                                        at::cuda::detail::getDefaultCUDAGenerator());
  const std::lock_guard lock(generator->mutex_);
  return generator->philox_cuda_state(kLeastStep);
}

// SplitMix64's finaliser.
inline uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// In a graph, the seed and the offset are in device memory, where PyTorch sets them before each replay.
inline at::Generator cpu_generator(const at::PhiloxCudaState& state) {
  const uint64_t seed = state.captured_ ? *state.seed_.ptr : state.seed_.val;
  const uint64_t offset = state.captured_ ? *state.offset_.ptr + state.offset_intragraph_ : state.offset_.val;
  return at::detail::createCPUGenerator(scramble(scramble(~seed) + offset));
}

// seeded_bernoulli_(Tensor(a!) self, float p, Tensor seed) -> (), with which attention's backward pass makes the
// forward pass's dropout mask again.
inline void seeded_bernoulli(const c10::OperatorHandle&, Stack* stack) {
  const Tensor seed = torch::jit::pop(*stack).toTensor();
  const double probability = torch::jit::pop(*stack).toDouble();
  const Tensor mask = torch::jit::pop(*stack).toTensor();
  mask.bernoulli_(probability, at::detail::createCPUGenerator(*seed.const_data_ptr<int64_t>()));
}

}  // namespace softwarp

// The moving-least-squares material point method (Hu et al., 2018). Lengths are in cells, times in steps, and a
// particle's mass is 1.
#pragma once

#include "algebra.cuh"

constexpr int kWidth = 72, kHeight = 40, kDepth = 44;
constexpr int kNodes = kWidth * kHeight * kDepth;
constexpr int kWall = 2;  // nodes between the box and the edge of the grid
constexpr float kGravity = 3e-4f;
constexpr float kFloorFriction = 0.6f;

enum Material { kSand, kSnow, kJelly };

struct Particle {
  float3 position, velocity;
  Matrix deformation;  // its elastic part
  float dilation;      // the logarithm of the plastic change in volume
  Material material;
};

// A node's sums are in fixed point, two to a word. That halves the atomics, and makes their order irrelevant.
struct Sums {
  unsigned long long mass_and_x, y_and_z;
};
constexpr float kFixedOne = 1 << 22;

__device__ inline unsigned long long pack(float low, float high) {
  return __float2int_rn(high * kFixedOne) * (1ll << 32) + __float2int_rn(low * kFixedOne);
}

__device__ inline float2 unpack(unsigned long long word) {
  const int low = static_cast<int>(word), high = static_cast<int>((word - low) >> 32);
  return {low / kFixedOne, high / kFixedOne};
}

// Calls visit(node, weight, offset from the position) for the 27 nodes of a quadratic B-spline.
template <typename Visit>
__device__ void for_nearby_nodes(float3 position, Visit visit) {
  position = clamp(position, splat(1), {kWidth - 2, kHeight - 2, kDepth - 2});
  const float3 nearest = {rintf(position.x), rintf(position.y), rintf(position.z)};
  const float3 d = position - nearest, below = splat(0.5f) - d, above = splat(0.5f) + d;
  const float3 weights[] = {0.5f * below * below, splat(0.75f) - d * d, 0.5f * above * above};
  const int centre = (static_cast<int>(nearest.z) * kHeight + static_cast<int>(nearest.y)) * kWidth + nearest.x;
#pragma unroll
  for (int n = 0; n < 27; ++n) {
    const int i = n % 3, j = n / 3 % 3, k = n / 9;
    visit(centre + ((k - 1) * kHeight + j - 1) * kWidth + i - 1, weights[i].x * weights[j].y * weights[k].z,
          float3{i - 1.f, j - 1.f, k - 1.f} - d);
  }
}

// Each material takes the principal stretches, cuts them back to what it can bear, and returns the principal stresses.

// Fixed corotated elasticity.
__device__ inline float3 elastic_stress(float3 stretches, float mu, float lambda) {
  const float j = volume(stretches);
  return 2 * mu * (stretches - splat(1)) * stretches + splat(lambda * (j - 1) * j);
}

// Snow yields early, hardens as it is packed, and crumbles as it is pulled (Stomakhin et al., 2013).
__device__ inline float3 snow_stress(float3& stretches, float& dilation) {
  const float3 borne = clamp(stretches, splat(0.92f), splat(1.012f));
  dilation = clamp(dilation + __logf(volume(stretches) / volume(borne)), -1, 1);
  stretches = borne;
  return fminf(__expf(-10 * dilation), 1.5f) * elastic_stress(stretches, 0.03f, 0.02f);
}

// Sand bears no tension, and shear only in proportion to pressure: Drucker and Prager's law (Klár et al., 2016).
__device__ inline float3 sand_stress(float3& stretches, float& dilation) {
  constexpr float kMu = 0.04f, kLambda = 0.06f, kFriction = 0.38f;
  float3 strain = {__logf(stretches.x), __logf(stretches.y), __logf(stretches.z)};
  const float swelling = dot(strain, splat(1)), squeeze = fminf(swelling + dilation, 0);
  dilation += swelling - squeeze;
  const float3 shear = strain - splat(swelling / 3);
  const float limit = -squeeze * kFriction * (1 + 1.5f * kLambda / kMu);
  strain = fminf(limit / (length(shear) + 1e-12f), 1) * shear + splat(squeeze / 3);
  stretches = {__expf(strain.x), __expf(strain.y), __expf(strain.z)};
  return 2 * kMu * strain + splat(kLambda * squeeze);
}

__device__ inline void deposit(const Particle& p, Matrix affine, Sums* sums) {
  for_nearby_nodes(p.position, [&](int node, float weight, float3 offset) {
    const float3 momentum = weight * (p.velocity + affine * offset);
    atomicAdd(&sums[node].mass_and_x, pack(weight, momentum.x));
    atomicAdd(&sums[node].y_and_z, pack(momentum.y, momentum.z));
  });
}

__global__ void deposit_particles(const Particle* particles, int count, Sums* sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) deposit(particles[i], {}, sums);
}

// Moves and deforms each particle with the grid, then hands its momentum and stress to the next grid.
__global__ void advance_particles(Particle* particles, int count, const float4* nodes, Sums* sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Particle p = particles[i];
  Matrix gradient = {};
  p.velocity = {};
  for_nearby_nodes(p.position, [&](int index, float weight, float3 offset) {
    const float4 node = nodes[index];
    const float3 share = weight * float3{node.x, node.y, node.z};
    p.velocity = p.velocity + share;
    gradient = gradient + outer(share, 4 * offset);
  });
  p.position = p.position + p.velocity;
  p.deformation = (identity() + gradient) * p.deformation;

  Matrix axes;
  const float3 trial = principal_stretches(p.deformation, axes);
  float3 borne = trial;
  const float3 stress = p.material == kSand   ? sand_stress(borne, p.dilation)
                        : p.material == kSnow ? snow_stress(borne, p.dilation)
                                              : elastic_stress(borne, 0.01f, 0.03f);
  const float3 slip = float3{borne.x / trial.x, borne.y / trial.y, borne.z / trial.z} - splat(1);
  p.deformation = (identity() + along(axes, slip)) * p.deformation;
  particles[i] = p;
  deposit(p, gradient + along(axes, -4 * stress), sums);
}

__device__ inline float stop_at_walls(float speed, int place, int size) {
  return (speed < 0 ? place <= kWall : place >= size - 1 - kWall) ? 0 : speed;
}

// Turns sums into a velocity and a mass, under gravity and inside the box, and clears them.
__global__ void update_nodes(Sums* sums, float4* nodes) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kNodes) return;
  const float2 first = unpack(sums[i].mass_and_x), second = unpack(sums[i].y_and_z);
  const float mass = first.x;
  float3 v = {};
  if (mass > 0) {
    v = 1 / mass * float3{first.y, second.x, second.y} - float3{0, kGravity, 0};
    const int x = i % kWidth, y = i / kWidth % kHeight, z = i / (kWidth * kHeight);
    if (y <= kWall && v.y < 0) v = fmaxf(1 + kFloorFriction * v.y / (length({v.x, 0, v.z}) + 1e-12f), 0) * v;
    v = {stop_at_walls(v.x, x, kWidth), stop_at_walls(v.y, y, kHeight), stop_at_walls(v.z, z, kDepth)};
  }
  sums[i] = {};
  nodes[i] = {v.x, v.y, v.z, mass};
}

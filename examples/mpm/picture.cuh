// Draws particles as discs. Their normals and all shadows come from the mass on the simulation's grid.
#pragma once

#include "simulation.cuh"

constexpr int kSamples = 2;  // for each pixel, in each direction
constexpr int kShadowDetail = 2;
constexpr int kShadowWidth = kShadowDetail * kWidth, kShadowDepth = kShadowDetail * kDepth;
constexpr float kParticlesPerCell = 8;

// A sample holds depth above colour, so that the smallest is the nearest.
using Sample = unsigned long long;
constexpr Sample kEmptySample = ~0ull;

// Orthographic. A view's coordinates are samples to the right, samples down, and cells away.
struct Camera {
  int width, height;  // in samples
  float3 target = {kWidth / 2, 9.5f, kDepth / 2};
  float3 right = {0.9781f, 0, -0.2079f}, down = {0.0879f, -0.9063f, 0.4134f}, away = {-0.1884f, -0.4226f, -0.8865f};

  __device__ float zoom() const { return width / 82.f; }
  __device__ float3 view(float3 place) const {
    const float3 d = place - target;
    return {width / 2 + zoom() * dot(d, right), height / 2 + zoom() * dot(d, down), kWidth + dot(d, away)};
  }
  __device__ float3 floor_at(float x, float y) const {
    const float3 place = target + (x - width / 2) / zoom() * right + (y - height / 2) / zoom() * down;
    return place + (kWall - place.y) / away.y * away;
  }
};

__device__ inline float3 sun() { return {-0.48f, 0.8f, 0.36f}; }

__device__ inline float density(const float4* nodes, float3 place) {
  float mass = 0;
  for_nearby_nodes(place, [&](int node, float weight, float3) { mass += weight * nodes[node].w; });
  return mass / kParticlesPerCell;
}

__device__ inline float sunlight(const float4* nodes, float3 place, int steps) {
  float cover = 0;
  for (int step = 1; step <= steps; ++step) cover += density(nodes, place + 1.5f * step * sun());
  return __expf(-cover);
}

__global__ void light_floor(const float4* nodes, float* light) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kShadowWidth * kShadowDepth) return;
  const float3 place = {1.f * (i % kShadowWidth) / kShadowDetail, kWall, 1.f * (i / kShadowWidth) / kShadowDetail};
  light[i] = 0.6f + 0.4f * sunlight(nodes, place, 24) - 0.3f * fminf(density(nodes, place), 1);
}

__device__ inline unsigned to_rgb(float3 colour) {
  const float3 c = 255 * clamp(colour, splat(0), splat(1));
  return __float2uint_rn(c.x) | __float2uint_rn(c.y) << 8 | __float2uint_rn(c.z) << 16;
}

__device__ inline float3 shade(const Particle& p, int index, const float4* nodes, float3 away) {
  float3 outward = {0, 0.02f, 0};
  for_nearby_nodes(p.position,
                   [&](int node, float weight, float3 offset) { outward = outward - weight * nodes[node].w * offset; });
  const float3 normal = 1 / length(outward) * outward, halfway = sun() - away;
  const float lit = sunlight(nodes, p.position + 1.2f * normal, 8);
  const float direct = lit * clamp(0.15f + 0.85f * dot(normal, sun()), 0, 1);
  const float3 light = direct * float3{0.5f, 0.46f, 0.38f} + (0.88f + 0.12f * normal.y) * float3{0.58f, 0.62f, 0.7f};
  const float grain = (index * 2654435761u >> 30) / 3.f;
  if (p.material == kSand) return (0.88f + 0.12f * grain) * float3{0.98f, 0.76f, 0.38f} * light;
  if (p.material == kSnow) return float3{0.95f, 0.98f, 1} * light;
  const float gloss = lit * __powf(fmaxf(dot(normal, halfway) / length(halfway), 0), 30);
  return float3{0.98f, 0.16f, 0.3f} * light + splat(0.45f * gloss);
}

__global__ void draw_particles(const Particle* particles, int count, const float4* nodes, Camera camera,
                               Sample* samples) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const Particle p = particles[i];
  const unsigned colour = to_rgb(shade(p, i, nodes, camera.away));
  const float3 centre = camera.view(p.position);
  const float radius = camera.zoom() * (p.material == kJelly ? 0.46f : p.material == kSnow ? 0.33f : 0.24f);
  for (int y = fmaxf(centre.y - radius, 0); y < fminf(centre.y + radius, camera.height); ++y) {
    for (int x = fmaxf(centre.x - radius, 0); x < fminf(centre.x + radius, camera.width); ++x) {
      const float bulge = radius * radius - (x - centre.x) * (x - centre.x) - (y - centre.y) * (y - centre.y);
      if (bulge <= 0) continue;
      const Sample depth = __float_as_uint(centre.z - sqrtf(bulge) / camera.zoom());
      atomicMin(&samples[y * camera.width + x], depth << 32 | colour);
    }
  }
}

__device__ inline float3 floor_colour(const float* light, float3 place) {
  const float u = clamp(place.x * kShadowDetail, 0, kShadowWidth - 2);
  const float v = clamp(place.z * kShadowDetail, 0, kShadowDepth - 2);
  const float* corner = light + static_cast<int>(v) * kShadowWidth + static_cast<int>(u);
  const float s = u - floorf(u), t = v - floorf(v);
  const float lit = (1 - t) * ((1 - s) * corner[0] + s * corner[1]) +
                    t * ((1 - s) * corner[kShadowWidth] + s * corner[kShadowWidth + 1]);
  const bool in_box = place.x > 1 && place.x < kWidth - 2 && place.z > 1 && place.z < kDepth - 2;
  return in_box ? lit * float3{0.27f, 0.33f, 0.42f} : float3{0.09f, 0.11f, 0.15f};
}

// Averages each pixel's samples, with the floor behind them.
__global__ void develop(const Sample* samples, const float* light, Camera camera, uchar3* pixels) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, columns = camera.width / kSamples;
  if (i >= columns * camera.height / kSamples) return;
  float3 sum = {};
  for (int s = 0; s < kSamples * kSamples; ++s) {
    const int x = i % columns * kSamples + s % kSamples, y = i / columns * kSamples + s / kSamples;
    const Sample sample = samples[y * camera.width + x];
    const unsigned rgb = sample == kEmptySample ? to_rgb(floor_colour(light, camera.floor_at(x, y))) : sample;
    sum = sum + make_float3(rgb & 255, rgb >> 8 & 255, rgb >> 16 & 255);
  }
  sum = 1.f / (kSamples * kSamples) * sum;
  pixels[i] = make_uchar3(sum.x, sum.y, sum.z);
}

// Vectors and matrices in three dimensions.
#pragma once

#define BOTH __host__ __device__ inline

BOTH float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
BOTH float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
BOTH float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
BOTH float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }
BOTH float3 splat(float s) { return {s, s, s}; }
BOTH float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
BOTH float length(float3 a) { return sqrtf(dot(a, a)); }
BOTH float volume(float3 a) { return a.x * a.y * a.z; }
BOTH float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
BOTH float3 clamp(float3 a, float3 low, float3 high) {
  return {clamp(a.x, low.x, high.x), clamp(a.y, low.y, high.y), clamp(a.z, low.z, high.z)};
}

struct Matrix {
  float3 x, y, z;  // columns
};

BOTH Matrix identity() { return {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}; }
BOTH Matrix operator+(Matrix a, Matrix b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
BOTH float3 operator*(Matrix a, float3 v) { return v.x * a.x + v.y * a.y + v.z * a.z; }
BOTH Matrix operator*(Matrix a, Matrix b) { return {a * b.x, a * b.y, a * b.z}; }
BOTH Matrix outer(float3 a, float3 b) { return {b.x * a, b.y * a, b.z * a}; }

// The symmetric matrix with these eigenvectors and eigenvalues.
BOTH Matrix along(Matrix axes, float3 values) {
  return outer(values.x * axes.x, axes.x) + outer(values.y * axes.y, axes.y) + outer(values.z * axes.z, axes.z);
}

// Rotates two vectors in their plane until they are orthogonal.
__device__ inline void orthogonalise(float3& a, float3& b) {
  const float overlap = 2 * dot(a, b), gap = dot(b, b) - dot(a, a);
  const float tangent = overlap / (gap + copysignf(sqrtf(gap * gap + overlap * overlap) + 1e-20f, gap));
  const float cosine = rsqrtf(1 + tangent * tangent);
  const float3 turned = cosine * (a - tangent * b);
  b = cosine * (b + tangent * a);
  a = turned;
}

// The singular values of f, and its left singular vectors, by one-sided Jacobi rotations.
__device__ inline float3 principal_stretches(Matrix f, Matrix& axes) {
  for (int sweep = 0; sweep < 4; ++sweep) {
    orthogonalise(f.x, f.y);
    orthogonalise(f.x, f.z);
    orthogonalise(f.y, f.z);
  }
  const float3 stretches = float3{length(f.x), length(f.y), length(f.z)} + splat(1e-12f);
  axes = {1 / stretches.x * f.x, 1 / stretches.y * f.y, 1 / stretches.z * f.z};
  return stretches;
}

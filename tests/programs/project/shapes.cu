#include "shapes.cuh"

__device__ int shapes_made;
__managed__ int scale = 1;

// measure.cu has a function of the same name.
static __device__ __noinline__ int adjust(int value) { return value * scale; }

struct Square : Shape {
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return adjust(side * side); }
  int side;
};

__device__ Shape* make_square(int side) {
  atomicAdd(&shapes_made, 1);
  return new Square(side);
}

__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

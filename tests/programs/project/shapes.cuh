#pragma once

struct Shape {
  __device__ virtual int area() const = 0;
};

extern __device__ int shapes_made;
extern __managed__ int scale;

__device__ Shape* make_square(int side);
__device__ int factorial(int n);

// Complex routines share their code with the real ones, so these look at scalars and conjugation.
#include <cmath>

#include "fixture.hpp"

namespace {

class Complex : public Blas {
 protected:
  // Numbers are written as their real and imaginary parts in turn.
  cuComplex* put(const Floats& parts) { return reinterpret_cast<cuComplex*>(upload(parts)); }
  Floats get(const cuComplex* device, size_t count) { return download(&device->x, 2 * count); }

  const cuComplex zero{0, 0};
  const cuComplex one{1, 0};
  const cuComplex i{0, 1};
};

TEST_F(Complex, Vectors) {
  cuComplex* x = put({3, 4, 0, -6});
  cuComplex* y = put({1, 1, 0, 0});
  cuComplex dot{};
  OK(cublasCdotu(handle, 2, x, 1, y, 1, &dot));
  EXPECT_EQ((Floats{dot.x, dot.y}), (Floats{-1, 7}));
  OK(cublasCdotc(handle, 2, x, 1, y, 1, &dot));
  EXPECT_EQ((Floats{dot.x, dot.y}), (Floats{7, -1}));

  float size = 0;
  int index = 0;
  OK(cublasScnrm2(handle, 1, x, 1, &size));
  EXPECT_FLOAT_EQ(size, 5);
  OK(cublasScasum(handle, 2, x, 1, &size));
  EXPECT_EQ(size, 13);
  OK(cublasIcamax(handle, 2, x, 1, &index));  // by the sum of the parts, not the modulus
  EXPECT_EQ(index, 1);

  const float two = 2;
  OK(cublasCaxpy(handle, 2, &i, x, 1, y, 1));
  OK(cublasCsscal(handle, 1, &two, y, 1));
  OK(cublasCscal(handle, 1, &i, y + 1, 1));
  EXPECT_EQ(get(y, 2), (Floats{-6, 8, 0, 6}));
}

TEST_F(Complex, ProductsConjugateOnRequest) {
  cuComplex* a = put({1, 2});
  cuComplex* b = put({3, 4});
  cuComplex* c = put(Floats(12, NAN));
  OK(cublasCgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, 1, &i, a, 1, b, 1, &zero, c, 1));
  OK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_C, 1, 1, 1, &one, a, CUDA_C_32F, 1, b, CUDA_C_32F, 1, &zero, c + 1,
                  CUDA_C_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  OK(cublasCgemv(handle, CUBLAS_OP_C, 1, 1, &one, a, 1, b, 1, &zero, c + 2, 1));
  OK(cublasCgeam(handle, CUBLAS_OP_C, CUBLAS_OP_T, 1, 1, &one, a, 1, &i, b, 1, c + 3, 1));
  const float real_zero = 0;
  const float real_one = 1;
  OK(cublasCherk(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_C, 1, 1, &real_one, a, 1, &real_zero, c + 4, 1));
  OK(cublasCsyrk(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, 1, 1, &one, a, 1, &zero, c + 5, 1));
  EXPECT_EQ(get(c, 6), (Floats{-10, -5, 11, 2, 11, -2, -3, 1, 5, 0, -3, 4}));

  c = put(Floats(12));
  OK(cublasCgeru(handle, 1, 1, &one, a, 1, b, 1, c, 1));
  OK(cublasCgerc(handle, 1, 1, &one, a, 1, b, 1, c + 1, 1));
  OK(cublasCsymm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, 1, 1, &one, a, 1, b, 1, &one, c + 2, 1));
  OK(cublasChemm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, 1, 1, &one, a, 1, b, 1, &one, c + 3, 1));
  OK(cublasChemv(handle, CUBLAS_FILL_MODE_UPPER, 1, &i, a, 1, b, 1, &one, c + 4, 1));
  OK(cublasCtrmm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_C, CUBLAS_DIAG_NON_UNIT, 1, 1, &one, a, 1,
                 b, 1, c + 5, 1));
  EXPECT_EQ(get(c, 6), (Floats{-5, 10, 11, 2, -5, 10, 3, 4, -4, 3, 11, -2}));
}

TEST_F(Complex, DoublePrecisionWithScalarsOnTheDevice) {
  auto* z = upload<cuDoubleComplex>({{0, 1}, {1, 2}, {3, 4}, {1, 0}});
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasZgemm(handle, CUBLAS_OP_C, CUBLAS_OP_N, 1, 1, 1, z, z + 1, 1, z + 2, 1, z, z + 3, 1));
  EXPECT_EQ(download(&z[3].x, 2), (std::vector<double>{2, 12}));
}

}  // namespace

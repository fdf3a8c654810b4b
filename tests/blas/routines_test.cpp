#include <cmath>

#include "fixture.hpp"

namespace {

TEST_F(Blas, UpdatesOfVectors) {
  const float two = 2;
  const float zero = 0;
  const float one = 1;
  float* x = upload<float>({1, 2, 3});
  float* y = upload<float>({10, 0, 20, 0, 30});
  OK(cublasSaxpy(handle, 3, &two, x, -1, y, 2));
  EXPECT_EQ(download(y, 5), (Floats{16, 0, 24, 0, 32}));
  OK(cublasSscal(handle, 2, &two, x, 2));
  OK(cublasScopy(handle, 2, x, 2, y + 1, 2));
  OK(cublasSswap(handle, 1, x + 1, 1, y, 1));
  EXPECT_EQ(download(y, 5), (Floats{2, 2, 24, 6, 32}));
  OK(cublasSrot(handle, 2, x, 1, y + 2, 1, &zero, &one));
  EXPECT_EQ(download(x, 3), (Floats{24, 6, 6}));
  EXPECT_EQ(download(y + 2, 2), (Floats{-2, -16}));

  float* undefined = upload<float>({NAN});
  OK(cublasSscal(handle, 1, &zero, undefined, 1));
  EXPECT_TRUE(std::isnan(download(undefined, 1)[0]));
}

TEST_F(Blas, ReductionsInBothPointerModes) {
  double* x = upload<double>({2, -4, 1, 2, 4});
  double value = -1;
  int index = -1;
  OK(cublasDnrm2(handle, 4, x, 1, &value));
  EXPECT_DOUBLE_EQ(value, 5);
  OK(cublasDasum(handle, 5, x, 1, &value));
  EXPECT_EQ(value, 13);
  OK(cublasDasum(handle, 0, x, 1, &value));
  EXPECT_EQ(value, 0);
  OK(cublasIdamax(handle, 5, x, 1, &index));
  EXPECT_EQ(index, 2);
  OK(cublasIdamin(handle, 5, x, 1, &index));
  EXPECT_EQ(index, 3);
  OK(cublasIdamax(handle, 5, x, -1, &index));
  EXPECT_EQ(index, 0);

  double* dot = upload<double>({0});
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasDdot(handle, 2, x, 1, x + 2, 2, dot));
  OK(cublasDscal(handle, 1, dot, x, 1));
  EXPECT_EQ(download(x, 1)[0], -28);
}

TEST_F(Blas, MatrixAndVector) {
  const float one = 1;
  const float two = 2;
  float* a = upload<float>({1, 2, -1, 3, 4, -1, 5, 6});
  float* x = upload<float>({1, 10, 100});
  float* y = upload<float>({1, 1, 1});
  OK(cublasSgemv(handle, CUBLAS_OP_T, 2, 3, &one, a, 3, x, 1, &two, y, 1));
  EXPECT_EQ(download(y, 3), (Floats{23, 45, 67}));
  OK(cublasSgemv(handle, CUBLAS_OP_N, 2, 3, &one, a, 3, x, 1, &one, y, 2));
  EXPECT_EQ(download(y, 3), (Floats{554, 45, 709}));
  OK(cublasSger(handle, 2, 2, &two, x, 1, x, 2, a, 3));
  EXPECT_EQ(download(a, 5), (Floats{3, 22, -1, 203, 2004}));
  EXPECT_EQ(cublasSgemv(handle, CUBLAS_OP_N, 2, 3, &one, a, 1, x, 1, &one, y, 1), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(Blas, BatchesOfMatricesAndVectors) {
  const float zero = 0;
  const float one = 1;
  float* a = upload<float>({1, 2, 3, 4});
  float* x = upload<float>({1, 10});
  float* y = upload<float>({NAN, NAN});
  OK(cublasSgemvStridedBatched(handle, CUBLAS_OP_N, 1, 2, &one, a, 1, 2, x, 1, 0, &zero, y, 1, 1, 2));
  EXPECT_EQ(download(y, 2), (Floats{21, 43}));
  OK(cublasSgemvBatched(handle, CUBLAS_OP_T, 2, 1, &one, upload<float*>({a, a + 2}), 2, upload<float*>({x, x}), -1,
                        &one, upload<float*>({y + 1, y}), 1, 2));
  EXPECT_EQ(download(y, 2), (Floats{55, 55}));
}

TEST_F(Blas, SymmetricRoutinesKeepToOneTriangle) {
  const float zero = 0;
  const float one = 1;
  float* a = upload<float>({1, 2, NAN, 3});
  float* b = upload<float>({1, 10});
  float* c = upload<float>({NAN, NAN, -1, -1});
  OK(cublasSsymv(handle, CUBLAS_FILL_MODE_LOWER, 2, &one, a, 2, b, 1, &zero, c, 1));
  OK(cublasSsymm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, 1, 2, &one, a, 2, b, 1, &one, c + 2, 1));
  EXPECT_EQ(download(c, 4), (Floats{21, 32, 20, 31}));
  OK(cublasSsyrk(handle, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, 2, 1, &one, b, 1, &zero, c, 2));
  EXPECT_EQ(download(c, 4), (Floats{1, 32, 10, 100}));
}

TEST_F(Blas, TriangularProducts) {
  const float two = 2;
  float* a = upload<float>({1, 2, NAN, 4});
  float* b = upload<float>({1, 10, 100, 1000});
  float* c = upload<float>({0, 0, -1, 0, 0});
  OK(cublasStrmm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 2, 2, &two, a, 2,
                 b, 2, c, 3));
  EXPECT_EQ(download(c, 5), (Floats{2, 84, -1, 200, 8400}));
  OK(cublasStrsv(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 2, a, 2, c, 1));
  EXPECT_EQ(download(c, 2), (Floats{2, 20}));
  OK(cublasStrmv(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, CUBLAS_DIAG_UNIT, 2, a, 2, b, 2));
  EXPECT_EQ(download(b, 4), (Floats{201, 10, 100, 1000}));
}

TEST_F(Blas, LuFactorsSolveAndInvert) {
  // Both pivots of the first matrix are in its last row. The second is singular.
  float* a = upload<float>({1, 2, 4, 5, 2, 4, 2, 3, 4, 1, 0, 0, 2, 0, 0, 0, 0, 1});
  float** matrices = upload<float*>({a, a + 9});
  int* pivots = upload(std::vector<int>(6));
  int* info = upload<int>({-1, -1});
  OK(cublasSgetrfBatched(handle, 3, matrices, 3, pivots, info, 2));
  EXPECT_EQ(download(a, 9), (Floats{4, 0.25, 0.5, 4, 4, 0, 4, 1, 1}));
  EXPECT_EQ(download(pivots, 3), (std::vector{3, 3, 3}));
  EXPECT_EQ(download(info, 2), (std::vector{0, 2}));

  int illegal = 1;
  const auto solve = [&](cublasOperation_t operation, float* b, int ldb = 3) {
    return cublasSgetrsBatched(handle, operation, 3, 1, matrices, 3, pivots, upload<float*>({b}), ldb, &illegal, 1);
  };
  float* b = upload<float>({17, 15, 24, 17, 21, 20});
  OK(solve(CUBLAS_OP_N, b));
  OK(solve(CUBLAS_OP_T, b + 3));
  EXPECT_EQ(download(b, 6), (Floats{1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(illegal, 0);
  EXPECT_EQ(solve(CUBLAS_OP_N, b, 2), CUBLAS_STATUS_INVALID_VALUE);

  float* inverse = upload(Floats(9, NAN));
  OK(cublasSgetriBatched(handle, 3, matrices, 3, pivots, upload<float*>({inverse}), 3, info, 1));
  EXPECT_EQ(download(inverse, 9), (Floats{-0.25, 0.25, 0, -0.75, -0.25, 1, 0.6875, 0.0625, -0.5}));

  float* unpivoted = upload<float>({1, 2, 3, 4});
  OK(cublasSgetrfBatched(handle, 2, upload<float*>({unpivoted}), 2, nullptr, info, 1));
  EXPECT_EQ(download(unpivoted, 4), (Floats{1, 2, 3, -2}));
}

TEST_F(Blas, DgmmScalesRowsOrColumns) {
  float* a = upload<float>({1, 2, 3, 4});
  float* x = upload<float>({1, 10});
  OK(cublasSdgmm(handle, CUBLAS_SIDE_LEFT, 2, 2, a, 2, x, 1, a, 2));
  EXPECT_EQ(download(a, 4), (Floats{1, 20, 3, 40}));
  OK(cublasSdgmm(handle, CUBLAS_SIDE_RIGHT, 2, 2, a, 2, x, -1, a, 2));
  EXPECT_EQ(download(a, 4), (Floats{10, 200, 3, 40}));
}

TEST_F(Blas, TriangularSolvesUndoProducts) {
  constexpr int kOrder = 4;
  const float alpha = 2;
  for (int variant = 0; variant < 32; ++variant) {
    const auto side = static_cast<cublasSideMode_t>(variant & 1);
    const auto fill = static_cast<cublasFillMode_t>(variant >> 1 & 1);
    const auto operation = static_cast<cublasOperation_t>(variant >> 2 & 1);
    const auto diagonal = static_cast<cublasDiagType_t>(variant >> 3 & 1);
    Floats stored = random(kOrder * kOrder);
    Floats meant = stored;
    for (int i = 0; i < kOrder * kOrder; ++i) {
      const int below = i % kOrder - i / kOrder;
      if (below == 0) stored[i] = 2, meant[i] = diagonal == CUBLAS_DIAG_UNIT ? 1 : 2;
      if (fill == CUBLAS_FILL_MODE_LOWER ? below < 0 : below > 0) meant[i] = 0;
    }
    const Floats x = random(kOrder * kOrder);
    Floats product(x.size());
    for (int i = 0; i < kOrder * kOrder * kOrder; ++i) {
      const int row = i % kOrder, column = i / kOrder % kOrder, p = i / kOrder / kOrder;
      const float term = side == CUBLAS_SIDE_LEFT
                             ? element(meant.data(), kOrder, operation, row, p) * x[column * kOrder + p]
                             : x[p * kOrder + row] * element(meant.data(), kOrder, operation, p, column);
      product[column * kOrder + row] += term / alpha;
    }
    float* a = upload(stored);
    float* b = upload(product);
    OK(variant < 16 ? cublasStrsm(handle, side, fill, operation, diagonal, kOrder, kOrder, &alpha, a, kOrder, b, kOrder)
                    : cublasStrsmBatched(handle, side, fill, operation, diagonal, kOrder, kOrder, &alpha,
                                         upload<float*>({a, a}), kOrder, upload<float*>({upload(x), b}), kOrder, 2));
    EXPECT_EQ(download(b, x.size()), x) << "variant " << variant;
  }
}

TEST_F(Blas, GeamAddsAndTransposes) {
  const float zero = 0;
  const float one = 1;
  const float ten = 10;
  float* a = upload<float>({1, 2, 3, 4, 5, 6});
  float* c = upload(Floats(6));
  OK(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, 3, 2, &one, a, 2, &zero, nullptr, 3, c, 3));
  OK(cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 3, 2, &ten, c, 3, &one, a, 3, c, 3));
  EXPECT_EQ(download(c, 6), (Floats{11, 32, 53, 24, 45, 66}));
  EXPECT_EQ(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, &one, c, 2, &one, a, 2, c, 2),
            CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(Blas, GeamRefusesAMissingOperandOnSoftwarp) {
  const float one = 1;
  float* c = upload<float>({1});
  EXPECT_EQ(cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, &one, c, 1, &one, nullptr, 1, c, 1),
            CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(Blas, CopiesWithStrides) {
  const Floats source = {1, 2, 3, 4, 5, 6};
  float* device = upload(Floats(6));
  Floats back(3);
  OK(cublasSetMatrix(2, 2, sizeof(float), source.data(), 3, device, 4));
  EXPECT_EQ(download(device, 6), (Floats{1, 2, 0, 0, 4, 5}));
  OK(cublasGetVector(2, sizeof(float), device, 5, back.data(), 2));
  EXPECT_EQ(back, (Floats{1, 0, 5}));
  EXPECT_EQ(cublasGetVector(2, sizeof(float), device, 0, back.data(), 1), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(Blas, UnwrittenCallsNameThemselvesOnceOnSoftwarp) {
  testing::internal::CaptureStderr();
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(cublasLoggerConfigure(0, 0, 0, nullptr), CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT_EQ(cudaGraphicsUnregisterResource(nullptr), cudaErrorNotSupported);
  }
  EXPECT_EQ(
      testing::internal::GetCapturedStderr(),
      "softwarp: cublasLoggerConfigure is not supported\nsoftwarp: cudaGraphicsUnregisterResource is not supported\n");
  EXPECT_EQ(cudaGetLastError(), cudaErrorNotSupported);
  EXPECT_STREQ(cublasGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED");
}

}  // namespace

TEST_F(Blas, LongSumsDoNotDrift) {
  constexpr int kCount = 1 << 22;
  const float* x = upload(Floats(kCount, 0.1F));
  float dot = 0;
  float sum = 0;
  OK(cublasSdot(handle, kCount, x, 1, x, -1, &dot));
  OK(cublasSasum(handle, kCount, x, 1, &sum));
  EXPECT_NEAR(dot, 0.01 * kCount, 1e-5 * dot);
  EXPECT_NEAR(sum, 0.1 * kCount, 1e-5 * sum);
}

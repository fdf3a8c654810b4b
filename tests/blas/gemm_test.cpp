#include <cmath>
#include <numeric>

#include "fixture.hpp"

namespace {

constexpr int kM = 8;
constexpr int kN = 4;
constexpr int kK = 12;
constexpr int kLd = 16;
constexpr int kStride = kLd * kLd;
constexpr int kCount = 3;

class Gemm : public Blas {
 protected:
  // Checks `call` against plain loops for C = 2 op(A) op(B) - C, with every pair of operations.
  template <typename In, typename Out, typename Scalar, typename Call>
  void check(int count, Call call) {
    const Scalar alpha = 2.0F;
    const Scalar beta = -1.0F;
    for (const cublasOperation_t a_operation : {CUBLAS_OP_T, CUBLAS_OP_N}) {
      for (const cublasOperation_t b_operation : {CUBLAS_OP_N, CUBLAS_OP_C}) {
        const std::vector a = random(kCount * kStride);
        const std::vector b = random(kCount * kStride);
        std::vector c = random(kCount * kStride);
        Out* result = upload(converted<Out>(c));
        OK(call(a_operation, b_operation, &alpha, upload(converted<In>(a)), upload(converted<In>(b)), &beta, result));
        for (int start = 0; start < count * kStride; start += kStride) {
          for (int i = 0; i < kM * kN; ++i) {
            float& cell = c[start + i / kM * kLd + i % kM];
            cell = -cell;
            for (int p = 0; p < kK; ++p) {
              cell +=
                  2 * element(&a[start], kLd, a_operation, i % kM, p) * element(&b[start], kLd, b_operation, p, i / kM);
            }
          }
        }
        EXPECT_EQ(converted<float>(download(result, c.size())), c);
      }
    }
  }

  // Every 16-bit number times 1.5, of which many are ties, and some overflow. An odd count leaves a last few.
  template <typename T>
  void check_rounding(cudaDataType type) {
    std::vector<uint16_t> bits(UINT16_MAX);
    std::iota(bits.begin(), bits.end(), 0);
    const int count = static_cast<int>(bits.size());
    const float alpha = 1;
    const float beta = 0;
    const T* a = reinterpret_cast<T*>(upload(bits));
    T* c = upload(std::vector<T>(count));
    OK(cublasSgemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, count, 1, 1, &alpha, a, type, count, upload<T>({1.5F}), type, 1,
                     &beta, c, type, count));
    const std::vector<float> factors = converted<float>(download(a, count));
    const std::vector<float> products = converted<float>(download(c, count));
    for (int i = 0; i < count; ++i) {
      const float expected = static_cast<T>(factors[i] * 1.5F);
      ASSERT_TRUE(products[i] == expected || (std::isnan(products[i]) && std::isnan(expected))) << "bits " << i;
    }
  }

  // Out of order, so that a routine which took them for strided would fail.
  template <typename T, typename Element>
  T** pointers(Element* first) {
    return upload<T*>({first + kStride, first + 2 * kStride, first});
  }

  template <typename T>
  void check_typed(auto single, auto batched, auto strided) {
    check<T, T, T>(1, [&](auto ta, auto tb, auto alpha, T* a, T* b, auto beta, T* c) {
      return single(handle, ta, tb, kM, kN, kK, alpha, a, kLd, b, kLd, beta, c, kLd);
    });
    check<T, T, T>(kCount, [&](auto ta, auto tb, auto alpha, T* a, T* b, auto beta, T* c) {
      return batched(handle, ta, tb, kM, kN, kK, alpha, pointers<T>(a), kLd, pointers<T>(b), kLd, beta, pointers<T>(c),
                     kLd, kCount);
    });
    check<T, T, T>(kCount, [&](auto ta, auto tb, auto alpha, T* a, T* b, auto beta, T* c) {
      return strided(handle, ta, tb, kM, kN, kK, alpha, a, kLd, kStride, b, kLd, kStride, beta, c, kLd, kStride,
                     kCount);
    });
  }

  template <typename In, typename Out, typename Scalar>
  void check_mixed(cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
    SCOPED_TRACE(testing::Message() << "types " << in << " and " << out);
    check<In, Out, Scalar>(1, [&](auto ta, auto tb, auto alpha, In* a, In* b, auto beta, Out* c) {
      return cublasGemmEx(handle, ta, tb, kM, kN, kK, alpha, a, in, kLd, b, in, kLd, beta, c, out, kLd, compute,
                          CUBLAS_GEMM_DEFAULT);
    });
    check<In, Out, Scalar>(kCount, [&](auto ta, auto tb, auto alpha, In* a, In* b, auto beta, Out* c) {
      return cublasGemmBatchedEx(handle, ta, tb, kM, kN, kK, alpha, pointers<void>(a), in, kLd, pointers<void>(b), in,
                                 kLd, beta, pointers<void>(c), out, kLd, kCount, compute, CUBLAS_GEMM_DEFAULT);
    });
    check<In, Out, Scalar>(kCount, [&](auto ta, auto tb, auto alpha, In* a, In* b, auto beta, Out* c) {
      return cublasGemmStridedBatchedEx(handle, ta, tb, kM, kN, kK, alpha, a, in, kLd, kStride, b, in, kLd, kStride,
                                        beta, c, out, kLd, kStride, kCount, compute, CUBLAS_GEMM_DEFAULT);
    });
  }

  cublasStatus_t multiply(const float* alpha, const float* a, const float* b, const float* beta, float* c, int m = 1,
                          int ld = 1) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, 1, 1, alpha, a, ld, b, 1, beta, c, ld);
  }

  const float zero = 0;
  const float one = 1;
};

TEST_F(Gemm, OneType) {
  check_typed<float>(cublasSgemm, cublasSgemmBatched, cublasSgemmStridedBatched);
  check_typed<double>(cublasDgemm, cublasDgemmBatched, cublasDgemmStridedBatched);
  check_typed<__half>(cublasHgemm, cublasHgemmBatched, cublasHgemmStridedBatched);
}

TEST_F(Gemm, MixedTypes) {
  check_mixed<__half, __half, __half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
  check_mixed<__half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  check_mixed<__nv_bfloat16, __nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  check_mixed<int8_t, int, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  check<int8_t, float, float>(1, [&](auto ta, auto tb, auto alpha, int8_t* a, int8_t* b, auto beta, float* c) {
    return cublasSgemmEx(handle, ta, tb, kM, kN, kK, alpha, a, CUDA_R_8I, kLd, b, CUDA_R_8I, kLd, beta, c, CUDA_R_32F,
                         kLd);
  });
}

TEST_F(Gemm, AFactorOfZeroLeavesItsMatricesUnread) {
  float* c = upload<float>({NAN});
  OK(multiply(&one, upload<float>({2}), upload<float>({3}), &zero, c));
  OK(multiply(&zero, upload<float>({NAN}), c, &one, c));
  EXPECT_EQ(download(c, 1)[0], 6);
}

TEST_F(Gemm, RefusesBadArguments) {
  float* a = upload<float>({1, 2});
  EXPECT_EQ(multiply(&one, a, a, &one, a, -1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(&one, a, a, &one, a, 2, 1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(nullptr, a, a, &one, a), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(&one, nullptr, a, &one, nullptr), CUBLAS_STATUS_INVALID_VALUE);
  OK(multiply(&one, nullptr, nullptr, &one, nullptr, 0));
  EXPECT_EQ(cublasSgemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, CUDA_R_32F, 1, a, CUDA_R_16F, 1, &one, a,
                          CUDA_R_32F, 1),
            CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(cublasSetStream(nullptr, nullptr), CUBLAS_STATUS_NOT_INITIALIZED);
}

TEST_F(Gemm, RoundsNarrowResultsToNearest) {
  check_rounding<__half>(CUDA_R_16F);
  check_rounding<__nv_bfloat16>(CUDA_R_16BF);
}

// A GPU faults later instead.
TEST_F(Gemm, RefusesHostMemoryOnSoftwarp) {
  float* c = upload<float>({1});
  EXPECT_EQ(multiply(&one, &one, c, &one, c), CUBLAS_STATUS_EXECUTION_FAILED);
}

TEST_F(Gemm, AGraphKeepsHostScalarsAndRereadsDeviceOnes) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cublasSetStream(handle, stream));
  float* ones = upload<float>({1});
  float* on_device = upload<float>({0});
  float* sum = upload<float>({0});
  const auto capture = [&](float on_host) {
    cudaGraph_t graph = nullptr;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    OK(multiply(&on_host, ones, ones, &one, sum));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(multiply(on_device, ones, ones, ones, sum));
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
  };
  cudaGraphExec_t exec = nullptr;
  cudaGraph_t graph = capture(20);
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphDestroy(graph));
  OK(cudaMemcpyAsync(on_device, ones, sizeof(float), cudaMemcpyDefault, stream));
  OK(cudaGraphLaunch(exec, stream));

  cudaGraphExecUpdateResultInfo info;
  graph = capture(300);
  OK(cudaGraphExecUpdate(exec, graph, &info));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphLaunch(exec, stream));
  OK(cudaGraphExecDestroy(exec));
  EXPECT_EQ(download(sum, 1)[0], 322);
}

}  // namespace

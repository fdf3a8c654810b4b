#define DISABLE_CUSPARSE_DEPRECATED
#include <cuda_fp16.h>
#include <cusparse.h>

#include "record.hpp"

namespace {

cusparseHandle_t handle;
constexpr cusparseOperation_t N = CUSPARSE_OPERATION_NON_TRANSPOSE, T = CUSPARSE_OPERATION_TRANSPOSE,
                              C = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr cusparseIndexType_t kInt = CUSPARSE_INDEX_32I;
constexpr cusparseIndexBase_t kZero = CUSPARSE_INDEX_BASE_ZERO;
constexpr cudaDataType kFloat = CUDA_R_32F;
const float alpha = 1.5, beta = -0.5, zero = 0;
size_t size;

void* buffer() {
  void* pointer = nullptr;
  MUST(cudaMalloc(&pointer, 1 << 20));
  return pointer;
}

// Of order 4, with a full diagonal.
struct Matrix {
  cusparseSpMatDescr_t as(cusparseFormat_t format, void* other = nullptr, cudaDataType type = kFloat) const {
    cusparseSpMatDescr_t result;
    void* data = other != nullptr ? other : values.get();
    if (format == CUSPARSE_FORMAT_CSR)
      MUST(cusparseCreateCsr(&result, 4, 4, 9, offsets, columns, data, kInt, kInt, kZero, type));
    if (format == CUSPARSE_FORMAT_CSC)
      MUST(cusparseCreateCsc(&result, 4, 4, 9, offsets, columns, data, kInt, kInt, kZero, type));
    if (format == CUSPARSE_FORMAT_COO)
      MUST(cusparseCreateCoo(&result, 4, 4, 9, rows, columns, data, kInt, kZero, type));
    return result;
  }
  cusparseSpMatDescr_t csr() const { return as(CUSPARSE_FORMAT_CSR); }

  Ints offsets{0, 3, 4, 7, 9}, rows{0, 0, 0, 1, 2, 2, 2, 3, 3}, columns{0, 2, 3, 1, 0, 2, 3, 1, 3};
  Floats values{4, 1, -1, 2, 0.5, 8, 2, -3, 4};
};

cusparseDnVecDescr_t vector(void* values, int length = 4, cudaDataType type = kFloat) {
  cusparseDnVecDescr_t result;
  MUST(cusparseCreateDnVec(&result, length, values, type));
  return result;
}

cusparseDnMatDescr_t dense(void* values, int rows, int columns, cusparseOrder_t order = CUSPARSE_ORDER_COL,
                           cudaDataType type = kFloat) {
  cusparseDnMatDescr_t result;
  MUST(cusparseCreateDnMat(&result, rows, columns, 4, values, type, order));
  return result;
}

void products(cusparseFormat_t format, cusparseOperation_t operation) {
  const std::string name = "format " + std::to_string(format) + ", operation " + std::to_string(operation);
  const Matrix a;
  const Floats x(16, 1), y(4, 2), c(16, 3);
  MUST(cusparseSpMV(handle, operation, &alpha, a.as(format), vector(x), &beta, vector(y), kFloat,
                    CUSPARSE_SPMV_ALG_DEFAULT, buffer()));
  show("SpMV, " + name, y);
  const auto order = operation == N ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
  MUST(cusparseSpMM(handle, operation, T, &alpha, a.as(format), dense(x, 3, 4, order), &beta, dense(c, 4, 3, order),
                    kFloat, CUSPARSE_SPMM_ALG_DEFAULT, buffer()));
  show("SpMM, " + name, c);
  if (operation == T) return;
  MUST(cusparseSparseToDense(handle, a.as(format), dense(c, 4, 4), CUSPARSE_SPARSETODENSE_ALG_DEFAULT, buffer()));
  show("to dense, " + name, c);
  const Matrix copy{Ints(5), Ints(9), Ints(9), Floats(9)};
  const cusparseSpMatDescr_t sparse = copy.as(format);
  const cusparseDnMatDescr_t transposed = dense(c, 4, 4, CUSPARSE_ORDER_ROW);
  void* room = buffer();
  MUST(cusparseDenseToSparse_analysis(handle, transposed, sparse, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, room));
  MUST(cusparseDenseToSparse_convert(handle, transposed, sparse, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, room));
  show("from dense, lines", format == CUSPARSE_FORMAT_COO ? copy.rows : copy.offsets);
  show("from dense, indices", copy.columns);
  show("from dense, values", copy.values);
}

void other_products() {
  const Matrix a;
  const Complexes values(9), x(4, 2), y(4, 3);
  const cuComplex factor{1, -2};
  MUST(cusparseSpMV(handle, C, &factor, a.as(CUSPARSE_FORMAT_CSR, values, CUDA_C_32F), vector(x, 4, CUDA_C_32F),
                    &factor, vector(y, 4, CUDA_C_32F), CUDA_C_32F, CUSPARSE_SPMV_ALG_DEFAULT, buffer()));
  show("conjugated", y);

  const Array<int64_t> offsets{1, 3, 3, 4, 5}, columns{1, 4, 2, 3};
  const Array<__half> halves(8), b(32, 2), c(32, 3);
  cusparseSpMatDescr_t batch;
  MUST(cusparseCreateCsr(&batch, 4, 4, 4, offsets, columns, halves, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_64I,
                         CUSPARSE_INDEX_BASE_ONE, CUDA_R_16F));
  const cusparseDnMatDescr_t right = dense(b, 4, 4, CUSPARSE_ORDER_COL, CUDA_R_16F),
                             result = dense(c, 4, 4, CUSPARSE_ORDER_COL, CUDA_R_16F);

  MUST(cusparseSpMM(handle, N, N, &alpha, batch, right, &beta, result, kFloat, CUSPARSE_SPMM_ALG_DEFAULT, buffer()));
  show("halves, with long indices from 1", c, 1e-3);

  const Floats all_values(18), inputs(32, 2), outputs(32, 3);
  const Ints all_columns{0, 2, 3, 1, 0, 2, 3, 1, 3, 0, 1, 2, 3, 0, 1, 3, 0, 2};
  const cusparseDnMatDescr_t each_input = dense(inputs, 4, 4), each_output = dense(outputs, 4, 4);
  MUST(cusparseCreateCsr(&batch, 4, 4, 9, a.offsets, all_columns, all_values, kInt, kInt, kZero, kFloat));
  MUST(cusparseCsrSetStridedBatch(batch, 2, 0, 9));
  MUST(cusparseDnMatSetStridedBatch(each_input, 2, 16));
  MUST(cusparseDnMatSetStridedBatch(each_output, 2, 16));
  MUST(cusparseSpMM(handle, N, N, &alpha, batch, each_input, &beta, each_output, kFloat, CUSPARSE_SPMM_CSR_ALG2,
                    buffer()));
  show("a batch", outputs);

  const Floats left(16, 4), other(16, 5);
  const auto sample = [&](auto call, auto* last) {
    MUST(call(handle, N, T, &alpha, dense(left, 4, 3), dense(other, 4, 3), &beta, a.csr(), kFloat,
              CUSPARSE_SDDMM_ALG_DEFAULT, last));
  };
  sample(cusparseSDDMM_bufferSize, &size);
  sample(cusparseSDDMM, buffer());
  show("SDDMM", a.values);
}

void sparse_product() {
  const Matrix a;
  const Ints offsets(5), columns(16);
  const Floats values(16);
  const cusparseSpMatDescr_t operand = a.csr();
  cusparseSpMatDescr_t c;
  cusparseSpGEMMDescr_t plan;
  MUST(cusparseCreateCsr(&c, 4, 4, 0, offsets, nullptr, nullptr, kInt, kInt, kZero, kFloat));
  MUST(cusparseSpGEMM_createDescr(&plan));
  for (const auto step : {cusparseSpGEMM_workEstimation, cusparseSpGEMM_compute}) {
    void* room = nullptr;
    MUST(step(handle, N, N, &alpha, operand, operand, &zero, c, kFloat, CUSPARSE_SPGEMM_DEFAULT, plan, &size, nullptr));
    MUST(cudaMalloc(&room, size));
    MUST(step(handle, N, N, &alpha, operand, operand, &zero, c, kFloat, CUSPARSE_SPGEMM_DEFAULT, plan, &size, room));
  }
  int64_t height = 0, width = 0, entries = 0, multiplications = 0;
  MUST(cusparseSpMatGetSize(c, &height, &width, &entries));
  MUST(cusparseSpGEMM_getNumProducts(plan, &multiplications));
  MUST(cusparseCsrSetPointers(c, offsets, columns, values));
  MUST(cusparseSpGEMM_copy(handle, N, N, &alpha, operand, operand, &zero, c, kFloat, CUSPARSE_SPGEMM_DEFAULT, plan));
  show("SpGEMM, counts", {double(entries), double(multiplications)});
  show("SpGEMM, offsets", offsets);
  show("SpGEMM, columns", columns);
  show("SpGEMM, values", values);
}

void solves(cusparseFormat_t format, cusparseOperation_t operation, cusparseFillMode_t fill,
            cusparseDiagType_t diagonal) {
  const Matrix matrix;
  const Floats x(16, 1), y(4), c(12), changed{2, 1, 1, 1, 1, 4, 1, 1, 2};
  const cusparseSpMatDescr_t a = matrix.as(format);
  MUST(cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
  MUST(cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
  cusparseSpSMDescr_t many;
  const cusparseDnMatDescr_t sides = dense(x, 3, 4), results = dense(c, 4, 3);
  MUST(cusparseSpSM_createDescr(&many));
  MUST(cusparseSpSM_bufferSize(handle, operation, T, &alpha, a, sides, results, kFloat, CUSPARSE_SPSM_ALG_DEFAULT, many,
                               &size));
  MUST(cusparseSpSM_analysis(handle, operation, T, &alpha, a, sides, results, kFloat, CUSPARSE_SPSM_ALG_DEFAULT, many,
                             buffer()));
  MUST(cusparseSpSM_solve(handle, operation, T, &alpha, a, sides, results, kFloat, CUSPARSE_SPSM_ALG_DEFAULT, many));
  show("SpSM", c, 1e-6);
  cusparseSpSVDescr_t one;
  const cusparseDnVecDescr_t side = vector(x), result = vector(y);
  const auto solve = [&](const char* name) {
    MUST(cusparseSpSV_solve(handle, operation, &alpha, a, side, result, kFloat, CUSPARSE_SPSV_ALG_DEFAULT, one));
    show(name, y, 1e-6);
  };
  MUST(cusparseSpSV_createDescr(&one));
  MUST(cusparseSpSV_bufferSize(handle, operation, &alpha, a, side, result, kFloat, CUSPARSE_SPSV_ALG_DEFAULT, one,
                               &size));
  MUST(cusparseSpSV_analysis(handle, operation, &alpha, a, side, result, kFloat, CUSPARSE_SPSV_ALG_DEFAULT, one,
                             buffer()));
  solve("SpSV");
  if (operation != N) return;
  MUST(cudaMemcpy(matrix.values, changed, 9 * sizeof(float), cudaMemcpyDefault));
  solve("SpSV after the values have changed");
  MUST(cusparseSpSV_updateMatrix(handle, one, matrix.values, CUSPARSE_SPSV_UPDATE_GENERAL));
  solve("SpSV after an update");
}

void conversions(cusparseMatDescr_t kind) {
  const Matrix a, b{Ints(5), Ints(9), Ints(9), Floats(9)};
  MUST(cusparseCsr2cscEx2(handle, 4, 4, 9, a.values, a.offsets, a.columns, b.values, b.offsets, b.columns, kFloat,
                          CUSPARSE_ACTION_NUMERIC, kZero, CUSPARSE_CSR2CSC_ALG1, buffer()));
  MUST(cusparseXcsr2coo(handle, b.offsets, 9, 4, b.rows, kZero));
  show("transposed, values", b.values);
  show("transposed, rows", b.rows);
  const Ints order(9), shuffled{3, 0, 2, 1, 2, 3, 0, 3, 1}, from_one{1, 1, 3, 4};
  MUST(cusparseCreateIdentityPermutation(handle, 9, order));
  MUST(cusparseXcoosortByColumn(handle, 4, 4, 9, b.rows, b.columns, order, buffer()));
  show("sorted by columns, rows", b.rows);
  MUST(cusparseXcsrsort(handle, 4, 4, 9, kind, a.offsets, shuffled, order, buffer()));
  show("sorted rows", shuffled);
  show("both permutations", order);
  MUST(cusparseXcoo2csr(handle, from_one, 4, 4, b.offsets, CUSPARSE_INDEX_BASE_ONE));
  show("compressed", b.offsets);

  cusparseSpVecDescr_t sparse;
  const Ints indices{3, 0};
  const Floats x(2), y(4, 2), z(4, 3);
  float dot = 0;
  MUST(cusparseCreateSpVec(&sparse, 4, 2, indices, x, kInt, kZero, kFloat));
  MUST(cusparseGather(handle, vector(y), sparse));
  MUST(cusparseAxpby(handle, &alpha, sparse, &beta, vector(z)));
  MUST(cusparseSpVV(handle, N, sparse, vector(z), &dot, kFloat, buffer()));
  MUST(cusparseRot(handle, &alpha, &beta, sparse, vector(z)));
  MUST(cusparseScatter(handle, sparse, vector(y)));
  show("vectors", {dot, y.values()[0], y.values()[3], z.values()[0], z.values()[1]});
}

void older_routines(cusparseMatDescr_t kind) {
  const Matrix a, b{Ints{0, 1, 2, 2, 3}, Ints(1), Ints{1, 1, 0}, Floats(3)},
      sum{Ints(5), Ints(1), Ints(11), Floats(11)};
  int total = 0;
  void* room = buffer();
  MUST(cusparseXcsrgeam2Nnz(handle, 4, 4, kind, 9, a.offsets, a.columns, kind, 3, b.offsets, b.columns, kind,
                            sum.offsets, &total, room));
  MUST(cusparseScsrgeam2(handle, 4, 4, &alpha, kind, 9, a.values, a.offsets, a.columns, &beta, kind, 3, b.values,
                         b.offsets, b.columns, kind, sum.values, sum.offsets, sum.columns, room));
  show("a sum of " + std::to_string(total), sum.values);

  csrilu02Info_t lu;
  csric02Info_t cholesky;
  constexpr auto kPolicy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
  MUST(cusparseCreateCsrilu02Info(&lu));
  MUST(cusparseScsrilu02_bufferSize(handle, 4, 9, kind, a.values, a.offsets, a.columns, lu, &total));
  MUST(cusparseScsrilu02_analysis(handle, 4, 9, kind, a.values, a.offsets, a.columns, lu, kPolicy, room));
  MUST(cusparseScsrilu02(handle, 4, 9, kind, a.values, a.offsets, a.columns, lu, kPolicy, room));
  show("ILU(0)", a.values, 1e-6);
  MUST(cusparseCreateCsric02Info(&cholesky));
  MUST(cusparseScsric02_bufferSize(handle, 4, 9, kind, a.values, a.offsets, a.columns, cholesky, &total));
  MUST(cusparseScsric02_analysis(handle, 4, 9, kind, a.values, a.offsets, a.columns, cholesky, kPolicy, room));
  MUST(cusparseScsric02(handle, 4, 9, kind, a.values, a.offsets, a.columns, cholesky, kPolicy, room));
  show("IC(0)", a.values, 1e-6);
  MUST(cusparseCreateCsrilu02Info(&lu));
  MUST(cusparseScsrilu02_bufferSize(handle, 4, 3, kind, b.values, b.offsets, b.columns, lu, &total));
  MUST(cusparseScsrilu02_analysis(handle, 4, 3, kind, b.values, b.offsets, b.columns, lu, kPolicy, room));
  STATUS(cusparseXcsrilu02_zeroPivot(handle, lu, &total));
  show("the missing pivot", {double(total)});

  const Floats sides(8);
  MUST(cusparseSgtsv2(handle, 4, 2, Floats{0, 1, 2, 1}, Floats{4, 5, -6, 3}, Floats{1, -1, 2, 0}, sides, 4, room));
  show("tridiagonal", sides, 1e-5);
}

void mistakes() {
  const Matrix a;
  const Floats x(16);
  cusparseSpMatDescr_t sparse;
  cusparseDnMatDescr_t matrix;
  constexpr auto kDefault = CUSPARSE_SPMV_ALG_DEFAULT;
  STATUS(cusparseCreateCsr(&sparse, -1, 4, 9, a.offsets, a.columns, a.values, kInt, kInt, kZero, kFloat));
  STATUS(cusparseCreateCsr(&sparse, 2, 2, 9, a.offsets, a.columns, a.values, kInt, kInt, kZero, kFloat));
  STATUS(cusparseCreateDnMat(&matrix, 4, 4, 3, x, kFloat, CUSPARSE_ORDER_COL));
  STATUS(cusparseSpMV_bufferSize(nullptr, N, &alpha, a.csr(), vector(x), &beta, vector(x), kFloat, kDefault, &size));
  STATUS(cusparseSpMV_bufferSize(handle, N, &alpha, a.csr(), vector(x, 3), &beta, vector(x), kFloat, kDefault, &size));
  STATUS(cusparseSpMV_bufferSize(handle, N, &alpha, a.csr(), vector(x), &beta, vector(x), CUDA_R_64F, kDefault, &size));
  STATUS(cusparseSpMV_bufferSize(handle, N, &alpha, nullptr, vector(x), &beta, vector(x), kFloat, kDefault, &size));
  STATUS(cusparseCooSetPointers(a.csr(), a.rows, a.columns, a.values));
  for (int status = 0; status < 13; ++status) show(cusparseGetErrorString(cusparseStatus_t(status)), {});
}

}  // namespace

int main() {
  cusparseMatDescr_t kind;
  MUST(cusparseCreate(&handle));
  MUST(cusparseCreateMatDescr(&kind));
  for (const auto format : {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC, CUSPARSE_FORMAT_COO}) {
    products(format, N);
    products(format, T);
  }
  other_products();
  sparse_product();
  solves(CUSPARSE_FORMAT_CSR, N, CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
  solves(CUSPARSE_FORMAT_COO, T, CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_UNIT);
  conversions(kind);
  older_routines(kind);
  mistakes();
  const Matrix a;
  const Floats x(4), y(4, 2);
  void* room = buffer();
  capture_and_run_twice([&](cudaStream_t stream) {
    MUST(cusparseSetStream(handle, stream));
    MUST(
        cusparseSpMV(handle, N, &alpha, a.csr(), vector(x), &beta, vector(y), kFloat, CUSPARSE_SPMV_ALG_DEFAULT, room));
  });
  show("captured", y);
}

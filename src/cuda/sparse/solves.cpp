// Triangular solves. As in cuSPARSE, the analysis takes a copy of the matrix, and the solves use that.
#include <memory>

#include "matrices.hpp"

using namespace softwarp::sparse;

namespace softwarp::sparse {

struct Triangle {
  Rows rows;  // only what lies strictly within the triangle
  std::vector<ComplexDouble> diagonal;
};

struct Analysis : Object {
  Sparse matrix;
  Operation operation;
  std::shared_ptr<Triangle> triangle;
};

}  // namespace softwarp::sparse

namespace {

Triangle triangle_of(const Sparse& matrix, Operation operation) {
  const Rows all(matrix, operation);
  const bool is_lower = matrix.after(operation).fill == CUSPARSE_FILL_MODE_LOWER;
  const bool is_unit = matrix.diagonal == CUSPARSE_DIAG_TYPE_UNIT;
  Triangle triangle{{}, std::vector<ComplexDouble>(matrix.rows, is_unit ? 1 : 0)};
  for (int64_t row = 0; row < all.count(); ++row) {
    for (const Rows::Entry& entry : all[row]) {
      if (entry.column == row && !is_unit) triangle.diagonal[row] = entry.value;
      if (is_lower ? entry.column < row : entry.column > row) triangle.rows.entries.push_back(entry);
    }
    triangle.rows.end_row();
  }
  return triangle;
}

void copy_matrix(const Handle& handle, const Analysis& analysis) {
  Work work(handle);
  analysis.matrix.read(work);
  work.submit([triangle = analysis.triangle, matrix = analysis.matrix, operation = analysis.operation] {
    *triangle = triangle_of(matrix, operation);
  });
}

void submit_solve(const Handle& handle, const Analysis& analysis, const void* alpha_pointer, const Dense& b,
                  bool conjugates, const Dense& c) {
  if (!analysis.triangle) refuse(kStatuses.invalid_value, "the matrix has not been analysed");
  require(analysis.matrix.rows == c.rows, "the matrix, which is not the one that was analysed,");
  const bool is_lower = analysis.matrix.after(analysis.operation).fill == CUSPARSE_FILL_MODE_LOWER;
  Work work(handle);
  const Scalar<ComplexDouble> alpha(work, "alpha", alpha_pointer, c.type);
  work.reads("the right side", b.place(), b.stored_shape());
  work.writes("the result", c.place(), c.stored_shape());
  work.submit([=, triangle = analysis.triangle] {
    const int64_t n = c.rows;
    std::vector<ComplexDouble> x(n * c.columns);  // all of it, since the result may lie over a transposed right side
    for (int64_t j = 0; j < c.columns; ++j) {
      ComplexDouble* column = x.data() + j * n;
      for (int64_t step = 0; step < n; ++step) {
        const int64_t row = is_lower ? step : n - 1 - step;
        const auto given = load<ComplexDouble>(b.type, b.values, b.offset(row, j));
        ComplexDouble sum = alpha.get() * (conjugates ? std::conj(given) : given);
        for (const Rows::Entry& entry : triangle->rows[row]) sum -= entry.value * column[entry.column];
        const ComplexDouble pivot = triangle->diagonal[row];
        column[row] = pivot.imag() == 0 ? sum / pivot.real() : sum / pivot;
      }
    }
    for (int64_t i = 0; i < std::ssize(x); ++i) store(c.type, c.values, c.offset(i % n, i / n), x[i]);
  });
}

// The calls end in where to put the buffer's size, in the buffer for the analysis, or in nothing for the solve.
template <typename... Buffer>
void solve_matrix(const Handle& handle, Operation a_operation, Operation b_operation, const void* alpha,
                  const Sparse& a, const Dense& given_b, const Dense& c, cudaDataType compute, int, Analysis& analysis,
                  Buffer*... buffer) {
  require_operation(a_operation);
  const Dense b = given_b.after(b_operation);
  if (a.rows != a.columns || b.rows != a.rows || c.rows != a.rows || b.columns != c.columns) {
    refuse(kStatuses.invalid_value, "the shapes of the operands do not agree");
  }
  if (a.type != compute || b.type != compute || c.type != compute) unsupported("this combination of types");
  if constexpr (sizeof...(buffer) == 0) {
    submit_solve(handle, analysis, alpha, b, b_operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, c);
  } else if constexpr ((std::is_same_v<Buffer, size_t> && ...)) {
    give_size(handle, buffer...);
  } else {
    analysis.matrix = a;
    analysis.operation = a_operation;
    analysis.triangle = std::make_shared<Triangle>();
    copy_matrix(handle, analysis);
  }
}

void solve_vector(const Handle& handle, Operation operation, auto&&... rest) {
  solve_matrix(handle, operation, CUSPARSE_OPERATION_NON_TRANSPOSE, rest...);
}

void update(const Handle& handle, Analysis& analysis, void* values, int part) {
  if (!analysis.triangle) refuse(kStatuses.invalid_value, "the matrix has not been analysed");
  require(part == CUSPARSE_SPSV_UPDATE_GENERAL || part == CUSPARSE_SPSV_UPDATE_DIAGONAL, "updatePart");
  if (part == CUSPARSE_SPSV_UPDATE_GENERAL) {
    analysis.matrix.values = values;
    return copy_matrix(handle, analysis);
  }
  const cudaDataType type = analysis.matrix.type;
  const bool conjugates = analysis.operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
  Work work(handle);
  work.reads("newValues", {element_bytes(type), values}, {analysis.matrix.rows});
  work.submit([=, triangle = analysis.triangle] {
    widen(type, values, triangle->diagonal.size(), triangle->diagonal.data());
    for (ComplexDouble& value : triangle->diagonal) value = conjugates ? std::conj(value) : value;
  });
}

}  // namespace

struct cusparseSpSVDescr : Analysis {};
struct cusparseSpSMDescr : Analysis {};

#define SOLVER(name, function)        \
  ENTRY(name##_createDescr, create)   \
  ENTRY(name##_destroyDescr, destroy) \
  ENTRY(name##_bufferSize, function)  \
  ENTRY(name##_analysis, function)    \
  ENTRY(name##_solve, function)       \
  ENTRY(name##_updateMatrix, update)
SOLVER(cusparseSpSV, solve_vector)
SOLVER(cusparseSpSM, solve_matrix)

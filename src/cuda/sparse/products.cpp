// Products of a sparse and a dense matrix, and samples of the product of two dense ones.
#include "matrices.hpp"

using namespace softwarp::sparse;

namespace {

// One matrix of a batch as elements of type T, while the work runs.
template <typename T>
class WideDense : public Widened<T> {
 public:
  WideDense(const Dense& matrix, int index, Operation operation = CUSPARSE_OPERATION_NON_TRANSPOSE)
      : Widened<T>(matrix.type, matrix.place().at(index), matrix.stored_shape(), start_for(operation)),
        elements_(this->data()),
        row_step_(matrix.is_by_rows() ? this->ld() : 1),
        column_step_(matrix.is_by_rows() ? 1 : this->ld()) {
    if (start_for(operation) == Widened<T>::kLoaded) return;
    for (int64_t i = 0; i < matrix.rows * matrix.columns; ++i) elements_[i] = conjugate(elements_[i]);
  }

  T& operator()(int64_t row, int64_t column) const { return elements_[row * row_step_ + column * column_step_]; }

 private:
  static auto start_for(Operation operation) {
    const bool conjugates = kIsComplex<T> && operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
    return conjugates ? Widened<T>::kLoadedCopy : Widened<T>::kLoaded;
  }

  T* elements_;
  int64_t row_step_;
  int64_t column_step_;
};

// A and B are as they are after their operations.
template <typename A, typename C>
struct Product {
  Product(const Handle& handle, Operation a_operation, Operation b_operation, const void* alpha, const A& a,
          const Dense& b, const void* beta, const C& c, cudaDataType compute)
      : handle(handle),
        a_operation(a_operation),
        b_operation(b_operation),
        alpha(alpha),
        beta(beta),
        a(a.after(a_operation)),
        b(b.after(b_operation)),
        c(c),
        compute(compute) {
    require(alpha != nullptr && beta != nullptr, "alpha or beta");
    if (this->a.rows != c.rows || this->a.columns != this->b.rows || this->b.columns != c.columns) {
      refuse(kStatuses.invalid_value, "the shapes of the operands do not agree");
    }
    for (const int count : {a.batch_count, b.batch_count})
      require(count == 1 || count == c.batch_count, "a batch count");
    require_types(a.type, b.type, c.type, compute);
  }

  const Handle& handle;
  Operation a_operation, b_operation;
  const void *alpha, *beta;
  A a;
  Dense b;
  C c;
  cudaDataType compute;
};

using Multiplication = Product<Sparse, Dense>;
using Sampling = Product<Dense, Sparse>;

template <typename T>
void calculate(const Multiplication& p, int index, T alpha, T beta) {
  WideDense<T> c(p.c, index);
  for (int64_t j = 0; j < p.c.columns; ++j) {
    for (int64_t i = 0; i < p.c.rows; ++i) c(i, j) = beta == T{} ? T{} : beta * c(i, j);
  }
  const Sparse a = p.a.item(index);
  const WideDense<T> values({a.entries, 1, a.entries, a.values, a.type}, 0, p.a_operation);
  const WideDense<T> b(p.b, index, p.b_operation);
  // A few columns at a time stay in the cache.
  const int64_t width = p.b.is_by_rows() && p.c.is_by_rows() ? p.c.columns : 8;
  for (int64_t first = 0; first < p.c.columns; first += width) {
    const int64_t end = std::min(first + width, p.c.columns);
    a.for_each([&](int64_t row, int64_t column, int64_t k) {
      const T factor = alpha * values(k, 0);
      for (int64_t j = first; j < end; ++j) c(row, j) += factor * b(column, j);
    });
  }
  c.store();
}

template <typename T>
void calculate(const Sampling& p, int index, T alpha, T beta) {
  const WideDense<T> a(p.a, index, p.a_operation);
  const WideDense<T> b(p.b, index, p.b_operation);
  const Sparse c = p.c.item(index);
  c.for_each([&](int64_t row, int64_t column, int64_t k) {
    T sum{};
    for (int64_t i = 0; i < p.a.columns; ++i) sum += a(row, i) * b(i, column);
    store(c.type, c.values, k, alpha * sum + (beta == T{} ? T{} : beta * load<T>(c.type, c.values, k)));
  });
}

template <typename P>
void submit(const P& p) {
  with_arithmetic_type(p.compute, [&]<typename T>(T) {
    Work work(p.handle);
    const Scalar<T> alpha(work, "alpha", p.alpha, p.compute);
    const Scalar<T> beta(work, "beta", p.beta, p.compute);
    work.reads("B", p.b.place(), p.b.stored_shape());
    if constexpr (std::is_same_v<P, Multiplication>) {
      p.a.read(work);
      beta.scales(work, "the result", p.c.place(), p.c.stored_shape());
    } else {
      work.reads("A", p.a.place(), p.a.stored_shape());
      p.c.read_pattern(work);
      beta.scales(work, "the result", p.c.value_place(), {p.c.entries});
    }
    work.submit([=] {
      for (int index = 0; index < p.c.batch_count; ++index) calculate(p, index, alpha.get(), beta.get());
    });
  });
}

// Each routine has three calls with the same operands. They end in a buffer, or in where to put its size.
enum Stage : uint8_t { kSize, kPrepare, kRun };

template <typename P, Stage stage>
void multiply(const Handle& handle, Operation a_operation, Operation b_operation, const void* alpha, const auto& a,
              const Dense& b, const void* beta, const auto& c, cudaDataType compute, int, auto* buffer) {
  const P product(handle, a_operation, b_operation, alpha, a, b, beta, c, compute);
  if constexpr (stage == kSize) give_size(handle, buffer);
  if constexpr (stage == kRun) submit(product);
}

template <Stage stage>
void multiply_vector(const Handle& handle, Operation operation, const auto&... rest) {
  multiply<Multiplication, stage>(handle, operation, CUSPARSE_OPERATION_NON_TRANSPOSE, rest...);
}

}  // namespace

ENTRY(cusparseSpMV_bufferSize, multiply_vector<kSize>)
ENTRY(cusparseSpMV_preprocess, multiply_vector<kPrepare>)
ENTRY(cusparseSpMV, multiply_vector<kRun>)
ENTRY(cusparseSpMM_bufferSize, multiply<Multiplication, kSize>)
ENTRY(cusparseSpMM_preprocess, multiply<Multiplication, kPrepare>)
ENTRY(cusparseSpMM, multiply<Multiplication, kRun>)
ENTRY(cusparseSDDMM_bufferSize, multiply<Sampling, kSize>)
ENTRY(cusparseSDDMM_preprocess, multiply<Sampling, kPrepare>)
ENTRY(cusparseSDDMM, multiply<Sampling, kRun>)

// cublasLtMatmul: the product is OpenBLAS's, and its scaling and epilogue follow a column at a time.
#include <cmath>
#include <numbers>

#include "problem.hpp"

using namespace softwarp::blas_lt;

namespace {

struct Operands {
  Place a, b, c, d, bias, aux, alphas;
};

// The approximation by tanh, as cuBLASLt defines it.
template <typename T>
struct Gelu {
  static constexpr T kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr T kCubic = 0.044715;

  explicit Gelu(T input) : x(input), tanh(std::tanh(kSlope * (x + kCubic * x * x * x))) {}
  T value() const { return x * (1 + tanh) / 2; }
  T derivative() const { return (1 + tanh + x * (1 - tanh * tanh) * kSlope * (1 + 3 * kCubic * x * x)) / 2; }

  T x;
  T tanh;
};

template <typename T>
void note_magnitude(float* amax, const std::vector<T>& values) {
  for (size_t i = 0; amax != nullptr && i < values.size(); ++i) *amax = std::max<float>(*amax, std::abs(values[i]));
}

// Everything after the scaling, for one problem of a batch with real numbers.
template <typename T>
class Finisher {
 public:
  Finisher(const Problem& problem, const Operands& operands, int index)
      : problem_(problem),
        matmul_(problem.matmul),
        operands_(operands),
        index_(index),
        bias_(problem.d.rows),
        aux_(problem.d.rows) {
    if (problem.has(kBias)) widen(problem.bias_type(), operands.bias.at(index), bias_.size(), bias_.data());
  }

  void finish_column(int64_t j, std::vector<T>& x) {
    for (size_t i = 0; problem_.has(kBias) && i < x.size(); ++i) x[i] += bias_[i];
    if (problem_.has(kRelu | kReluGradient)) rectify(j, x);
    if (problem_.has(kGelu | kGeluGradient)) apply_gelu(j, x);
    for (size_t i = 0; problem_.has(kBiasGradient) && i < x.size(); ++i) bias_[i] += x[i];
    note_magnitude(matmul_.d_amax, x);
    for (size_t i = 0; is_fp8(problem_.d.type) && i < x.size(); ++i) x[i] *= matmul_.d_scale.at();
    for (size_t i = 0; problem_.d.type == CUDA_R_8I && i < x.size(); ++i)
      x[i] = std::clamp<T>(x[i], INT8_MIN, INT8_MAX);
  }

  void store_bias_gradient() {
    const Product& product = problem_.product;
    if (problem_.has(kBiasGradientOfA)) sum_over_depth(product.a, operands_.a, product.a.operation == 'N');
    if (problem_.has(kBiasGradientOfB)) sum_over_depth(product.b, operands_.b, product.b.operation != 'N');
    if (!problem_.has(kBiasGradient | kBiasGradientOfA | kBiasGradientOfB)) return;
    narrow(problem_.bias_type(), bias_.data(), bias_.size(), operands_.bias.at(index_));
  }

 private:
  void rectify(int64_t j, std::vector<T>& x) const {
    const bool is_forward = problem_.has(kRelu);
    for (size_t i = 0; i < x.size(); ++i) {
      bool passes = !(x[i] < 0);
      if (problem_.has(kAux)) {
        auto& bits = operands_.aux.at<uint8_t>(index_)[(j * matmul_.aux_ld + i) / 8];
        if (is_forward) bits = (i % 8 == 0 ? 0 : bits) | passes << i % 8;
        passes = bits >> i % 8 & 1;
      }
      if (!passes) x[i] = 0;
    }
  }

  void apply_gelu(int64_t j, std::vector<T>& x) {
    const cudaDataType type = problem_.aux_type();
    char* stored = operands_.aux.at(index_) + j * matmul_.aux_ld * operands_.aux.element_bytes;
    if (problem_.has(kGeluGradient)) {
      widen(type, stored, x.size(), aux_.data());
      for (size_t i = 0; i < x.size(); ++i) x[i] *= Gelu(aux_[i]).derivative();
      return;
    }
    if (problem_.has(kAux)) {
      note_magnitude(matmul_.aux_amax, x);
      for (size_t i = 0; i < x.size(); ++i) aux_[i] = x[i] * matmul_.aux_scale.at();
      narrow(type, aux_.data(), x.size(), stored);
    }
    for (T& element : x) element = Gelu(element).value();
  }

  void sum_over_depth(const Product::Factor& factor, const Place& place, bool is_depth_across) {
    Widened<T> matrix(factor.type, place.at(index_), factor.shape);
    bias_.assign(is_depth_across ? factor.shape.rows : factor.shape.columns, 0);
    for (int64_t j = 0; j < factor.shape.columns; ++j) {
      for (int64_t i = 0; i < factor.shape.rows; ++i)
        bias_[is_depth_across ? i : j] += matrix.data()[j * matrix.ld() + i];
    }
  }

  const Problem& problem_;
  const Matmul& matmul_;
  const Operands& operands_;
  int index_;
  std::vector<T> bias_;
  std::vector<T> aux_;
};

// Complex numbers have no epilogues.
template <typename Real>
struct Finisher<std::complex<Real>> {
  Finisher(const Problem&, const Operands&, int) {}
  void finish_column(int64_t, std::vector<std::complex<Real>>&) {}
  void store_bias_gradient() {}
};

template <typename T>
void load_column(const Layout& layout, const char* matrix, int64_t j, std::vector<T>& column) {
  if (!layout.is_by_rows())
    return widen(layout.type, matrix + j * layout.ld * element_bytes(layout.type), column.size(), column.data());
  for (size_t i = 0; i < column.size(); ++i) column[i] = load<T>(layout.type, matrix, layout.offset(i, j));
}

template <typename T>
void store_column(const Layout& layout, char* matrix, int64_t j, const std::vector<T>& column) {
  if (!layout.is_by_rows())
    return narrow(layout.type, column.data(), column.size(), matrix + j * layout.ld * element_bytes(layout.type));
  for (size_t i = 0; i < column.size(); ++i) store(layout.type, matrix, layout.offset(i, j), column[i]);
}

// The factors of the product and of C, for each row.
template <typename T>
struct Factors {
  std::vector<T> alpha;
  std::vector<T> beta;
};

template <typename T>
bool is_zero(const std::vector<T>& values) {
  return std::all_of(values.begin(), values.end(), [](T value) { return value == T{}; });
}

template <typename T>
void solve(const Problem& problem, const Operands& operands, int index, Factors<T> factors) {
  const Matmul& matmul = problem.matmul;
  const int64_t m = problem.d.rows;
  const bool has_product = !is_zero(factors.alpha);
  const bool has_c = !is_zero(factors.beta);
  std::vector<T> products(m * problem.d.columns);
  if (has_product) problem.product.add(T{1}, operands.a.at(index), operands.b.at(index), T{}, products.data(), m);
  for (int64_t i = 0; i < m; ++i) {
    factors.alpha[i] *= matmul.a_scale.at(i);
    factors.beta[i] *= matmul.c_scale.at();
  }
  Finisher<T> finisher(problem, operands, index);
  std::vector<T> column(m);
  std::vector<T> old(m);
  for (uint64_t j = 0; j < problem.d.columns; ++j) {
    if (has_c) load_column(problem.c, operands.c.at(index), j, old);
    const T b_scale = matmul.b_scale.at(j);
    for (int64_t i = 0; i < m; ++i)
      column[i] = factors.alpha[i] * b_scale * products[j * m + i] + factors.beta[i] * old[i];
    finisher.finish_column(j, column);
    store_column(problem.d, operands.d.at(index), j, column);
  }
  finisher.store_bias_gradient();
}

void name_epilogue(Work& work, const Problem& problem, const Operands& operands) {
  const Matmul& matmul = problem.matmul;
  const int64_t m = problem.d.rows;
  const int64_t n = problem.d.columns;
  if (problem.has(kBias)) work.reads("the bias", operands.bias, {m});
  if (problem.has(kBiasGradient | kBiasGradientOfA)) work.writes("the bias", operands.bias, {m});
  if (problem.has(kBiasGradientOfB)) work.writes("the bias", operands.bias, {n});
  const Shape aux = problem.has_mask() ? Shape{(m + 7) / 8, n, matmul.aux_ld / 8} : Shape{m, n, matmul.aux_ld};
  if (problem.has(kReluGradient | kGeluGradient)) {
    work.reads("the auxiliary matrix", operands.aux, aux);
  } else if (problem.has(kAux)) {
    work.writes("the auxiliary matrix", operands.aux, aux);
  }
  const auto name_scale = [&](const Scale& scale, int64_t length) {
    if (scale.pointer != nullptr) work.reads("a scale", scale.pointer, {scale.is_vector() ? length : 1});
  };
  name_scale(matmul.a_scale, m);
  name_scale(matmul.b_scale, n);
  for (const Scale* scale : {&matmul.c_scale, &matmul.d_scale, &matmul.aux_scale}) name_scale(*scale, 1);
  for (float* amax : {matmul.d_amax, matmul.aux_amax}) {
    if (amax != nullptr) work.writes("amax", amax);
  }
}

template <typename T>
void submit(Work& work, const Problem& problem, const Operands& operands, const void* beta_pointer) {
  const cudaDataType type = problem.matmul.scale_type;
  const cublasLtPointerMode_t mode = problem.matmul.pointer_mode;
  const int64_t m = problem.d.rows;
  const bool has_alphas = mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
  const bool has_betas = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
  constexpr ComplexDouble kZero;
  if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) beta_pointer = &kZero;
  const Scalar<T> alpha(work, "alpha", operands.alphas.pointer, type, mode != CUBLASLT_POINTER_MODE_HOST);
  const Scalar<T> beta(work, "beta", beta_pointer, type, mode == CUBLASLT_POINTER_MODE_DEVICE || has_betas);
  if (has_alphas) work.reads("alpha", operands.alphas, {m});
  if (has_betas) work.reads("beta", {element_bytes(type), beta_pointer}, {m});
  alpha.multiplies(work, "A", operands.a, problem.product.a.shape);
  alpha.multiplies(work, "B", operands.b, problem.product.b.shape);
  beta.multiplies(work, "C", operands.c, problem.c.stored_shape());
  work.writes("D", operands.d, problem.d.stored_shape());
  name_epilogue(work, problem, operands);
  work.submit([=] {
    for (float* amax : {problem.matmul.d_amax, problem.matmul.aux_amax}) {
      if (amax != nullptr) *amax = 0;
    }
    for (int index = 0; index < problem.d.batch_count; ++index) {
      Factors<T> factors{std::vector<T>(m, alpha.get()), std::vector<T>(m, beta.get())};
      if (has_alphas) widen(type, operands.alphas.at(index), m, factors.alpha.data());
      if (has_betas) widen(type, beta_pointer, m, factors.beta.data());
      solve(problem, operands, index, std::move(factors));
    }
  });
}

void matmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
            cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
            const void* c, cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
            const cublasLtMatmulAlgo_t*, void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  require_handle(handle);
  const Problem problem(operation, a_layout, b_layout, c_layout, d_layout);
  require(workspace_bytes == 0 || reinterpret_cast<uintptr_t>(workspace) % 16 == 0, "workspace");
  const Matmul& options = problem.matmul;
  const int count = problem.d.batch_count;
  if (problem.d.rows == 0 || problem.d.columns == 0 || count == 0) return;
  const Operands operands{
      problem.a.place(a, count),
      problem.b.place(b, count),
      problem.c.place(c, count),
      problem.d.place(d, count),
      {element_bytes(problem.bias_type()), options.bias, count, options.bias_stride},
      {element_bytes(problem.aux_type()), options.aux, count, options.aux_stride / (problem.has_mask() ? 8 : 1)},
      {element_bytes(options.scale_type), alpha, count, options.alpha_stride}};
  const Handle current;
  Work work(current, stream);
  with_arithmetic_type(problem.product.sums, [&]<typename T>(T) { submit<T>(work, problem, operands, beta); });
}

}  // namespace

ENTRY(cublasLtMatmul, matmul)

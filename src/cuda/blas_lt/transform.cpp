// cublasLtMatrixTransform: C = alpha op(A) + beta op(B), among types and orders.
#include <algorithm>
#include <optional>

#include "descriptors.hpp"

using namespace softwarp::blas_lt;

namespace {

// With a factor of zero, its matrix need not exist.
class Term {
 public:
  Term(Work& work, const Transform& options, const void* factor, cublasOperation_t trans, const void* matrix,
       cublasLtMatrixLayout_t layout, const Layout& result)
      : factor_(work, "a factor", factor, options.scale_type, options.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE),
        operation_(letter(trans)) {
    if (factor_.known_to_be_zero() || (matrix == nullptr && options.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE))
      return;
    layout_ = contents<Layout>(layout);
    const bool is_plain = operation_ == 'N';
    require(layout_.rows == (is_plain ? result.rows : result.columns) &&
                layout_.columns == (is_plain ? result.columns : result.rows),
            "a shape");
    place_ = layout_.place(matrix, result.batch_count);
    factor_.multiplies(work, "an operand", *place_, layout_.stored_shape());
  }

  ComplexDouble at(int index, int64_t row, int64_t column) const {
    if (!place_ || factor_.get() == 0.0) return {};
    if (operation_ != 'N') std::swap(row, column);
    const auto element = load<ComplexDouble>(layout_.type, place_->at(index), layout_.offset(row, column));
    return factor_.get() * (operation_ == 'C' ? std::conj(element) : element);
  }

 private:
  Scalar<ComplexDouble> factor_;
  char operation_;
  Layout layout_{};
  std::optional<Place> place_;
};

void transform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t description, const void* alpha, const void* a,
               cublasLtMatrixLayout_t a_layout, const void* beta, const void* b, cublasLtMatrixLayout_t b_layout,
               void* c, cublasLtMatrixLayout_t c_layout, cudaStream_t stream) {
  require_handle(handle);
  const Transform options = contents<Transform>(description, "transformDesc");
  const Layout layout = contents<Layout>(c_layout, "Cdesc");
  if (options.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE) unsupported("a transform with vectors of factors");
  const Handle current;
  Work work(current, stream);
  const Term first(work, options, alpha, options.transa, a, a_layout, layout);
  constexpr ComplexDouble kZero;
  const bool lacks_beta = beta == nullptr && options.pointer_mode == CUBLASLT_POINTER_MODE_HOST;
  const Term second(work, options, lacks_beta ? &kZero : beta, options.transb, b, b_layout, layout);
  const Place result = layout.place(c, layout.batch_count);
  work.writes("C", result, layout.stored_shape());
  work.submit([=] {
    for (int index = 0; index < layout.batch_count; ++index) {
      for (uint64_t j = 0; j < layout.columns; ++j) {
        for (uint64_t i = 0; i < layout.rows; ++i) {
          ComplexDouble sum = first.at(index, i, j) + second.at(index, i, j);
          if (layout.type == CUDA_R_8I) sum = std::clamp<double>(sum.real(), INT8_MIN, INT8_MAX);
          store(layout.type, result.at(index), layout.offset(i, j), sum);
        }
      }
    }
  });
}

}  // namespace

ENTRY(cublasLtMatrixTransform, transform)

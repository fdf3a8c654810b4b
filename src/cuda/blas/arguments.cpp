#include "api.hpp"
#include "support/error.hpp"

namespace softwarp::blas {

Shape triangle_shape(Storage storage, int n, int bands, int ld) {
  require_shape(n, bands);
  if (storage == Storage::Packed) return some_of({n * (n + int64_t{1}) / 2});
  const int64_t rows = storage == Storage::Band ? bands + int64_t{1} : n;
  require_leading(ld, rows, "lda");
  return some_of({rows, n, ld});
}

Shape shape_before(char operation, int rows, int columns, int ld, std::string_view ld_name) {
  if (operation != 'N') std::swap(rows, columns);
  require_shape(rows, columns);
  require_leading(ld, rows, ld_name);
  return {rows, columns, ld};
}

cublasStatus_t refuse_wide(const char* routine) {
  report(fmt::format("{}: sizes and strides of 2^31 elements or more are not supported", routine));
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

}  // namespace softwarp::blas

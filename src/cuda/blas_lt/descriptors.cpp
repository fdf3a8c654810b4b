// Handles, descriptors and the library's version.
#include "descriptors.hpp"

#include <atomic>
#include <cstring>
#include <utility>

#include "blas/statuses.hpp"
#include "shim/openblas.hpp"

using namespace softwarp::blas_lt;
namespace blas = softwarp::blas;

const Statuses softwarp::shim::kStatuses = blas::kBlasStatuses;

struct cublasLtContext {};

namespace softwarp::blas_lt {

Shape Layout::stored_shape() const {
  if (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW) unsupported("a tiled order of elements");
  if (plane_offset != 0) unsupported("a planar complex matrix");
  if (!std::in_range<int>(rows | columns) || !std::in_range<int>(ld)) unsupported("a size of 2^31 or more");
  const Shape shape{int64_t(is_by_rows() ? columns : rows), int64_t(is_by_rows() ? rows : columns), ld};
  require(ld >= shape.rows, "a leading dimension");
  return shape;
}

Place Layout::place(const void* pointer, int count) const {
  return {element_bytes(type), pointer, count, batch_count == 1 ? 0 : batch_stride,
          batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY};
}

void give_attribute(const void* value, size_t bytes, void* buffer, size_t capacity, size_t* written) {
  require(capacity == 0 ? written != nullptr : buffer != nullptr && capacity >= bytes, "sizeInBytes");
  if (capacity != 0) std::memcpy(buffer, value, bytes);
  if (written != nullptr) *written = bytes;
}

}  // namespace softwarp::blas_lt

namespace {

// None of it matters to the one algorithm here.
struct Preference {
  uint64_t workspace_bytes = 0;
  uint64_t implementations = UINT64_MAX;
  uint32_t search_mode = CUBLASLT_SEARCH_BEST_FIT;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
  float waves = 0;
};

constexpr Attribute kLayoutAttributes[] = {
    ATTRIBUTE(MATRIX_LAYOUT_TYPE, Layout, type),
    ATTRIBUTE(MATRIX_LAYOUT_ORDER, Layout, order),
    ATTRIBUTE(MATRIX_LAYOUT_ROWS, Layout, rows),
    ATTRIBUTE(MATRIX_LAYOUT_COLS, Layout, columns),
    ATTRIBUTE(MATRIX_LAYOUT_LD, Layout, ld),
    ATTRIBUTE(MATRIX_LAYOUT_BATCH_COUNT, Layout, batch_count),
    ATTRIBUTE(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, Layout, batch_stride),
    ATTRIBUTE(MATRIX_LAYOUT_PLANE_OFFSET, Layout, plane_offset),
    ATTRIBUTE(MATRIX_LAYOUT_BATCH_MODE, Layout, batch_mode),
};

constexpr Attribute kMatmulAttributes[] = {
    ATTRIBUTE(MATMUL_DESC_COMPUTE_TYPE, Matmul, compute),
    ATTRIBUTE(MATMUL_DESC_SCALE_TYPE, Matmul, scale_type),
    ATTRIBUTE(MATMUL_DESC_POINTER_MODE, Matmul, pointer_mode),
    ATTRIBUTE(MATMUL_DESC_TRANSA, Matmul, transa),
    ATTRIBUTE(MATMUL_DESC_TRANSB, Matmul, transb),
    ATTRIBUTE(MATMUL_DESC_TRANSC, Matmul, transc),
    ATTRIBUTE(MATMUL_DESC_FILL_MODE, Matmul, fill),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE, Matmul, epilogue),
    ATTRIBUTE(MATMUL_DESC_BIAS_POINTER, Matmul, bias),
    ATTRIBUTE(MATMUL_DESC_BIAS_BATCH_STRIDE, Matmul, bias_stride),
    ATTRIBUTE(MATMUL_DESC_BIAS_DATA_TYPE, Matmul, bias_type),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_POINTER, Matmul, aux),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_LD, Matmul, aux_ld),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, Matmul, aux_stride),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, Matmul, aux_type),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, Matmul, aux_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, Matmul, aux_scale.mode),
    ATTRIBUTE(MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, Matmul, aux_amax),
    ATTRIBUTE(MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, Matmul, alpha_stride),
    ATTRIBUTE(MATMUL_DESC_SM_COUNT_TARGET, Matmul, sm_count_target),
    ATTRIBUTE(MATMUL_DESC_A_SCALE_POINTER, Matmul, a_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_B_SCALE_POINTER, Matmul, b_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_C_SCALE_POINTER, Matmul, c_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_D_SCALE_POINTER, Matmul, d_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_D_OUT_SCALE_POINTER, Matmul, out_scale.pointer),
    ATTRIBUTE(MATMUL_DESC_A_SCALE_MODE, Matmul, a_scale.mode),
    ATTRIBUTE(MATMUL_DESC_B_SCALE_MODE, Matmul, b_scale.mode),
    ATTRIBUTE(MATMUL_DESC_C_SCALE_MODE, Matmul, c_scale.mode),
    ATTRIBUTE(MATMUL_DESC_D_SCALE_MODE, Matmul, d_scale.mode),
    ATTRIBUTE(MATMUL_DESC_D_OUT_SCALE_MODE, Matmul, out_scale.mode),
    ATTRIBUTE(MATMUL_DESC_AMAX_D_POINTER, Matmul, d_amax),
    ATTRIBUTE(MATMUL_DESC_FAST_ACCUM, Matmul, fast_accumulation),
    ATTRIBUTE(MATMUL_DESC_EMULATION_DESCRIPTOR, Matmul, emulation),
};

constexpr Attribute kTransformAttributes[] = {
    ATTRIBUTE(MATRIX_TRANSFORM_DESC_SCALE_TYPE, Transform, scale_type),
    ATTRIBUTE(MATRIX_TRANSFORM_DESC_POINTER_MODE, Transform, pointer_mode),
    ATTRIBUTE(MATRIX_TRANSFORM_DESC_TRANSA, Transform, transa),
    ATTRIBUTE(MATRIX_TRANSFORM_DESC_TRANSB, Transform, transb),
};

constexpr Attribute kPreferenceAttributes[] = {
    ATTRIBUTE(MATMUL_PREF_SEARCH_MODE, Preference, search_mode),
    ATTRIBUTE(MATMUL_PREF_MAX_WORKSPACE_BYTES, Preference, workspace_bytes),
    ATTRIBUTE(MATMUL_PREF_REDUCTION_SCHEME_MASK, Preference, reduction_schemes),
    ATTRIBUTE(MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, Preference, alignments[0]),
    ATTRIBUTE(MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, Preference, alignments[1]),
    ATTRIBUTE(MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, Preference, alignments[2]),
    ATTRIBUTE(MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, Preference, alignments[3]),
    ATTRIBUTE(MATMUL_PREF_MAX_WAVES_COUNT, Preference, waves),
    ATTRIBUTE(MATMUL_PREF_IMPL_MASK, Preference, implementations),
};

template <typename Contents, typename Opaque>
void initialize(Opaque* opaque, size_t bytes, auto... fields) {
  if (bytes < sizeof(Contents)) refuse(CUBLAS_STATUS_ALLOC_FAILED, "the descriptor is too small");
  contents<Contents>(opaque) = {fields...};
}

template <typename Contents, typename Opaque>
void create_descriptor(Opaque** opaque, auto... fields) {
  create(opaque);
  initialize<Contents>(*opaque, sizeof(Opaque), fields...);
}

void release(auto* object) { delete object; }

void create_handle(cublasLtHandle_t* handle) {
  initialize_context();
  require_openblas();
  create(handle);
}

void destroy_handle(cublasLtHandle_t handle) {
  require_handle(handle);
  delete handle;
}

std::atomic<size_t> cache_capacity = 8192;  // there is nothing to cache, but programs read it back
void get_cache_capacity(size_t* capacity) { on_host(capacity) = cache_capacity; }
void set_cache_capacity(size_t capacity) { cache_capacity = capacity; }

}  // namespace

#define DESCRIPTOR(name, Contents)                                  \
  ENTRY(name##Init_internal, initialize<Contents>)                  \
  ENTRY(name##Create, create_descriptor<Contents>)                  \
  ENTRY(name##Destroy, release)                                     \
  ENTRY(name##GetAttribute, get_attribute<k##Contents##Attributes>) \
  ENTRY(name##SetAttribute, set_attribute<k##Contents##Attributes>)
DESCRIPTOR(cublasLtMatrixLayout, Layout)
DESCRIPTOR(cublasLtMatmulDesc, Matmul)
DESCRIPTOR(cublasLtMatrixTransformDesc, Transform)
DESCRIPTOR(cublasLtMatmulPreference, Preference)

ENTRY(cublasLtCreate, create_handle)
ENTRY(cublasLtDestroy, destroy_handle)
ENTRY(cublasLtGetProperty, blas::get_property)
ENTRY(cublasLtHeuristicsCacheGetCapacity, get_cache_capacity)
ENTRY(cublasLtHeuristicsCacheSetCapacity, set_cache_capacity)

const char* cublasLtGetStatusName(cublasStatus_t status) { return blas::text_of(status).name; }
const char* cublasLtGetStatusString(cublasStatus_t status) { return blas::text_of(status).description; }
size_t cublasLtGetVersion() { return blas::version(); }
size_t cublasLtGetCudartVersion() { return blas::cudart_version(); }

// The choice of an algorithm. There is one, and it takes any configuration.
#include "problem.hpp"

using namespace softwarp::blas_lt;

namespace {

struct Algorithm {
  int32_t id = 0;
  uint32_t tile = CUBLASLT_MATMUL_TILE_UNDEFINED;
  int32_t splits = 1;
  uint32_t reduction_scheme = CUBLASLT_REDUCTION_SCHEME_NONE;
  uint32_t swizzling = 0;
  uint32_t custom_option = 0;
  uint32_t stages = CUBLASLT_MATMUL_STAGES_UNDEFINED;
  uint16_t inner_shape = 0;
  uint16_t cluster_shape = 0;
};

constexpr Attribute kAlgorithmAttributes[] = {
    ATTRIBUTE(ALGO_CONFIG_ID, Algorithm, id),
    ATTRIBUTE(ALGO_CONFIG_TILE_ID, Algorithm, tile),
    ATTRIBUTE(ALGO_CONFIG_SPLITK_NUM, Algorithm, splits),
    ATTRIBUTE(ALGO_CONFIG_REDUCTION_SCHEME, Algorithm, reduction_scheme),
    ATTRIBUTE(ALGO_CONFIG_CTA_SWIZZLING, Algorithm, swizzling),
    ATTRIBUTE(ALGO_CONFIG_CUSTOM_OPTION, Algorithm, custom_option),
    ATTRIBUTE(ALGO_CONFIG_STAGES_ID, Algorithm, stages),
    ATTRIBUTE(ALGO_CONFIG_INNER_SHAPE_ID, Algorithm, inner_shape),
    ATTRIBUTE(ALGO_CONFIG_CLUSTER_SHAPE_ID, Algorithm, cluster_shape),
};

void get_capability(const cublasLtMatmulAlgo_t* algorithm, int id, void* buffer, size_t capacity, size_t* written) {
  require(algorithm != nullptr, "algo");
  const auto give = [&](auto value) { give_attribute(&value, sizeof value, buffer, capacity, written); };
  switch (id) {
    case CUBLASLT_ALGO_CAP_TILE_IDS:
    case CUBLASLT_ALGO_CAP_STAGES_IDS: return give_attribute("", 0, buffer, capacity, written);
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS: return give(uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA});
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
      return give(2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1);
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK: return give(2 * CUBLASLT_EPILOGUE_BGRADB - 1);
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES: return give(1);
    default: require(id >= 0 && id <= CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT, "attr"); return give(0);
  }
}

cublasLtMatmulHeuristicResult_t the_algorithm() {
  cublasLtMatmulHeuristicResult_t result{.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
  contents<Algorithm>(&result.algo) = {};
  return result;
}

void get_heuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                   cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                   cublasLtMatmulPreference_t preference, int wanted, cublasLtMatmulHeuristicResult_t* results,
                   int* count) {
  require_handle(handle);
  require(preference != nullptr, "preference");
  require(wanted > 0, "requestedAlgoCount");
  on_host(count) = 0;
  const Problem checked(operation, a, b, c, d);
  on_host(results) = the_algorithm();
  for (int i = 1; i < wanted; ++i) results[i] = {.state = CUBLAS_STATUS_NOT_SUPPORTED};
  *count = 1;
}

void check_algorithm(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                     cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                     const cublasLtMatmulAlgo_t* algorithm, cublasLtMatmulHeuristicResult_t* result) {
  require_handle(handle);
  const cublasLtMatmulAlgo_t given = on_host(algorithm, "algo");
  const Problem checked(operation, a, b, c, d);
  on_host(result) = the_algorithm();
  result->algo = given;
}

void get_ids(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType scale, cudaDataType a, cudaDataType b,
             cudaDataType c, cudaDataType d, int wanted, int* ids, int* count) {
  require_handle(handle);
  require(wanted > 0, "requestedAlgoCount");
  on_host(ids) = 0;
  on_host(count) = is_supported(compute, scale, a, b, c, d) ? 1 : 0;
}

// Programs name the algorithms that they have measured on a GPU, so any will do.
void initialize(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType scale, cudaDataType a,
                cudaDataType b, cudaDataType c, cudaDataType d, int id, cublasLtMatmulAlgo_t* algorithm) {
  require_handle(handle);
  require(id >= 0, "algoId");
  if (!is_supported(compute, scale, a, b, c, d)) unsupported("this combination of types");
  contents<Algorithm>(algorithm, "algo") = {id};
}

}  // namespace

ENTRY(cublasLtMatmulAlgoGetHeuristic, get_heuristic)
ENTRY(cublasLtMatmulAlgoCheck, check_algorithm)
ENTRY(cublasLtMatmulAlgoGetIds, get_ids)
ENTRY(cublasLtMatmulAlgoInit, initialize)
ENTRY(cublasLtMatmulAlgoCapGetAttribute, get_capability)
ENTRY(cublasLtMatmulAlgoConfigGetAttribute, get_attribute<kAlgorithmAttributes>)
ENTRY(cublasLtMatmulAlgoConfigSetAttribute, set_attribute<kAlgorithmAttributes>)

// Handles, options, and the checks that routines share.
#include "api.hpp"

using namespace softwarp::solver;

const Statuses softwarp::shim::kStatuses = {CUSOLVER_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_INVALID_VALUE,
                                            CUSOLVER_STATUS_NOT_SUPPORTED,   CUSOLVER_STATUS_EXECUTION_FAILED,
                                            CUSOLVER_STATUS_ALLOC_FAILED,    CUSOLVER_STATUS_INTERNAL_ERROR};

// These choose among methods, and limit the sweeps of Jacobi's. LAPACK's direct methods need none of it.
struct cusolverDnParams {};
struct syevjInfo {};
struct gesvdjInfo {};

namespace softwarp::solver {

Shape matrix(int rows, int columns, int ld, std::string_view ld_name) {
  require_shape(rows, columns);
  require_leading(ld, rows, ld_name);
  return {rows, columns, ld};
}

int narrowed(int64_t size) {
  if (!std::in_range<int>(size)) unsupported("a size of 2^31 or more");
  return static_cast<int>(size);
}

char job_letter(cusolverEigMode_t mode) {
  require(mode == CUSOLVER_EIG_MODE_NOVECTOR || mode == CUSOLVER_EIG_MODE_VECTOR, "jobz");
  return "NV"[mode];
}

void submit(Work& work, int* info, const std::function<int(int)>& body, int count) {
  require(count >= 0, "batchSize");
  if (info != nullptr) work.writes("info", info, {count});
  work.submit([=] {
    for (int i = 0; i < count; ++i) {
      const int outcome = body(i);
      if (info != nullptr) info[i] = outcome;
    }
  });
}

void require_uniform(cudaDataType type, std::initializer_list<cudaDataType> others) {
  const bool is_known = real_type(type) == CUDA_R_32F || real_type(type) == CUDA_R_64F;
  require(is_known && std::all_of(others.begin(), others.end(), [&](auto other) { return other == type; }),
          "a data type");
}

constexpr int kWorkspaceSize = 64;

void SizeQuery::take(size_t* bytes) {
  on_host(bytes, "the size") = has_bytes_ ? 0 : kWorkspaceSize;  // on the device, and then on the host
  has_bytes_ = true;
}

void SizeQuery::answer() const {
  if (!has_bytes_) on_host(elements_, "lwork") = kWorkspaceSize;
}

}  // namespace softwarp::solver

namespace {

void create_handle(cusolverDnHandle_t* handle) {
  require_openblas();
  create(handle);
}

template <auto field, typename Mode>
void set_mode(cusolverDnContext& handle, Mode mode) {
  require(mode == 1 || mode == 2, "mode");
  handle.*field = mode;
}

void release(auto* options) { delete options; }
void accept_option(auto* options, auto...) { require(options != nullptr, "the options"); }

// As for a method that has converged at once.
template <int value>
void give_progress(const Handle&, auto* options, auto* result) {
  require(options != nullptr, "info");
  on_host(result) = value;
}

int minor_version() { return kCudaMajor == 12 ? 7 : 0; }
void get_version(int* version) { on_host(version) = kLibraryMajor * 1000 + minor_version() * 100; }
void get_version_part(libraryPropertyType part, int* value) { give_version_part(minor_version(), part, value); }

}  // namespace

ENTRY(cusolverGetVersion, get_version)
ENTRY(cusolverGetProperty, get_version_part)
ENTRY(cusolverDnCreate, create_handle)
ENTRY(cusolverDnDestroy, destroy)
ENTRY(cusolverDnSetStream, set_stream)
ENTRY(cusolverDnGetStream, get_field<&Handle::stream>)
ENTRY(cusolverDnSetDeterministicMode, set_mode<&cusolverDnContext::deterministic_mode>)
ENTRY(cusolverDnGetDeterministicMode, get_field<&cusolverDnContext::deterministic_mode>)
ENTRY(cusolverDnSetMathMode, set_mode<&cusolverDnContext::math_mode>)
ENTRY(cusolverDnGetMathMode, get_field<&cusolverDnContext::math_mode>)
ENTRY(cusolverDnCreateParams, create)
ENTRY(cusolverDnDestroyParams, release)
ENTRY(cusolverDnSetAdvOptions, accept_option)

#define JACOBI_OPTIONS(Name, name)                        \
  ENTRY(cusolverDnCreate##Name##Info, create)             \
  ENTRY(cusolverDnDestroy##Name##Info, release)           \
  ENTRY(cusolverDnX##name##SetTolerance, accept_option)   \
  ENTRY(cusolverDnX##name##SetMaxSweeps, accept_option)   \
  ENTRY(cusolverDnX##name##SetSortEig, accept_option)     \
  ENTRY(cusolverDnX##name##GetResidual, give_progress<0>) \
  ENTRY(cusolverDnX##name##GetSweeps, give_progress<1>)
JACOBI_OPTIONS(Syevj, syevj)
JACOBI_OPTIONS(Gesvdj, gesvdj)

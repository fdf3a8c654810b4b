#include <cusolverDn.h>

#include "record.hpp"

namespace {

cusolverDnHandle_t handle;
cusolverDnParams_t params;
constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr cusolverEigMode_t kVectors = CUSOLVER_EIG_MODE_VECTOR;
constexpr cudaDataType kReal = CUDA_R_64F, kComplex = CUDA_C_64F;
constexpr int n = 4, ld = 5;
constexpr double kClose = 1e-10;

// More than any of these needs.
constexpr int kRoom = 1 << 21;
constexpr size_t kRoomBytes = size_t{16} * kRoom;
void* room;
void* host_room;
int* info;

template <typename T = double>
T* workspace() {
  return static_cast<T*>(room);
}

void show_info(const std::string& name, int count = 1) {
  int values[4];
  MUST(cudaMemcpy(values, info, count * sizeof(int), cudaMemcpyDefault));
  show(name + ", info", {values, values + count});
}

// Each triangle gives a positive definite matrix.
std::vector<double> dominant(int parts = 1, int count = 1, unsigned seed = 1) {
  std::vector<double> values = numbers(ld * n * parts * count, seed);
  for (int j = 0; j < n * count; ++j) {
    values[(j * ld + j % n) * parts] += 12 + j;
    if (parts == 2) values[(j * ld + j % n) * 2 + 1] = 0;
  }
  return values;
}

// The first `rows` of each column. Vectors have no sign of their own, so they are compared by their magnitudes.
template <typename Array>
void show_magnitudes(const std::string& name, const Array& array, int rows, int columns, int stride = ld,
                     double tolerance = 1e-7) {
  const size_t parts = sizeof(*array.get()) / sizeof(double);
  const std::vector<double> all = array.values();
  std::vector<double> sizes;
  for (int i = 0; i < rows * columns; ++i) {
    const double* element = &all[(i / rows * stride + i % rows) * parts];
    sizes.push_back(std::hypot(element[0], parts == 2 ? element[1] : 0));
  }
  show(name, sizes, tolerance);
}

void cholesky() {
  const DoubleComplexes a(dominant(2)), b(ld * 2, 2);
  int size = 0;
  MUST(cusolverDnZpotrf_bufferSize(handle, kLower, n, a, ld, &size));
  MUST(cusolverDnZpotrf(handle, kLower, n, a, ld, workspace<cuDoubleComplex>(), size, info));
  MUST(cusolverDnXpotrs(handle, params, kLower, n, 2, kComplex, a, ld, kComplex, b, ld, info));
  show("potrf", a, kClose);
  show("potrs", b, kClose);
  MUST(cusolverDnZpotri(handle, kLower, n, a, ld, workspace<cuDoubleComplex>(), kRoom, info));
  show("potri", a, kClose);

  const Doubles batch(dominant(1, 2)), sides(ld * 2, 2), indefinite{1, 2, 2, 1};
  MUST(cusolverDnDpotrfBatched(handle, kLower, n, list_of(batch.get(), 2, ld * n), ld, info, 2));
  MUST(cusolverDnDpotrsBatched(handle, kLower, n, 1, list_of(batch.get(), 2, ld * n), ld, list_of(sides.get(), 2, ld),
                               ld, info, 2));
  show("potrsBatched", sides, kClose);
  MUST(cusolverDnXpotrf(handle, params, kUpper, 2, kReal, indefinite, 2, kReal, room, kRoomBytes, host_room, kRoomBytes,
                        info));
  show_info("indefinite");
  const Doubles triangle(dominant());
  MUST(cusolverDnXtrtri(handle, kUpper, CUBLAS_DIAG_NON_UNIT, n, kReal, triangle, ld, room, kRoomBytes, host_room,
                        kRoomBytes, info));
  show("trtri", triangle, kClose);
}

void lu() {
  const Floats a(ld * n, 7), b(ld * 2, 2), unpivoted(dominant()), singular{1, 2, 2, 4};
  const Ints pivots(n);
  MUST(cusolverDnSgetrf(handle, n, n, a, ld, workspace<float>(), pivots, info));
  MUST(cusolverDnSgetrs(handle, CUBLAS_OP_T, n, 2, a, ld, pivots, b, ld, info));
  show("getrf", a, 1e-5);
  show("its pivots", pivots);
  show("getrs", b, 1e-4);
  MUST(cusolverDnSgetrf(handle, n, n, unpivoted, ld, workspace<float>(), nullptr, info));
  show("without pivots", unpivoted, 1e-5);
  MUST(cusolverDnSgetrf(handle, 2, 2, singular, 2, workspace<float>(), pivots, info));
  show_info("singular");

  const DoubleComplexes wide(3 * n, 3);
  const Array<int64_t> long_pivots(3);
  size_t device_bytes = 0, host_bytes = 0;
  MUST(cusolverDnXgetrf_bufferSize(handle, params, 3, n, kComplex, wide, 3, kComplex, &device_bytes, &host_bytes));
  MUST(cusolverDnXgetrf(handle, params, 3, n, kComplex, wide, 3, long_pivots, kComplex, room, device_bytes, host_room,
                        host_bytes, info));
  show("Xgetrf", wide, kClose);
  show("its 64-bit pivots", long_pivots);
}

void qr() {
  const DoubleComplexes a(ld * 3), tau(3), c(ld * 2, 2);
  auto* work = workspace<cuDoubleComplex>();
  MUST(cusolverDnXgeqrf(handle, params, ld, 3, kComplex, a, ld, kComplex, tau, kComplex, room, kRoomBytes, host_room,
                        kRoomBytes, info));
  show("geqrf", a, kClose);
  show("tau", tau, kClose);
  MUST(cusolverDnZunmqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, ld, 2, 3, a, ld, tau, c, ld, work, kRoom, info));
  show("unmqr", c, kClose);
  MUST(cusolverDnZungqr(handle, ld, 3, 3, a, ld, tau, work, kRoom, info));
  show("ungqr", a, kClose);
  const Doubles symmetric(dominant()), diagonal(n), beside(n - 1), factors(n);
  MUST(cusolverDnDsytrd(handle, kLower, n, symmetric, ld, diagonal, beside, factors, workspace(), kRoom, info));
  show("sytrd", diagonal, kClose);
}

void eigenvalues() {
  syevjInfo_t jacobi;
  MUST(cusolverDnCreateSyevjInfo(&jacobi));
  const Doubles w(2 * n), a(dominant()), batch(dominant(1, 2)), some(dominant()), general(dominant()),
      metric(dominant(1, 1, 2));
  const DoubleComplexes hermitian(dominant(2));
  MUST(cusolverDnDsyevd(handle, kVectors, kUpper, n, a, ld, w, workspace(), kRoom, info));
  show("syevd", w, kClose);
  show_magnitudes("its vectors", a, n, n);
  MUST(cusolverDnXsyevd(handle, params, kVectors, kLower, n, kComplex, hermitian, ld, kReal, w, kComplex, room,
                        kRoomBytes, host_room, kRoomBytes, info));
  show("Xsyevd", w, kClose);
  show_magnitudes("its complex vectors", hermitian, n, n);
  MUST(cusolverDnDsyevjBatched(handle, kVectors, kLower, n, batch, ld, w, workspace(), kRoom, info, jacobi, 2));
  show("syevjBatched", w, kClose);
  show_magnitudes("their vectors", batch, n, 2 * n);
  show_info("syevjBatched", 2);
  MUST(cusolverDnDsygvd(handle, CUSOLVER_EIG_TYPE_1, kVectors, kLower, n, general, ld, metric, ld, w, workspace(),
                        kRoom, info));
  show("sygvd", w, kClose);
  int found = 0;
  MUST(cusolverDnDsyevdx(handle, kVectors, CUSOLVER_EIG_RANGE_I, kLower, n, some, ld, 0, 0, 2, 3, &found, w,
                         workspace(), kRoom, info));
  show_magnitudes("syevdx", w, found, 1);
  show_magnitudes("its two vectors", some, n, found);
}

void singular_values() {
  gesvdjInfo_t jacobi;
  MUST(cusolverDnCreateGesvdjInfo(&jacobi));
  const Doubles s(6), u(ld * ld * 2), v(ld * ld * 2);
  MUST(cusolverDnDgesvd(handle, 'S', 'A', n, 3, Doubles(ld * 3), ld, s, u, ld, v, ld, workspace(), kRoom, nullptr,
                        info));
  show("gesvd", s, kClose);
  show_magnitudes("U", u, n, 3);
  show_magnitudes("VT", v, 3, 3);
  MUST(cusolverDnDgesvdjBatched(handle, kVectors, n, 3, Doubles(ld * 6, 2), ld, s, u, ld, v, ld, workspace(), kRoom,
                                info, jacobi, 2));
  show("gesvdjBatched", s, kClose);
  show_magnitudes("their U", u, n, 2 * n);
  show_magnitudes("their V", v, 3, 6);
  const DoubleComplexes left(ld * n), right(ld * n);
  MUST(cusolverDnZgesvdj(handle, kVectors, 1, 2, n, DoubleComplexes(ld * n), ld, s, left, ld, right, ld,
                         workspace<cuDoubleComplex>(), kRoom, info, jacobi));
  show_magnitudes("gesvdj of a wide matrix", s, 2, 1);
  show_magnitudes("its V", right, n, 2);
  double residuals[2];
  MUST(cusolverDnDgesvdaStridedBatched(handle, kVectors, 2, n, 3, Doubles(ld * 6), ld, ld * 3, s, 3, u, ld, ld * 3, v,
                                       ld, ld * 3, workspace(), kRoom, info, residuals, 2));
  show_magnitudes("gesvda", s, 2, 2, 3);
}

void mistakes() {
  const Doubles a(dominant());
  int size = 0;
  STATUS(cusolverDnDpotrf(handle, kLower, -1, a, ld, workspace(), kRoom, info));
  STATUS(cusolverDnDpotrf(handle, CUBLAS_FILL_MODE_FULL, n, a, ld, workspace(), kRoom, info));
  STATUS(cusolverDnDgetrf(handle, n, n, a, n - 1, workspace(), nullptr, info));
  STATUS(cusolverDnDgeqrf_bufferSize(handle, -1, n, a, ld, &size));
  STATUS(cusolverDnDorgqr(handle, 2, 3, 2, a, ld, a, workspace(), kRoom, info));
  STATUS(cusolverDnDgesvd(handle, 'N', 'N', 2, 3, a, ld, a, a, ld, a, ld, workspace(), kRoom, nullptr, info));
  STATUS(cusolverDnDgesvd(handle, 'X', 'N', 3, 3, a, ld, a, a, ld, a, ld, workspace(), kRoom, nullptr, info));
  STATUS(cusolverDnXpotrf(handle, params, kLower, n, kReal, a, ld, CUDA_R_32F, room, kRoomBytes, host_room, kRoomBytes,
                          info));
}

}  // namespace

int main() {
  MUST(cusolverDnCreate(&handle));
  MUST(cusolverDnCreateParams(&params));
  MUST(cudaMalloc(&room, kRoomBytes));
  host_room = std::malloc(kRoomBytes);
  const Ints outcomes(4);
  info = outcomes;
  cholesky();
  lu();
  qr();
  eigenvalues();
  singular_values();
  mistakes();
  const Doubles a(dominant());
  capture_and_run_twice([&](cudaStream_t stream) {
    MUST(cusolverDnSetStream(handle, stream));
    MUST(cusolverDnDpotrf(handle, kLower, n, a, ld, workspace(), kRoom, info));
  });
  show("captured", a, kClose);
}

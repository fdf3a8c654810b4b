// Incomplete factorisations with no fill, and tridiagonal solves.
#include <memory>

#include "matrices.hpp"
#include "shim/openblas.hpp"

using namespace softwarp::sparse;

namespace softwarp::sparse {

struct Factorization : Object {
  // The first row, counted as the matrix does, whose pivot is missing or zero; else -1.
  std::shared_ptr<int> zero_pivot = std::make_shared<int>(-1);
};

}  // namespace softwarp::sparse

struct csrilu02Info : Factorization {};
struct csric02Info : Factorization {};

namespace {

Rows::Entry* find(Rows& rows, int64_t row, int64_t column) {
  const std::span<Rows::Entry> line = rows[row];
  const auto found =
      std::partition_point(line.begin(), line.end(), [&](const Rows::Entry& entry) { return entry.column < column; });
  return found != line.end() && found->column == column ? &*found : nullptr;
}

ComplexDouble value_at(Rows& rows, int64_t row, int64_t column) {
  const Rows::Entry* entry = find(rows, row, column);
  return entry != nullptr ? entry->value : 0;
}

// These finish one row, and return whether it has a pivot.
bool has_diagonal(Rows& rows, int64_t row) { return find(rows, row, row) != nullptr; }

bool eliminate_lu(Rows& rows, int64_t row) {
  for (Rows::Entry& entry : rows[row]) {
    if (entry.column >= row) break;
    entry.value /= value_at(rows, entry.column, entry.column);
    for (const Rows::Entry& above : rows[entry.column]) {
      Rows::Entry* changed = above.column > entry.column ? find(rows, row, above.column) : nullptr;
      if (changed != nullptr) changed->value -= entry.value * above.value;
    }
  }
  return value_at(rows, row, row) != 0.0;
}

bool eliminate_cholesky(Rows& rows, int64_t row) {
  for (Rows::Entry& entry : rows[row]) {
    if (entry.column > row) break;
    for (const Rows::Entry& earlier : rows[row]) {
      if (earlier.column >= entry.column) break;
      entry.value -= earlier.value * std::conj(value_at(rows, entry.column, earlier.column));
    }
    if (entry.column < row) {
      entry.value /= value_at(rows, entry.column, entry.column);
    } else {
      entry.value = std::sqrt(entry.value.real());
    }
  }
  return value_at(rows, row, row).real() > 0;
}

void submit_factorization(const Handle& handle, const Sparse& a, const Factorization& info,
                          bool (*finish_row)(Rows&, int64_t)) {
  Work work(handle);
  a.read_pattern(work);
  if (a.values != nullptr) work.updates("the values", a.value_place(), {a.entries});
  work.submit([=, zero_pivot = info.zero_pivot] {
    Rows rows(a);
    *zero_pivot = -1;
    for (int64_t row = 0; row < rows.count(); ++row) {
      if (!finish_row(rows, row) && *zero_pivot < 0) *zero_pivot = row + a.major.base;
    }
    if (a.values != nullptr) rows.store_values(a);
  });
}

void analyse(const Handle& handle, int m, int entries, cusparseMatDescr_t kind, const void*, const int* offsets,
             const int* indices, const Factorization& info, int, void*) {
  submit_factorization(handle, csr_of(m, m, entries, offsets, indices, base_of(kind)), info, has_diagonal);
}

template <auto finish_row, typename T>
void factorize(const Handle& handle, int m, int entries, cusparseMatDescr_t kind, T* values, const int* offsets,
               const int* indices, const Factorization& info, int, void*) {
  require(values != nullptr || entries == 0, "the values");
  submit_factorization(handle, csr_of(m, m, entries, offsets, indices, base_of(kind), values, kTypeOf<T>), info,
                       finish_row);
}

void tell_zero_pivot(const Handle& handle, const Factorization& info, int* position) {
  require(position != nullptr, "position");
  Work work(handle);
  if (handle.has_scalars_on_device) work.writes("position", position);
  work.run_and_wait([&] { *position = *info.zero_pivot; });
  if (*info.zero_pivot >= 0) refuse(CUSPARSE_STATUS_ZERO_PIVOT);
}

// LAPACK pivots in all of them. Each diagonal has m elements, of which one is unused in those beside the main one.
template <typename T>
void solve_tridiagonal(const Handle& handle, int m, int columns, const T* lower, const T* main, const T* upper, T* b,
                       int ldb, int count, int stride) {
  require(m >= 3 && columns >= 0 && count >= 0 && ldb >= m, "a dimension");
  require_openblas();
  Work work(handle);
  for (const T* diagonal : {lower, main, upper}) work.reads("a diagonal", {diagonal, count, stride}, {m});
  work.updates("the right side", {b, count, stride}, {m, columns, ldb});
  work.submit([=] {
    for (int64_t i = 0; i < count; ++i) {
      const auto copy = [&](const T* diagonal) {
        return std::vector<T>(diagonal + i * stride, diagonal + i * stride + m);
      };
      int info = 0;
      fortran<T>("gtsv", m, columns, copy(lower).data() + 1, copy(main).data(), copy(upper).data(), b + i * stride, ldb,
                 &info);
    }
  });
}

template <typename T>
void gtsv(const Handle& handle, int m, int columns, const T* lower, const T* main, const T* upper, T* b, int ldb,
          void*) {
  solve_tridiagonal(handle, m, columns, lower, main, upper, b, ldb, 1, 0);
}

template <typename T>
void gtsv_batch(const Handle& handle, int m, const T* lower, const T* main, const T* upper, T* x, int count, int stride,
                void*) {
  solve_tridiagonal(handle, m, 1, lower, main, upper, x, stride, count, stride);
}

}  // namespace

#define FACTORIZATION(Name, name, finish_row)         \
  ENTRY(cusparseCreate##Name##Info, create)           \
  ENTRY(cusparseDestroy##Name##Info, destroy)         \
  ENTRY(cusparseX##name##_zeroPivot, tell_zero_pivot) \
  ROUTINES(name##_bufferSize, give_size)              \
  ROUTINES(name##_analysis, analyse)                  \
  ROUTINES(name, factorize<finish_row>)
FACTORIZATION(Csrilu02, csrilu02, eliminate_lu)
FACTORIZATION(Csric02, csric02, eliminate_cholesky)

ROUTINES(gtsv2_bufferSizeExt, give_size)
ROUTINES(gtsv2_nopivot_bufferSizeExt, give_size)
ROUTINES(gtsv2StridedBatch_bufferSizeExt, give_size)
ROUTINES(gtsv2, gtsv)
ROUTINES(gtsv2_nopivot, gtsv)
ROUTINES(gtsv2StridedBatch, gtsv_batch)

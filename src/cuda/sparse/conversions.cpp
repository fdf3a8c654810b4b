// Conversions among the formats, and sorting.
#include <cstring>
#include <numeric>

#include "matrices.hpp"

using namespace softwarp::sparse;

namespace {

using Base = cusparseIndexBase_t;
constexpr Operation kTranspose = CUSPARSE_OPERATION_TRANSPOSE;

void check_alike(const Sparse& sparse, const Dense& dense) {
  if (sparse.rows != dense.rows || sparse.columns != dense.columns)
    refuse(kStatuses.invalid_value, "the shapes of the operands do not agree");
  if (sparse.type != dense.type) unsupported("a conversion of the type");
}

void to_dense(const Handle& handle, const Sparse& a, const Dense& b, int, void*) {
  check_alike(a, b);
  Work work(handle);
  a.read(work);
  work.writes("B", b.place(), b.stored_shape());
  work.submit([=] {
    const size_t bytes = element_bytes(a.type);
    const Shape shape = b.stored_shape();
    auto* to = static_cast<char*>(b.values);
    for (int64_t j = 0; j < shape.columns; ++j) std::memset(to + j * shape.ld * bytes, 0, shape.rows * bytes);
    a.for_each([&](int64_t row, int64_t column, int64_t k) {
      std::memcpy(to + b.offset(row, column) * bytes, static_cast<const char*>(a.values) + k * bytes, bytes);
    });
  });
}

Rows nonzeros_of(const Dense& matrix) {
  Rows rows;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      const auto value = load<ComplexDouble>(matrix.type, matrix.values, matrix.offset(row, column));
      if (value != 0.0) rows.entries.push_back({column, 0, value});
    }
    rows.end_row();
  }
  return rows;
}

// The dense matrix whose rows are the sparse one's lines.
Dense lines_of(Work& work, const Dense& a, const Sparse& b) {
  check_alike(b, a);
  work.reads("A", a.place(), a.stored_shape());
  return b.is_by_columns() ? a.after(kTranspose) : a;
}

void analyse_dense(const Handle& handle, const Dense& a, Sparse& b, int, void*) {
  Work work(handle);
  const Dense lines = lines_of(work, a, b);
  const bool has_offsets = b.format != CUSPARSE_FORMAT_COO && b.major.pointer != nullptr;
  if (has_offsets) work.writes("the offsets of B", b.major.place(), {b.major_count()});
  work.run_and_wait([&] {
    const Rows rows = nonzeros_of(lines);
    if (has_offsets) rows.store_offsets(b);
    b.entries = rows.entries.size();
  });
}

void from_dense(const Handle& handle, const Dense& a, const Sparse& b, int, void*) {
  Work work(handle);
  const Dense lines = lines_of(work, a, b);
  b.write_pattern(work);
  work.writes("the values of B", b.value_place(), {b.entries});
  work.submit([=] {
    const Rows rows = nonzeros_of(lines);
    rows.store_pattern(b);
    rows.store_values(b);
  });
}

template <typename T>
void count_nonzeros(const Handle& handle, cusparseDirection_t direction, int m, int n, cusparseMatDescr_t,
                    const T* values, int lda, int* counts, int* total) {
  require(m >= 0 && n >= 0 && lda >= m, "a dimension");
  const Dense a{m, n, lda, const_cast<T*>(values), kTypeOf<T>};
  const Dense lines = direction == CUSPARSE_DIRECTION_ROW ? a : a.after(kTranspose);
  Work work(handle);
  work.reads("A", a.place(), a.stored_shape());
  work.writes("nnzPerRowCol", counts, {lines.rows});
  submit_count(work, total, [=] {
    const Rows rows = nonzeros_of(lines);
    std::adjacent_difference(rows.offsets.begin() + 1, rows.offsets.end(), counts);
    return rows.entries.size();
  });
}

void transpose(const Handle& handle, int m, int n, int entries, const void* values, const int* offsets,
               const int* indices, void* new_values, int* new_offsets, int* new_indices, cudaDataType type,
               cusparseAction_t action, Base base, int, void*) {
  const bool has_values = action == CUSPARSE_ACTION_NUMERIC;
  const Sparse a = csr_of(m, n, entries, offsets, indices, base);
  const Sparse b = csr_of(n, m, entries, new_offsets, new_indices, base);
  const Place from(element_bytes(type), values, 1, 1);
  const Place to(element_bytes(type), new_values, 1, 1);
  Work work(handle);
  a.read_pattern(work);
  b.write_pattern(work);
  if (has_values) work.reads("csrVal", from, {entries});
  if (has_values) work.writes("cscVal", to, {entries});
  work.submit([=] {
    const Rows rows(a, kTranspose);
    rows.store_pattern(b);
    for (size_t k = 0; has_values && k < rows.entries.size(); ++k)
      std::memcpy(to.at(k), from.at(rows.entries[k].source), to.element_bytes);
  });
}

void compress_rows(const Handle& handle, const int* rows, int entries, int m, int* offsets, Base base) {
  require(entries >= 0 && m >= 0, "a dimension");
  const Indices from = indices_at(rows, base);
  if (m == 0) return;
  Work work(handle);
  work.reads("cooRowInd", rows, {entries});
  work.writes("csrRowPtr", offsets, {m + int64_t{1}});
  work.submit([=] {
    std::fill_n(offsets + 1, m, 0);
    offsets[0] = base;
    for (int k = 0; k < entries; ++k) ++offsets[from.checked(k, m) + 1];
    std::partial_sum(offsets, offsets + m + 1, offsets);
  });
}

void expand_rows(const Handle& handle, const int* offsets, int entries, int m, int* rows, Base base) {
  require(entries >= 0 && m >= 0, "a dimension");
  const Indices from = indices_at(offsets, base);
  if (entries == 0) return;
  Work work(handle);
  work.reads("csrRowPtr", offsets, {m + int64_t{1}});
  work.writes("cooRowInd", rows, {entries});
  work.submit([=] {
    for (int row = 0; row < m; ++row) {
      for (int64_t k = from.checked(row, entries + 1), end = from.checked(row + 1, entries + 1); k < end; ++k)
        rows[k] = row + base;
    }
  });
}

void fill_identity(const Handle& handle, int n, int* permutation) {
  require(n >= 0, "n");
  Work work(handle);
  work.writes("p", permutation, {n});
  work.submit([=] { std::iota(permutation, permutation + n, 0); });
}

// The permutation, which may be absent, is moved with the entries.
void submit_sort(Work& work, const Sparse& matrix, int* permutation) {
  matrix.read_pattern(work);
  if (matrix.format == CUSPARSE_FORMAT_COO) work.updates("the indices", matrix.major.place(), {matrix.entries});
  work.updates("the indices", matrix.minor.place(), {matrix.entries});
  if (permutation != nullptr) work.updates("P", permutation, {matrix.entries});
  if (matrix.entries == 0) return;
  work.submit([=] {
    Rows rows(matrix);
    rows.sort();
    rows.store_pattern(matrix);
    if (permutation == nullptr) return;
    const std::vector<int> before(permutation, permutation + matrix.entries);
    for (size_t k = 0; k < rows.entries.size(); ++k) permutation[k] = before[rows.entries[k].source];
  });
}

template <bool is_by_columns>
void sort_compressed(const Handle& handle, int m, int n, int entries, cusparseMatDescr_t kind, const int* offsets,
                     int* indices, int* permutation, void*) {
  if (is_by_columns) std::swap(m, n);
  Work work(handle);
  submit_sort(work, csr_of(m, n, entries, offsets, indices, base_of(kind)), permutation);
}

template <bool is_by_columns>
void sort_coordinates(const Handle& handle, int m, int n, int entries, int* rows, int* columns, int* permutation,
                      void*) {
  Sparse matrix = is_by_columns ? csr_of(n, m, entries, columns, rows, CUSPARSE_INDEX_BASE_ZERO)
                                : csr_of(m, n, entries, rows, columns, CUSPARSE_INDEX_BASE_ZERO);
  matrix.format = CUSPARSE_FORMAT_COO;
  // The call is not told whether the indices count from 1.
  ++matrix.rows;
  ++matrix.columns;
  Work work(handle);
  submit_sort(work, matrix, permutation);
}

}  // namespace

ENTRY(cusparseSparseToDense_bufferSize, give_size)
ENTRY(cusparseSparseToDense, to_dense)
ENTRY(cusparseDenseToSparse_bufferSize, give_size)
ENTRY(cusparseDenseToSparse_analysis, analyse_dense)
ENTRY(cusparseDenseToSparse_convert, from_dense)
ROUTINES(nnz, count_nonzeros)
ENTRY(cusparseCsr2cscEx2_bufferSize, give_size)
ENTRY(cusparseCsr2cscEx2, transpose)
ENTRY(cusparseXcoo2csr, compress_rows)
ENTRY(cusparseXcsr2coo, expand_rows)
ENTRY(cusparseCreateIdentityPermutation, fill_identity)
ENTRY(cusparseXcsrsort_bufferSizeExt, give_size)
ENTRY(cusparseXcscsort_bufferSizeExt, give_size)
ENTRY(cusparseXcoosort_bufferSizeExt, give_size)
ENTRY(cusparseXcsrsort, sort_compressed<false>)
ENTRY(cusparseXcscsort, sort_compressed<true>)
ENTRY(cusparseXcoosortByRow, sort_coordinates<false>)
ENTRY(cusparseXcoosortByColumn, sort_coordinates<true>)

#include "matrices.hpp"

#include <numeric>

#include "support/error.hpp"

namespace softwarp::sparse {

void Indices::set(int64_t i, int64_t value) const {
  if (bytes() == 8) {
    static_cast<int64_t*>(pointer)[i] = value + base;
  } else {
    static_cast<int32_t*>(pointer)[i] = static_cast<int32_t>(value + base);
  }
}

void Indices::refuse_index(int64_t i) const {
  refuse(kStatuses.invalid_value, fmt::format("element {} of the indices or offsets at {} is {}, which is out of range",
                                              i, pointer, (*this)[i] + base));
}

Indices indices_at(const void* pointer, cusparseIndexBase_t base, cusparseIndexType_t type) {
  require(base == CUSPARSE_INDEX_BASE_ZERO || base == CUSPARSE_INDEX_BASE_ONE, "idxBase");
  if (type == CUSPARSE_INDEX_16U) unsupported("an index of 16 bits");
  require(type == CUSPARSE_INDEX_32I || type == CUSPARSE_INDEX_64I, "the type of the indices");
  return {const_cast<void*>(pointer), type, base};
}

Dense Dense::after(Operation operation) const {
  require_operation(operation);
  Dense result = *this;
  if (operation == CUSPARSE_OPERATION_NON_TRANSPOSE) return result;
  std::swap(result.rows, result.columns);
  result.order = is_by_rows() ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW;
  return result;
}

Sparse Sparse::after(Operation operation) const {
  require_operation(operation);
  Sparse result = *this;
  if (operation == CUSPARSE_OPERATION_NON_TRANSPOSE) return result;
  std::swap(result.rows, result.columns);
  result.fill = fill == CUSPARSE_FILL_MODE_LOWER ? CUSPARSE_FILL_MODE_UPPER : CUSPARSE_FILL_MODE_LOWER;
  if (format == CUSPARSE_FORMAT_COO) {
    result.is_transposed = !is_transposed;
  } else {
    result.format = format == CUSPARSE_FORMAT_CSR ? CUSPARSE_FORMAT_CSC : CUSPARSE_FORMAT_CSR;
  }
  return result;
}

Sparse Sparse::item(int index) const {
  Sparse result = *this;
  if (batch_count == 1) return result;
  result.major.pointer = major.place(batch_count, major_stride).at(index);
  result.minor.pointer = minor.place(batch_count, entry_stride).at(index);
  result.values = value_place().at(index);
  return result;
}

void Sparse::read_pattern(Work& work) const {
  if (entries > 0)
    work.reads("the offsets or rows of a sparse matrix", major.place(batch_count, major_stride), {major_count()});
  work.reads("the indices of a sparse matrix", minor.place(batch_count, entry_stride), {entries});
}

void Sparse::read(Work& work) const {
  read_pattern(work);
  work.reads("the values of a sparse matrix", value_place(), {entries});
}

void Sparse::write_pattern(Work& work) const {
  work.writes("the offsets or rows of the result", major.place(), {major_count()});
  work.writes("the indices of the result", minor.place(), {entries});
}

Sparse csr_of(int rows, int columns, int entries, const int* offsets, const int* indices, cusparseIndexBase_t base,
              const void* values, cudaDataType type) {
  require(rows >= 0 && columns >= 0 && entries >= 0, "a dimension");
  return {CUSPARSE_FORMAT_CSR,       rows, columns, entries, indices_at(offsets, base), indices_at(indices, base),
          const_cast<void*>(values), type};
}

Rows::Rows(const Sparse& given, Operation operation) {
  const Sparse matrix = given.after(operation);
  offsets.resize(matrix.rows + 1);
  matrix.for_each([&](int64_t row, int64_t, int64_t) { ++offsets[row + 1]; });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  if (offsets.back() > matrix.entries) refuse(kStatuses.invalid_value, "the offsets of a sparse matrix do not rise");
  entries.resize(offsets.back());
  std::vector<ComplexDouble> values(matrix.entries);
  if (matrix.values != nullptr) widen(matrix.type, matrix.values, values.size(), values.data());
  std::vector<int64_t> next = offsets;
  const bool conjugates = operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
  matrix.for_each([&](int64_t row, int64_t column, int64_t k) {
    entries[next[row]++] = {column, k, conjugates ? std::conj(values[k]) : values[k]};
  });
}

void Rows::sort() {
  for (int64_t row = 0; row < count(); ++row) {
    const std::span<Entry> line = (*this)[row];
    std::sort(line.begin(), line.end(), [](const Entry& a, const Entry& b) {
      return std::tie(a.column, a.source) < std::tie(b.column, b.source);
    });
  }
}

void Rows::store_offsets(const Sparse& matrix) const {
  for (size_t i = 0; i < offsets.size(); ++i) matrix.major.set(i, offsets[i]);
}

void Rows::store_pattern(const Sparse& matrix) const {
  if (std::ssize(entries) > matrix.entries)
    refuse(kStatuses.invalid_value, "the result has more entries than its descriptor says");
  if (matrix.format != CUSPARSE_FORMAT_COO) store_offsets(matrix);
  for (int64_t row = 0; row < count(); ++row) {
    for (int64_t k = offsets[row]; k < offsets[row + 1]; ++k) {
      if (matrix.format == CUSPARSE_FORMAT_COO) matrix.major.set(k, row);
      matrix.minor.set(k, entries[k].column);
    }
  }
}

void Rows::store_values(const Sparse& matrix, ComplexDouble kept) const {
  if (std::ssize(entries) > matrix.entries)
    refuse(kStatuses.invalid_value, "the result has more entries than its descriptor says");
  std::vector<ComplexDouble> values(entries.size());
  if (kept != 0.0) widen(matrix.type, matrix.values, values.size(), values.data());
  for (size_t k = 0; k < values.size(); ++k) values[k] = entries[k].value + kept * values[k];
  narrow(matrix.type, values.data(), values.size(), matrix.values);
}

void require_types(cudaDataType a, cudaDataType b, cudaDataType result, cudaDataType compute) {
  const auto is_narrow = [](cudaDataType type) { return element_bytes(real_type(type)) < 4; };
  const cudaDataType single = is_complex(result) ? CUDA_C_32F : CUDA_R_32F;
  const bool has_result =
      is_narrow(result) ? b == result && (compute == single || compute == result) : compute == result;
  const bool has_b = b == result || (is_narrow(b) && (result == single || (b == CUDA_R_8I && result == CUDA_R_32I)));
  const bool has_a = a == b || a == real_type(b) || (a == CUDA_R_32F && b == CUDA_R_64F);
  if (!has_result || !has_b || !has_a) unsupported("this combination of types");
}

void submit_count(Work& work, int* count, const std::function<int()>& body) {
  if (work.handle().has_scalars_on_device) {
    work.writes("the count", count);
    return work.submit([=] { *count = body(); });
  }
  require(count != nullptr, "the count");
  work.run_and_wait([&] { *count = body(); });
}

}  // namespace softwarp::sparse

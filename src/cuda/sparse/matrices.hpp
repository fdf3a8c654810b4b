// The operands of cuSPARSE. Work takes copies of these, since a program may change or destroy a descriptor at once.
#pragma once

#include <cusparse.h>

#include <span>
#include <tuple>
#include <vector>

#include "arity.inc"
#include "shim/scalar.hpp"
#include "shim/widened.hpp"

namespace softwarp::sparse {

using namespace shim;

using Operation = cusparseOperation_t;

inline void require_operation(Operation operation) {
  require(operation >= 0 && operation <= CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, "an operation");
}

// An array of indices or offsets, read and written as if they counted from 0.
struct Indices {
  void* pointer = nullptr;
  cusparseIndexType_t type = CUSPARSE_INDEX_32I;
  int base = 0;

  size_t bytes() const { return type == CUSPARSE_INDEX_64I ? 8 : 4; }
  Place place(int count = 1, int64_t stride = 0) const { return {bytes(), pointer, count, stride}; }
  int64_t operator[](int64_t i) const {
    return (bytes() == 8 ? static_cast<int64_t*>(pointer)[i] : static_cast<int32_t*>(pointer)[i]) - base;
  }
  void set(int64_t i, int64_t value) const;
  // Refuses one that is not below `limit`.
  int64_t checked(int64_t i, int64_t limit) const {
    const int64_t index = (*this)[i];
    if (index < 0 || index >= limit) refuse_index(i);
    return index;
  }
  [[noreturn]] void refuse_index(int64_t i) const;
};

// Checked.
Indices indices_at(const void* pointer, cusparseIndexBase_t base, cusparseIndexType_t type = CUSPARSE_INDEX_32I);

// A vector is a matrix of one column.
struct Dense {
  int64_t rows;
  int64_t columns;
  int64_t ld;
  void* values;
  cudaDataType type;
  cusparseOrder_t order = CUSPARSE_ORDER_COL;
  int batch_count = 1;
  int64_t batch_stride = 0;

  bool is_by_rows() const { return order == CUSPARSE_ORDER_ROW; }
  Shape stored_shape() const { return is_by_rows() ? Shape{columns, rows, ld} : Shape{rows, columns, ld}; }
  Place place() const { return {element_bytes(type), values, batch_count, batch_stride}; }
  int64_t offset(int64_t row, int64_t column) const { return is_by_rows() ? row * ld + column : column * ld + row; }
  // The same elements after an operation, but for their conjugation.
  Dense after(Operation operation) const;
};

struct Sparse {
  cusparseFormat_t format;
  int64_t rows;
  int64_t columns;
  int64_t entries;
  Indices major;  // the offsets of the rows, or of the columns in CSC; in COO, the row of each entry
  Indices minor;
  void* values;
  cudaDataType type;
  cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
  cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  int batch_count = 1;
  int64_t major_stride = 0;
  int64_t entry_stride = 0;
  bool is_transposed = false;  // only COO needs it

  bool is_by_columns() const { return format == CUSPARSE_FORMAT_CSC || is_transposed; }
  int64_t lines() const { return is_by_columns() ? columns : rows; }
  int64_t major_count() const { return format == CUSPARSE_FORMAT_COO ? entries : lines() + 1; }
  Place value_place() const { return {element_bytes(type), values, batch_count, entry_stride}; }
  Sparse after(Operation operation) const;
  Sparse item(int index) const;

  void read_pattern(Work& work) const;
  void read(Work& work) const;
  void write_pattern(Work& work) const;

  // Calls visit(row, column, place among the values) in the order of the values.
  void for_each(auto visit) const {
    const bool is_flipped = is_by_columns();
    const int64_t width = is_flipped ? rows : columns;
    const auto visit_entry = [&](int64_t line, int64_t k) {
      const int64_t index = minor.checked(k, width);
      visit(is_flipped ? index : line, is_flipped ? line : index, k);
    };
    if (format == CUSPARSE_FORMAT_COO) {
      for (int64_t k = 0; k < entries; ++k) visit_entry(major.checked(k, lines()), k);
      return;
    }
    for (int64_t line = 0; entries > 0 && line < lines(); ++line) {
      for (int64_t k = major.checked(line, entries + 1), end = major.checked(line + 1, entries + 1); k < end; ++k)
        visit_entry(line, k);
    }
  }
};

// Checked. The calls from before the generic API pass a matrix as its arrays.
Sparse csr_of(int rows, int columns, int entries, const int* offsets, const int* indices, cusparseIndexBase_t base,
              const void* values = nullptr, cudaDataType type = CUDA_R_32F);

// A matrix in the library's own memory, by rows.
struct Rows {
  struct Entry {
    int64_t column;
    int64_t source;  // its place among the values of the matrix that it came from
    ComplexDouble value;
  };

  Rows() = default;
  // Each row keeps the matrix's order. Without values, they are zero.
  explicit Rows(const Sparse& matrix, Operation operation = CUSPARSE_OPERATION_NON_TRANSPOSE);

  int64_t count() const { return std::ssize(offsets) - 1; }
  std::span<Entry> operator[](int64_t row) {
    return {entries.data() + offsets[row], entries.data() + offsets[row + 1]};
  }
  std::span<const Entry> operator[](int64_t row) const { return const_cast<Rows&>(*this)[row]; }
  void end_row() { offsets.push_back(entries.size()); }
  void sort();

  // Into a matrix whose lines these are.
  void store_offsets(const Sparse& matrix) const;
  void store_pattern(const Sparse& matrix) const;
  void store_values(const Sparse& matrix, ComplexDouble kept = 0) const;

  std::vector<int64_t> offsets = {0};
  std::vector<Entry> entries;
};

// Refuses what cuSPARSE has no kernels for.
void require_types(cudaDataType a, cudaDataType b, cudaDataType result, cudaDataType compute);

// No routine uses its buffer, but programs tell a call that asks for the size from one that works by the buffer's
// address.
constexpr size_t kBufferBytes = 128;

// For the calls whose last argument gets the size of a buffer.
void give_size(const Handle&, const auto&... arguments) {
  on_host(std::get<sizeof...(arguments) - 1>(std::tie(arguments...)), "the buffer's size") = kBufferBytes;
}

// For a count that is in the place that the pointer mode says.
void submit_count(Work& work, int* count, const std::function<int()>& body);

}  // namespace softwarp::sparse

struct cusparseContext : softwarp::shim::Handle {
  static void enter(const cusparseContext* handle) { Object::enter(handle); }
};

struct cusparseSpMatDescr : softwarp::shim::Object, softwarp::sparse::Sparse {};
struct cusparseDnMatDescr : softwarp::shim::Object, softwarp::sparse::Dense {};
struct cusparseDnVecDescr : softwarp::shim::Object, softwarp::sparse::Dense {};

struct cusparseSpVecDescr : softwarp::shim::Object {
  int64_t size;
  int64_t entries;
  softwarp::sparse::Indices indices;
  void* values;
  cudaDataType type;
};

struct cusparseMatDescr {
  cusparseMatrixType_t type = CUSPARSE_MATRIX_TYPE_GENERAL;
  cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
  cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  cusparseIndexBase_t base = CUSPARSE_INDEX_BASE_ZERO;
};

inline cusparseIndexBase_t base_of(const cusparseMatDescr* description) {
  return softwarp::shim::on_host(description, "the matrix's descriptor").base;
}

#define ROUTINES(name, function)   \
  ENTRY(cusparseS##name, function) \
  ENTRY(cusparseD##name, function) \
  ENTRY(cusparseC##name, function) \
  ENTRY(cusparseZ##name, function)

// Products and sums of two sparse matrices, whose results are sparse too.
#include <memory>

#include "matrices.hpp"

using namespace softwarp::sparse;

struct cusparseSpGEMMDescr : Object {
  std::shared_ptr<Rows> result;
  int64_t products = 0;
};

namespace {

using Plan = cusparseSpGEMMDescr;

// Builds rows from multiples of others. An entry that cancels stays, as a zero.
class Accumulator {
 public:
  explicit Accumulator(int64_t columns) : places_(columns, -1) {}

  void add(ComplexDouble factor, std::span<const Rows::Entry> row) {
    for (const Rows::Entry& entry : row) {
      int64_t& place = places_[entry.column];
      if (place < rows_.offsets.back()) {
        place = rows_.entries.size();
        rows_.entries.push_back({entry.column});
      }
      rows_.entries[place].value += factor * entry.value;
    }
  }
  void end_row() { rows_.end_row(); }
  Rows finish() {
    rows_.sort();
    return std::move(rows_);
  }

 private:
  Rows rows_;
  std::vector<int64_t> places_;
};

Sparse pattern_of(Sparse matrix) {
  matrix.values = nullptr;
  return matrix;
}

Rows product_of(ComplexDouble alpha, const Sparse& a, const Sparse& b) {
  const Rows left(a);
  const Rows right(b);
  Accumulator result(b.columns);
  for (int64_t row = 0; row < left.count(); ++row) {
    for (const Rows::Entry& entry : left[row]) result.add(alpha * entry.value, right[entry.column]);
    result.end_row();
  }
  return result.finish();
}

void check_product(Operation a_operation, Operation b_operation, const Sparse& a, const Sparse& b, const Sparse& c) {
  if (a_operation != CUSPARSE_OPERATION_NON_TRANSPOSE || b_operation != CUSPARSE_OPERATION_NON_TRANSPOSE)
    unsupported("a transposed operand");
  for (const Sparse* matrix : {&a, &b, &c}) {
    if (matrix->format != CUSPARSE_FORMAT_CSR) unsupported("a format other than CSR");
    if (matrix->type != c.type) unsupported("this combination of types");
  }
  if (a.rows != c.rows || a.columns != b.rows || b.columns != c.columns)
    refuse(kStatuses.invalid_value, "the shapes of the operands do not agree");
}

// Gives the buffer's size if there is none yet.
bool is_query(size_t* bytes, const void* buffer) {
  if (buffer == nullptr) on_host(bytes, "the buffer's size") = kBufferBytes;
  return buffer == nullptr;
}

void count_products(const Handle& handle, Operation a_operation, Operation b_operation, const Sparse& a,
                    const Sparse& b, const Sparse& c, int, Plan& plan, size_t* bytes, void* buffer) {
  check_product(a_operation, b_operation, a, b, c);
  if (is_query(bytes, buffer)) return;
  Work work(handle);
  a.read_pattern(work);
  b.read_pattern(work);
  plan.products = 0;
  work.run_and_wait([&] {
    if (b.entries > 0)
      a.for_each([&](int64_t, int64_t column, int64_t) { plan.products += b.major[column + 1] - b.major[column]; });
  });
}

void estimate_work(const Handle& handle, Operation a_operation, Operation b_operation, const void*, const Sparse& a,
                   const Sparse& b, const void*, const Sparse& c, cudaDataType, int algorithm, Plan& plan,
                   size_t* bytes, void* buffer) {
  count_products(handle, a_operation, b_operation, a, b, c, algorithm, plan, bytes, buffer);
}

void estimate_memory(const Handle&, Operation, Operation, const void*, const Sparse&, const Sparse&, const void*,
                     const Sparse&, cudaDataType, int, Plan&, float, size_t* own_bytes, void* buffer,
                     size_t* compute_bytes) {
  if (!is_query(own_bytes, buffer)) on_host(compute_bytes, "bufferSize2") = kBufferBytes;
}

// Waits, since the number of entries is for the host.
void find_product(Work& work, const std::function<Rows()>& multiply, Sparse& c, Plan& plan) {
  plan.result = std::make_shared<Rows>();
  if (c.major.pointer != nullptr) work.writes("the offsets of C", c.major.place(), {c.major_count()});
  work.run_and_wait([&] {
    *plan.result = multiply();
    if (c.major.pointer != nullptr) plan.result->store_offsets(c);
  });
  c.entries = plan.result->entries.size();
}

void compute(const Handle& handle, Operation a_operation, Operation b_operation, const void* alpha_pointer,
             const Sparse& a, const Sparse& b, const void*, Sparse& c, cudaDataType type, int, Plan& plan,
             size_t* bytes, void* buffer) {
  check_product(a_operation, b_operation, a, b, c);
  require_types(a.type, b.type, c.type, type);
  if (is_query(bytes, buffer)) return;
  Work work(handle);
  const Scalar<ComplexDouble> alpha(work, "alpha", alpha_pointer, type);
  a.read(work);
  b.read(work);
  find_product(work, [&] { return product_of(alpha.get(), a, b); }, c, plan);
}

std::shared_ptr<Rows> result_of(const Plan& plan, const Sparse& c) {
  if (!plan.result) refuse(kStatuses.invalid_value, "the product has not been computed");
  require(plan.result->count() == c.rows, "matC");
  return plan.result;
}

void copy_product(const Handle& handle, Operation, Operation, const void*, const Sparse&, const Sparse&,
                  const void* beta_pointer, const Sparse& c, cudaDataType type, int, Plan& plan) {
  Work work(handle);
  const Scalar<ComplexDouble> beta(work, "beta", beta_pointer, type);
  c.write_pattern(work);
  beta.scales(work, "the values of C", c.value_place(), {c.entries});
  work.submit([=, result = result_of(plan, c)] {
    result->store_pattern(c);
    result->store_values(c, beta.get());
  });
}

void find_pattern(const Handle& handle, Operation a_operation, Operation b_operation, const Sparse& a, const Sparse& b,
                  Sparse& c, int, Plan& plan, size_t* bytes2, void* buffer2, size_t* bytes3, void* buffer3,
                  size_t* bytes4, void* buffer4) {
  check_product(a_operation, b_operation, a, b, c);
  is_query(bytes3, buffer3);
  is_query(bytes4, buffer4);
  if (is_query(bytes2, buffer2)) return;
  Work work(handle);
  a.read_pattern(work);
  b.read_pattern(work);
  find_product(work, [&] { return product_of(0, pattern_of(a), pattern_of(b)); }, c, plan);
}

void copy_pattern(const Handle& handle, Operation, Operation, const Sparse&, const Sparse&, const Sparse& c, int,
                  Plan& plan, size_t* bytes, void* buffer) {
  if (is_query(bytes, buffer)) return;
  Work work(handle);
  c.write_pattern(work);
  work.submit([=, result = result_of(plan, c)] { result->store_pattern(c); });
}

void compute_again(const Handle& handle, Operation a_operation, Operation b_operation, const void* alpha_pointer,
                   const Sparse& a, const Sparse& b, const void* beta_pointer, const Sparse& c, cudaDataType type, int,
                   Plan& plan) {
  check_product(a_operation, b_operation, a, b, c);
  result_of(plan, c);
  Work work(handle);
  const Scalar<ComplexDouble> alpha(work, "alpha", alpha_pointer, type);
  const Scalar<ComplexDouble> beta(work, "beta", beta_pointer, type);
  a.read(work);
  b.read(work);
  beta.scales(work, "the values of C", c.value_place(), {c.entries});
  work.submit([=] { product_of(alpha.get(), a, b).store_values(c, beta.get()); });
}

Rows sum_of(ComplexDouble alpha, const Sparse& a, ComplexDouble beta, const Sparse& b) {
  const Rows left(a);
  const Rows right(b);
  Accumulator result(a.columns);
  for (int64_t row = 0; row < left.count(); ++row) {
    result.add(alpha, left[row]);
    result.add(beta, right[row]);
    result.end_row();
  }
  return result.finish();
}

void count_sum(const Handle& handle, int m, int n, cusparseMatDescr_t a_kind, int a_entries, const int* a_offsets,
               const int* a_indices, cusparseMatDescr_t b_kind, int b_entries, const int* b_offsets,
               const int* b_indices, cusparseMatDescr_t c_kind, int* c_offsets, int* total, void*) {
  const Sparse a = csr_of(m, n, a_entries, a_offsets, a_indices, base_of(a_kind));
  const Sparse b = csr_of(m, n, b_entries, b_offsets, b_indices, base_of(b_kind));
  const Sparse c = csr_of(m, n, 0, c_offsets, nullptr, base_of(c_kind));
  Work work(handle);
  a.read_pattern(work);
  b.read_pattern(work);
  c.write_pattern(work);
  submit_count(work, total, [=] {
    const Rows sum = sum_of(0, a, 0, b);
    sum.store_offsets(c);
    return sum.entries.size();
  });
}

void submit_sum(const Handle& handle, const void* alpha_pointer, const Sparse& a, const void* beta_pointer,
                const Sparse& b, Sparse c) {
  // The call is not told how many entries the result has.
  Work count(handle);
  count.reads("the offsets of C", c.major.place(), {c.major_count()});
  count.run_and_wait([&] { c.entries = c.major[c.rows]; });
  Work work(handle);
  const Scalar<ComplexDouble> alpha(work, "alpha", alpha_pointer, c.type);
  const Scalar<ComplexDouble> beta(work, "beta", beta_pointer, c.type);
  a.read(work);
  b.read(work);
  c.write_pattern(work);
  work.writes("the values of C", c.value_place(), {c.entries});
  work.submit([=] {
    const Rows sum = sum_of(alpha.get(), a, beta.get(), b);
    sum.store_pattern(c);
    sum.store_values(c);
  });
}

template <typename T>
void add(const Handle& handle, int m, int n, const T* alpha, cusparseMatDescr_t a_kind, int a_entries,
         const T* a_values, const int* a_offsets, const int* a_indices, const T* beta, cusparseMatDescr_t b_kind,
         int b_entries, const T* b_values, const int* b_offsets, const int* b_indices, cusparseMatDescr_t c_kind,
         T* c_values, int* c_offsets, int* c_indices, void*) {
  submit_sum(handle, alpha, csr_of(m, n, a_entries, a_offsets, a_indices, base_of(a_kind), a_values, kTypeOf<T>), beta,
             csr_of(m, n, b_entries, b_offsets, b_indices, base_of(b_kind), b_values, kTypeOf<T>),
             csr_of(m, n, 0, c_offsets, c_indices, base_of(c_kind), c_values, kTypeOf<T>));
}

}  // namespace

ENTRY(cusparseSpGEMM_createDescr, create)
ENTRY(cusparseSpGEMM_destroyDescr, destroy)
ENTRY(cusparseSpGEMM_workEstimation, estimate_work)
ENTRY(cusparseSpGEMM_getNumProducts, get_field<&Plan::products>)
ENTRY(cusparseSpGEMM_estimateMemory, estimate_memory)
ENTRY(cusparseSpGEMM_compute, compute)
ENTRY(cusparseSpGEMM_copy, copy_product)
ENTRY(cusparseSpGEMMreuse_workEstimation, count_products)
ENTRY(cusparseSpGEMMreuse_nnz, find_pattern)
ENTRY(cusparseSpGEMMreuse_copy, copy_pattern)
ENTRY(cusparseSpGEMMreuse_compute, compute_again)
ENTRY(cusparseXcsrgeam2Nnz, count_sum)
ROUTINES(csrgeam2_bufferSizeExt, give_size)
ROUTINES(csrgeam2, add)

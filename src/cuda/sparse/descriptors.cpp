// Handles, descriptors and the library's version.
#include "matrices.hpp"

using namespace softwarp::sparse;

const Statuses softwarp::shim::kStatuses = {CUSPARSE_STATUS_NOT_INITIALIZED, CUSPARSE_STATUS_INVALID_VALUE,
                                            CUSPARSE_STATUS_NOT_SUPPORTED,   CUSPARSE_STATUS_EXECUTION_FAILED,
                                            CUSPARSE_STATUS_ALLOC_FAILED,    CUSPARSE_STATUS_INTERNAL_ERROR};

namespace {

using Base = cusparseIndexBase_t;
using IndexType = cusparseIndexType_t;
using SparseVector = cusparseSpVecDescr;

// Descriptors come in pairs, of which one is constant.
template <typename Descriptor, typename Contents>
void publish(Descriptor** result, const Contents& contents) {
  element_bytes(contents.type);
  require_on_host(result, "the descriptor");
  auto* descriptor = new std::remove_const_t<Descriptor>;
  static_cast<Contents&>(*descriptor) = contents;
  *result = descriptor;
}

template <cusparseFormat_t format>
void create_sparse(auto result, int64_t rows, int64_t columns, int64_t entries, const void* major, const void* minor,
                   const void* values, IndexType major_type, IndexType minor_type, Base base, cudaDataType type) {
  require(rows >= 0 && columns >= 0 && entries >= 0, "a dimension");
  require(entries == 0 || (rows > 0 && columns > 0 && (entries - 1) / rows < columns), "nnz");
  publish(result, Sparse{format, rows, columns, entries, indices_at(major, base, major_type),
                         indices_at(minor, base, minor_type), const_cast<void*>(values), type});
}

void create_coo(auto result, int64_t rows, int64_t columns, int64_t entries, const void* row_indices,
                const void* column_indices, const void* values, IndexType index_type, Base base, cudaDataType type) {
  create_sparse<CUSPARSE_FORMAT_COO>(result, rows, columns, entries, row_indices, column_indices, values, index_type,
                                     index_type, base, type);
}

void create_dense(auto result, int64_t rows, int64_t columns, int64_t ld, const void* values, cudaDataType type,
                  cusparseOrder_t order) {
  require(rows >= 0 && columns >= 0, "a dimension");
  require(order == CUSPARSE_ORDER_COL || order == CUSPARSE_ORDER_ROW, "order");
  const Dense matrix{rows, columns, ld, const_cast<void*>(values), type, order};
  require(ld >= matrix.stored_shape().rows, "ld");
  publish(result, matrix);
}

void create_vector(auto result, int64_t size, const void* values, cudaDataType type) {
  create_dense(result, size, 1, size, values, type, CUSPARSE_ORDER_COL);
}

void create_sparse_vector(auto result, int64_t size, int64_t entries, const void* indices, const void* values,
                          IndexType index_type, Base base, cudaDataType type) {
  require(entries >= 0 && entries <= size, "nnz");
  publish(result,
          SparseVector{{}, size, entries, indices_at(indices, base, index_type), const_cast<void*>(values), type});
}

template <typename T>
void give(T* place, const auto& value) {
  on_host(place) = static_cast<T>(value);
}

void get_size(const Sparse& matrix, int64_t* rows, int64_t* columns, int64_t* entries) {
  give(rows, matrix.rows);
  give(columns, matrix.columns);
  give(entries, matrix.entries);
}

void require_format(const Sparse& matrix, cusparseFormat_t format) {
  require(matrix.format == format, "the matrix's format");
}

template <cusparseFormat_t format>
void get_sparse(const Sparse& matrix, int64_t* rows, int64_t* columns, int64_t* entries, auto major, auto minor,
                auto values, IndexType* major_type, IndexType* minor_type, Base* base, cudaDataType* type) {
  require_format(matrix, format);
  get_size(matrix, rows, columns, entries);
  give(major, matrix.major.pointer);
  give(minor, matrix.minor.pointer);
  give(values, matrix.values);
  give(major_type, matrix.major.type);
  give(minor_type, matrix.minor.type);
  give(base, matrix.major.base);
  give(type, matrix.type);
}

void get_coo(const Sparse& matrix, int64_t* rows, int64_t* columns, int64_t* entries, auto row_indices,
             auto column_indices, auto values, IndexType* index_type, Base* base, cudaDataType* type) {
  get_sparse<CUSPARSE_FORMAT_COO>(matrix, rows, columns, entries, row_indices, column_indices, values, index_type,
                                  index_type, base, type);
}

void get_vector(const Dense& vector, int64_t* size, auto values, cudaDataType* type) {
  give(size, vector.rows);
  give(values, vector.values);
  give(type, vector.type);
}

void get_dense(const Dense& matrix, int64_t* rows, int64_t* columns, int64_t* ld, auto values, cudaDataType* type,
               cusparseOrder_t* order) {
  get_vector(matrix, rows, values, type);
  give(columns, matrix.columns);
  give(ld, matrix.ld);
  give(order, matrix.order);
}

void get_sparse_vector(const SparseVector& vector, int64_t* size, int64_t* entries, auto indices, auto values,
                       IndexType* index_type, Base* base, cudaDataType* type) {
  give(size, vector.size);
  give(entries, vector.entries);
  give(indices, vector.indices.pointer);
  give(values, vector.values);
  give(index_type, vector.indices.type);
  give(base, vector.indices.base);
  give(type, vector.type);
}

void get_values(const auto& descriptor, auto values) { give(values, descriptor.values); }
void set_values(auto& descriptor, void* values) { descriptor.values = values; }
void get_matrix_base(const Sparse& matrix, Base* base) { give(base, matrix.major.base); }
void get_vector_base(const SparseVector& vector, Base* base) { give(base, vector.indices.base); }

template <cusparseFormat_t format>
void set_pointers(Sparse& matrix, void* major, void* minor, void* values) {
  require_format(matrix, format);
  matrix.major.pointer = major;
  matrix.minor.pointer = minor;
  matrix.values = values;
}

void set_sparse_batch(Sparse& matrix, int count, int64_t major_stride, int64_t entry_stride) {
  require(count > 0 && major_stride >= 0 && entry_stride >= 0, "the batch");
  matrix.batch_count = count;
  matrix.major_stride = major_stride;
  matrix.entry_stride = entry_stride;
}

void set_coo_batch(Sparse& matrix, int count, int64_t stride) { set_sparse_batch(matrix, count, stride, stride); }

void set_dense_batch(Dense& matrix, int count, int64_t stride) {
  require(count > 0 && stride >= 0, "the batch");
  matrix.batch_count = count;
  matrix.batch_stride = count == 1 ? 0 : stride;
}

void get_dense_batch(const Dense& matrix, int* count, int64_t* stride) {
  give(count, matrix.batch_count);
  give(stride, matrix.batch_stride);
}

int& attribute_at(cusparseSpMatAttribute_t attribute, void* data, size_t bytes) {
  require(attribute == CUSPARSE_SPMAT_FILL_MODE || attribute == CUSPARSE_SPMAT_DIAG_TYPE, "attribute");
  require(bytes == sizeof(int), "dataSize");
  return on_host(static_cast<int*>(data), "data");
}

void get_attribute(const Sparse& matrix, cusparseSpMatAttribute_t attribute, void* data, size_t bytes) {
  attribute_at(attribute, data, bytes) =
      attribute == CUSPARSE_SPMAT_FILL_MODE ? int{matrix.fill} : int{matrix.diagonal};
}

void set_attribute(Sparse& matrix, cusparseSpMatAttribute_t attribute, void* data, size_t bytes) {
  const int value = attribute_at(attribute, data, bytes);
  if (attribute == CUSPARSE_SPMAT_FILL_MODE) return set_field<&Sparse::fill, 1>(matrix, value);
  set_field<&Sparse::diagonal, 1>(matrix, value);
}

void release(cusparseMatDescr_t description) { delete description; }

template <auto field, int most>
void describe(cusparseMatDescr_t description, int value) {
  set_field<field, most>(on_host(description, "descrA"), value);
}

void get_version(const Handle&, int* version) {
  on_host(version) = CUSPARSE_VER_MAJOR * 1000 + CUSPARSE_VER_MINOR * 100;
}
void get_version_part(libraryPropertyType part, int* value) { give_version_part(CUSPARSE_VER_MINOR, part, value); }

// Programs compare these texts, so they are cuSPARSE's own.
constexpr std::pair<const char*, const char*> kStatusTexts[] = {
    {"CUSPARSE_STATUS_SUCCESS", "success"},
    {"CUSPARSE_STATUS_NOT_INITIALIZED", "initialization error"},
    {"CUSPARSE_STATUS_ALLOC_FAILED", "out of memory"},
    {"CUSPARSE_STATUS_INVALID_VALUE", "invalid value"},
    {"CUSPARSE_STATUS_ARCH_MISMATCH", "architecture mismatch"},
    {"CUSPARSE_STATUS_MAPPING_ERROR", "texture memory mapping error"},
    {"CUSPARSE_STATUS_EXECUTION_FAILED", "kernel launch failure"},
    {"CUSPARSE_STATUS_INTERNAL_ERROR", "internal error"},
    {"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", "matrix type not supported"},
    {"CUSPARSE_STATUS_ZERO_PIVOT", "zero pivot"},
    {"CUSPARSE_STATUS_NOT_SUPPORTED", "operation not supported"},
    {"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", "insufficient resources"},
    {"unrecognized error code", "unrecognized error code"},
};

const auto& text_of(size_t status) { return kStatusTexts[std::min(status, std::size(kStatusTexts) - 1)]; }

}  // namespace

const char* cusparseGetErrorName(cusparseStatus_t status) { return text_of(status).first; }
const char* cusparseGetErrorString(cusparseStatus_t status) { return text_of(status).second; }

ENTRY(cusparseCreate, create)
ENTRY(cusparseDestroy, destroy)
ENTRY(cusparseGetVersion, get_version)
ENTRY(cusparseGetProperty, get_version_part)
ENTRY(cusparseSetStream, set_stream)
ENTRY(cusparseGetStream, get_field<&Handle::stream>)
ENTRY(cusparseSetPointerMode, set_field<&Handle::has_scalars_on_device, CUSPARSE_POINTER_MODE_DEVICE>)
ENTRY(cusparseGetPointerMode, get_field<&Handle::has_scalars_on_device>)

#define CREATORS(name, function)        \
  ENTRY(cusparseCreate##name, function) \
  ENTRY(cusparseCreateConst##name, function)
#define GETTERS(name, function)   \
  ENTRY(cusparse##name, function) \
  ENTRY(cusparseConst##name, function)
#define DESCRIPTOR(name)                \
  ENTRY(cusparseDestroy##name, destroy) \
  GETTERS(name##GetValues, get_values)  \
  ENTRY(cusparse##name##SetValues, set_values)
DESCRIPTOR(SpMat)
DESCRIPTOR(SpVec)
DESCRIPTOR(DnMat)
DESCRIPTOR(DnVec)
CREATORS(Csr, create_sparse<CUSPARSE_FORMAT_CSR>)
CREATORS(Csc, create_sparse<CUSPARSE_FORMAT_CSC>)
CREATORS(Coo, create_coo)
CREATORS(SpVec, create_sparse_vector)
CREATORS(DnMat, create_dense)
CREATORS(DnVec, create_vector)
GETTERS(CsrGet, get_sparse<CUSPARSE_FORMAT_CSR>)
GETTERS(CscGet, get_sparse<CUSPARSE_FORMAT_CSC>)
GETTERS(CooGet, get_coo)
GETTERS(SpVecGet, get_sparse_vector)
GETTERS(DnMatGet, get_dense)
GETTERS(DnVecGet, get_vector)
ENTRY(cusparseCsrSetPointers, set_pointers<CUSPARSE_FORMAT_CSR>)
ENTRY(cusparseCscSetPointers, set_pointers<CUSPARSE_FORMAT_CSC>)
ENTRY(cusparseCooSetPointers, set_pointers<CUSPARSE_FORMAT_COO>)
ENTRY(cusparseSpMatGetSize, get_size)
ENTRY(cusparseSpMatGetFormat, get_field<&Sparse::format>)
ENTRY(cusparseSpMatGetIndexBase, get_matrix_base)
ENTRY(cusparseSpVecGetIndexBase, get_vector_base)
ENTRY(cusparseSpMatGetAttribute, get_attribute)
ENTRY(cusparseSpMatSetAttribute, set_attribute)
ENTRY(cusparseSpMatGetStridedBatch, get_field<&Sparse::batch_count>)
ENTRY(cusparseCsrSetStridedBatch, set_sparse_batch)
ENTRY(cusparseCooSetStridedBatch, set_coo_batch)
ENTRY(cusparseDnMatSetStridedBatch, set_dense_batch)
ENTRY(cusparseDnMatGetStridedBatch, get_dense_batch)

ENTRY(cusparseCreateMatDescr, create)
ENTRY(cusparseDestroyMatDescr, release)
ENTRY(cusparseSetMatType, describe<&cusparseMatDescr::type, CUSPARSE_MATRIX_TYPE_TRIANGULAR>)
ENTRY(cusparseSetMatFillMode, describe<&cusparseMatDescr::fill, CUSPARSE_FILL_MODE_UPPER>)
ENTRY(cusparseSetMatDiagType, describe<&cusparseMatDescr::diagonal, CUSPARSE_DIAG_TYPE_UNIT>)
ENTRY(cusparseSetMatIndexBase, describe<&cusparseMatDescr::base, CUSPARSE_INDEX_BASE_ONE>)
cusparseMatrixType_t cusparseGetMatType(cusparseMatDescr_t description) { return description->type; }
cusparseFillMode_t cusparseGetMatFillMode(cusparseMatDescr_t description) { return description->fill; }
cusparseDiagType_t cusparseGetMatDiagType(cusparseMatDescr_t description) { return description->diagonal; }
cusparseIndexBase_t cusparseGetMatIndexBase(cusparseMatDescr_t description) { return description->base; }

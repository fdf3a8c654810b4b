// A sparse vector with a dense one.
#include <cstring>

#include "matrices.hpp"

using namespace softwarp::sparse;

namespace {

struct Pair {
  Pair(Work& work, const cusparseSpVecDescr& x, const Dense& y)
      : entries(x.entries),
        indices(x.indices),
        type(x.type),
        sparse(element_bytes(x.type), x.values, x.entries, 1),
        dense(element_bytes(y.type), y.values, y.rows, 1) {
    require(x.size <= y.rows, "the size of the sparse vector");
    if (x.type != y.type) unsupported("a pair of vectors of different types");
    work.reads("the indices", indices.place(), {entries});
  }

  Place x() const { return {sparse.element_bytes, sparse.pointer}; }
  Place y() const { return {dense.element_bytes, dense.pointer}; }
  Shape some_of_y() const { return some_of({dense.count}); }
  char* partner(int64_t k) const { return dense.at(indices.checked(k, dense.count)); }
  ComplexDouble get(const char* element) const { return load<ComplexDouble>(type, element); }
  void set(char* element, ComplexDouble value) const { store(type, element, 0, value); }

  // That of the factors.
  cudaDataType scalar_type() const {
    if (element_bytes(real_type(type)) >= 4) return type;
    return is_complex(type) ? CUDA_C_32F : CUDA_R_32F;
  }

  int64_t entries;
  Indices indices;
  cudaDataType type;
  Place sparse, dense;  // as batches of single elements
};

void gather(const Handle& handle, const Dense& y, const cusparseSpVecDescr& x) {
  Work work(handle);
  const Pair p(work, x, y);
  work.reads("Y", p.y(), p.some_of_y());
  work.writes("X", p.x(), {p.entries});
  work.submit([=] {
    for (int64_t k = 0; k < p.entries; ++k) std::memmove(p.sparse.at(k), p.partner(k), p.sparse.element_bytes);
  });
}

void scatter(const Handle& handle, const cusparseSpVecDescr& x, const Dense& y) {
  Work work(handle);
  const Pair p(work, x, y);
  work.reads("X", p.x(), {p.entries});
  work.writes("Y", p.y(), p.some_of_y());
  work.submit([=] {
    for (int64_t k = 0; k < p.entries; ++k) std::memmove(p.partner(k), p.sparse.at(k), p.sparse.element_bytes);
  });
}

void axpby(const Handle& handle, const void* alpha_pointer, const cusparseSpVecDescr& x, const void* beta_pointer,
           const Dense& y) {
  Work work(handle);
  const Pair p(work, x, y);
  const Scalar<ComplexDouble> alpha(work, "alpha", alpha_pointer, p.scalar_type());
  const Scalar<ComplexDouble> beta(work, "beta", beta_pointer, p.scalar_type());
  work.reads("X", p.x(), {p.entries});
  beta.scales(work, "Y", p.y(), {y.rows});
  work.submit([=] {
    for (int64_t i = 0; i < p.dense.count; ++i)
      p.set(p.dense.at(i), beta.get() == 0.0 ? 0 : beta.get() * p.get(p.dense.at(i)));
    for (int64_t k = 0; k < p.entries; ++k)
      p.set(p.partner(k), p.get(p.partner(k)) + alpha.get() * p.get(p.sparse.at(k)));
  });
}

void rotate(const Handle& handle, const void* c, const void* s, const cusparseSpVecDescr& x, const Dense& y) {
  Work work(handle);
  const Pair p(work, x, y);
  const Scalar<ComplexDouble> cosine(work, "c", c, p.scalar_type());
  const Scalar<ComplexDouble> sine(work, "s", s, p.scalar_type());
  work.updates("X", p.x(), {p.entries});
  work.updates("Y", p.y(), p.some_of_y());
  work.submit([=] {
    for (int64_t k = 0; k < p.entries; ++k) {
      const ComplexDouble first = p.get(p.sparse.at(k));
      const ComplexDouble second = p.get(p.partner(k));
      p.set(p.sparse.at(k), cosine.get() * first + sine.get() * second);
      p.set(p.partner(k), cosine.get() * second - sine.get() * first);
    }
  });
}

void dot(const Handle& handle, Operation operation, const cusparseSpVecDescr& x, const Dense& y, void* result,
         cudaDataType compute, void*) {
  require_operation(operation);
  require_types(x.type, y.type, compute, compute);
  Work work(handle);
  const Pair p(work, x, y);
  work.reads("X", p.x(), {p.entries});
  work.reads("Y", p.y(), p.some_of_y());
  const auto body = [=] {
    ComplexDouble sum;
    for (int64_t k = 0; k < p.entries; ++k) {
      const ComplexDouble first = p.get(p.sparse.at(k));
      sum += (operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE ? std::conj(first) : first) * p.get(p.partner(k));
    }
    store(compute, result, 0, sum);
  };
  require(result != nullptr, "result");
  if (!handle.has_scalars_on_device) return work.run_and_wait(body);
  work.writes("result", {element_bytes(compute), result});
  work.submit(body);
}

}  // namespace

ENTRY(cusparseGather, gather)
ENTRY(cusparseScatter, scatter)
ENTRY(cusparseAxpby, axpby)
ENTRY(cusparseRot, rotate)
ENTRY(cusparseSpVV_bufferSize, give_size)
ENTRY(cusparseSpVV, dot)

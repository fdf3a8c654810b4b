// The routines of level 1 that change vectors.
#include <array>

#include "vector.hpp"

using namespace softwarp::blas;

namespace {

using AnyScalar = Scalar<ComplexDouble>;

template <typename T>
T as(ComplexDouble value) {
  if constexpr (kIsComplex<T>) {
    return T(value);
  } else {
    return T(value.real());
  }
}

void scal_any(const Handle& handle, int n, const void* alpha_pointer, cudaDataType alpha_type, void* pointer,
              cudaDataType type, int incx, cudaDataType execution) {
  require_execution_type(execution, type);
  if (n <= 0 || incx <= 0) return;
  const Vector vector(n, pointer, type, incx);
  Work work(handle);
  const AnyScalar alpha(work, "alpha", alpha_pointer, alpha_type);
  // Programs clear memory with a factor of zero.
  work.updates("x", vector.place(), alpha.known_to_be_zero() ? some_of(vector.shape()) : vector.shape());
  // With an alpha of zero, OpenBLAS would turn a NaN into zero.
  work.submit([=] {
    with_arithmetic_type(type, [&]<typename T>(T) {
      WideVector<T> x(vector);
      const auto scale = [&, elements = x.data(), step = x.increment()](auto factor) {
        for (int64_t i = 0; i < n; ++i) elements[i * step] *= factor;
      };
      if (is_complex(alpha_type)) {
        scale(as<T>(alpha.get()));
      } else {
        scale(as<RealOf<T>>(alpha.get()));
      }
      x.store();
    });
  });
}

template <typename Factor, typename T>
void scal(const Handle& handle, int n, const Factor* alpha, T* x, int incx) {
  scal_any(handle, n, alpha, kTypeOf<Factor>, x, kTypeOf<T>, incx, kTypeOf<T>);
}

// Submits work on two vectors, which `body` gets widened. It changes y, and x too if `changes_both`.
void submit_pair(Work& work, const Vector& first, const Vector& second, bool changes_both, auto body) {
  require_same_type(first, second);
  work.submit([=] {
    with_arithmetic_type(first.type, [&]<typename T>(T) {
      WideVector<T> x(first);
      WideVector<T> y(second);
      body(x, y);
      if (changes_both) x.store();
      y.store();
    });
  });
}

void update_both(Work& work, const Vector& x, const Vector& y, auto body) {
  work.updates("x", x.place(), x.shape());
  work.updates("y", y.place(), y.shape());
  submit_pair(work, x, y, true, body);
}

void axpy_any(const Handle& handle, int n, const void* alpha_pointer, cudaDataType alpha_type, const void* x_pointer,
              cudaDataType x_type, int incx, void* y_pointer, cudaDataType y_type, int incy, cudaDataType execution) {
  require_execution_type(execution, x_type);
  if (n <= 0) return;
  const Vector from(n, x_pointer, x_type, incx);
  const Vector to(n, y_pointer, y_type, incy);
  Work work(handle);
  const AnyScalar alpha(work, "alpha", alpha_pointer, alpha_type);
  work.reads("x", from.place(), from.shape());
  work.updates("y", to.place(), to.shape());
  submit_pair(work, from, to, false, [=]<typename T>(WideVector<T>& x, WideVector<T>& y) {
    fortran<T>("axpy", n, as<T>(alpha.get()), x.data(), x.increment(), y.data(), y.increment());
  });
}

template <typename T>
void axpy(const Handle& handle, int n, const T* alpha, const T* x, int incx, T* y, int incy) {
  constexpr cudaDataType type = kTypeOf<T>;
  axpy_any(handle, n, alpha, type, x, type, incx, y, type, incy, type);
}

enum Move : uint8_t { kCopy, kSwap };

template <Move move>
void move_any(const Handle& handle, int n, const void* x_pointer, cudaDataType x_type, int incx, void* y_pointer,
              cudaDataType y_type, int incy) {
  if (n <= 0) return;
  const Vector from(n, x_pointer, x_type, incx);
  const Vector to(n, y_pointer, y_type, incy);
  const auto body = [=]<typename T>(WideVector<T>& x, WideVector<T>& y) {
    fortran<T>(move == kCopy ? "copy" : "swap", n, x.data(), x.increment(), y.data(), y.increment());
  };
  Work work(handle);
  if (move == kSwap) return update_both(work, from, to, body);
  work.reads("x", from.place(), from.shape());
  work.writes("y", to.place(), to.shape());
  submit_pair(work, from, to, false, body);
}

template <Move move, typename T>
void move_typed(const Handle& handle, int n, const T* x, int incx, T* y, int incy) {
  move_any<move>(handle, n, x, kTypeOf<T>, incx, y, kTypeOf<T>, incy);
}

// Multiplies each pair of elements by a matrix, given by rows.
template <typename T>
void transform(int n, WideVector<T>& x, WideVector<T>& y, const std::array<T, 4>& matrix) {
  for (int i = 0; i < n; ++i) {
    const T first = x[i];
    x[i] = matrix[0] * first + matrix[1] * y[i];
    y[i] = matrix[2] * first + matrix[3] * y[i];
  }
}

void rotate(const Handle& handle, const Vector& first, const Vector& second, const void* c, cudaDataType c_type,
            const void* s, cudaDataType s_type) {
  if (first.n <= 0) return;
  Work work(handle);
  const AnyScalar cosine(work, "c", c, c_type);
  const AnyScalar sine(work, "s", s, s_type);
  update_both(work, first, second, [=]<typename T>(WideVector<T>& x, WideVector<T>& y) {
    const T along = as<T>(cosine.get());
    const T across = as<T>(sine.get());
    transform<T>(first.n, x, y, {along, across, -conjugate(across), along});
  });
}

template <typename T, typename Sine>
void rot(const Handle& handle, int n, T* x, int incx, T* y, int incy, const RealOf<T>* c, const Sine* s) {
  rotate(handle, {n, x, incx}, {n, y, incy}, c, kTypeOf<RealOf<T>>, s, kTypeOf<Sine>);
}

void rot_any(const Handle& handle, int n, void* x, cudaDataType x_type, int incx, void* y, cudaDataType y_type,
             int incy, const void* c, const void* s, cudaDataType type, cudaDataType execution) {
  require_execution_type(execution, x_type);
  rotate(handle, {n, x, x_type, incx}, {n, y, y_type, incy}, c, real_type(type), s, type);
}

void rotm_any(const Handle& handle, int n, void* x_pointer, cudaDataType x_type, int incx, void* y_pointer,
              cudaDataType y_type, int incy, const void* parameters, cudaDataType type, cudaDataType execution) {
  require_execution_type(execution, x_type);
  if (n <= 0) return;
  require(parameters != nullptr, "param");
  Work work(handle);
  std::array<double, 5> copy{};
  const bool is_on_device = handle.has_scalars_on_device;
  if (is_on_device) {
    work.reads("param", {element_bytes(type), parameters}, some_of({5}));
  } else {
    require_on_host(parameters, "param");
    widen(type, parameters, 5, copy.data());
  }
  const auto body = [=]<typename T>(WideVector<T>& x, WideVector<T>& y) {
    std::array<double, 5> given = copy;
    if (is_on_device) widen(type, parameters, 5, given.data());
    const double flag = given[0];
    std::array<T, 4> matrix = {T(given[1]), T(given[3]), T(given[2]), T(given[4])};
    if (flag == 0) matrix[0] = matrix[3] = 1;
    if (flag == 1) matrix = {matrix[0], 1, -1, matrix[3]};
    if (flag != -2) transform(n, x, y, matrix);
  };
  update_both(work, {n, x_pointer, x_type, incx}, {n, y_pointer, y_type, incy}, body);
}

template <typename T>
void rotm(const Handle& handle, int n, T* x, int incx, T* y, int incy, const T* parameters) {
  constexpr cudaDataType type = kTypeOf<T>;
  rotm_any(handle, n, x, type, incx, y, type, incy, parameters, type, type);
}

// For the routines whose operands are all scalars.
void compute_scalars(const Handle& handle, std::initializer_list<std::pair<Place, int>> operands,
                     std::function<void()> body) {
  if (!handle.has_scalars_on_device) {
    for (const auto& [place, count] : operands) require_on_host(place.pointer, "an operand");
    return body();
  }
  Work work(handle);
  for (const auto& [place, count] : operands) work.updates("an operand", place, some_of({count}));
  work.submit(std::move(body));
}

template <typename T>
void rotg(const Handle& handle, T* a, T* b, RealOf<T>* c, T* s) {
  compute_scalars(handle, {{a, 1}, {b, 1}, {c, 1}, {s, 1}}, [=] { fortran<T>("rotg", a, b, c, s); });
}

template <typename T>
void rotmg(const Handle& handle, T* d1, T* d2, T* x1, const T* y1, T* parameters) {
  compute_scalars(handle, {{d1, 1}, {d2, 1}, {x1, 1}, {y1, 1}, {parameters, 5}},
                  [=] { fortran<T>("rotmg", d1, d2, x1, y1, parameters); });
}

}  // namespace

ROUTINES(scal_v2, scal)
ROUTINE(cublasCsscal_v2, scal)
ROUTINE(cublasZdscal_v2, scal)
ROUTINE(cublasScalEx, scal_any)
ROUTINES(axpy_v2, axpy)
ROUTINE(cublasAxpyEx, axpy_any)
ROUTINES(copy_v2, move_typed<kCopy>)
ROUTINE(cublasCopyEx, move_any<kCopy>)
ROUTINES(swap_v2, move_typed<kSwap>)
ROUTINE(cublasSwapEx, move_any<kSwap>)
ROUTINES(rot_v2, rot)
ROUTINE(cublasCsrot_v2, rot)
ROUTINE(cublasZdrot_v2, rot)
ROUTINE(cublasRotEx, rot_any)
REAL_ROUTINES(rotm_v2, rotm)
ROUTINE(cublasRotmEx, rotm_any)
ENTRIES(rotg_v2, rotg)
ENTRY(cublasSrotmg_v2, rotmg)
ENTRY(cublasDrotmg_v2, rotmg)

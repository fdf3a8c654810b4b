// Rows are transformed on their way from or to the user's arrays, and the other dimensions in a dense copy. That holds
// only half of each row of a real transform.
#include "transform.hpp"

#include <algorithm>
#include <functional>
#include <future>

#include "shim/elements.hpp"
#include "support/settings.hpp"

namespace softwarp::fft {
namespace {

using namespace shim;

constexpr int64_t kElementsAtOnce = 1 << 18;  // of a batch of small transforms
constexpr int64_t kElementsForThread = 1 << 14;

void conjugate_all(Complex* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = std::conj(values[i]);
}

void load_row(const Side& side, const void* arrays, int64_t row, bool conjugates, Complex* to) {
  const char* start = static_cast<const char*>(arrays) + side.row_offset(row) * element_bytes(side.type);
  if (side.strides[2] == 1) {
    widen(side.type, start, side.sizes[2], to);
  } else {
    for (int64_t i = 0; i < side.sizes[2]; ++i) to[i] = load<Complex>(side.type, start, i * side.strides[2]);
  }
  if (conjugates) conjugate_all(to, side.sizes[2]);
}

void store_row(const Side& side, void* arrays, int64_t row, bool conjugates, Complex* from) {
  char* start = static_cast<char*>(arrays) + side.row_offset(row) * element_bytes(side.type);
  if (conjugates) conjugate_all(from, side.sizes[2]);
  if (side.strides[2] == 1) return narrow(side.type, from, side.sizes[2], start);
  for (int64_t i = 0; i < side.sizes[2]; ++i) store(side.type, start, i * side.strides[2], from[i]);
}

}  // namespace

int64_t Side::row_offset(int64_t row) const {
  const int64_t plane = row / sizes[1];
  return plane / sizes[0] * distance + plane % sizes[0] * strides[0] + row % sizes[1] * strides[1];
}

void Transform::share_lines(int dimension, int64_t lines, const auto& body) {
  const int64_t worthwhile = std::max<int64_t>(lines * sizes_[dimension] / kElementsForThread, 1);
  const int64_t threads = std::min({worthwhile, lines, int64_t{settings().threads}});
  std::vector<LineTransform>& transforms = lines_[dimension];
  transforms.reserve(threads);
  if (transforms.empty()) transforms.emplace_back(sizes_[dimension]);
  while (std::ssize(transforms) < threads) transforms.push_back(transforms.front());
  const auto share = [&](int64_t i) { body(transforms[i], lines * i / threads, lines * (i + 1) / threads); };
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < threads; ++i)
    helpers.push_back(std::async(std::launch::async, std::function<void()>([&, i] { share(i); })));
  share(0);
  for (std::future<void>& helper : helpers) helper.get();
}

void Transform::transform_columns(int dimension, const Sizes& kept, std::vector<Complex>& data) {
  const int64_t length = kept[dimension];
  const int64_t stride = dimension == 0 ? kept[1] * kept[2] : kept[2];
  if (length == 1) return;
  share_lines(dimension, data.size() / length, [&](LineTransform& transform, int64_t first, int64_t end) {
    constexpr int64_t kNeighbours = 8;  // columns that share lines of the cache
    std::vector<Complex> before(kNeighbours * length);
    std::vector<Complex> after(kNeighbours * length);
    for (int64_t line = first, width = 0; line < end; line += width) {
      width = std::min({kNeighbours, end - line, stride - line % stride});
      Complex* start = &data[line / stride * stride * length + line % stride];
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t j = 0; j < width; ++j) before[j * length + i] = start[i * stride + j];
      }
      for (int64_t j = 0; j < width; ++j) transform.apply(&before[j * length], &after[j * length]);
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t j = 0; j < width; ++j) start[i * stride + j] = after[j * length + i];
      }
    }
  });
}

// Complex rows that are whole transforms need no dense copy.
void Transform::run_rows(const Side& input, const void* from, const Side& output, void* to, bool is_inverse) {
  const bool is_native = output.type == CUDA_C_64F && output.strides[2] == 1;
  share_lines(2, batch_, [&](LineTransform& transform, int64_t first, int64_t end) {
    std::vector<Complex> before(sizes_[2]);
    std::vector<Complex> after(is_native ? 0 : sizes_[2]);
    for (int64_t row = first; row < end; ++row) {
      load_row(input, from, row, is_inverse, before.data());
      Complex* result = is_native ? static_cast<Complex*>(to) + output.row_offset(row) : after.data();
      transform.apply(before.data(), result);
      if (is_native && is_inverse) conjugate_all(result, sizes_[2]);
      if (!is_native) store_row(output, to, row, is_inverse, result);
    }
  });
}

void Transform::run(const Side& input, const void* from, const Side& output, void* to, bool is_inverse) {
  const std::scoped_lock lock(mutex_);
  const bool gives_reals = !is_complex(output.type);
  const Sizes kept = gives_reals ? input.sizes : output.sizes;
  const int64_t length = sizes_[2];
  const int64_t width = kept[2];
  const int64_t rows_each = kept[0] * kept[1];
  // In place, one array's result may lie over another's input.
  const bool may_overlap = from == to && (input.strides[2] != 1 || output.strides[2] != 1);
  const bool stays_in_row = from != to || (!may_overlap && input.distance == output.distance);
  if (rows_each == 1 && is_complex(input.type) && !gives_reals && stays_in_row)
    return run_rows(input, from, output, to, is_inverse);
  const int64_t step = may_overlap ? batch_ : std::max<int64_t>(kElementsAtOnce / (rows_each * width), 1);
  std::vector<Complex> data;
  for (int64_t done = 0; done < batch_; done += step) {
    const int64_t first_row = done * rows_each;
    const int64_t rows = std::min(step, batch_ - done) * rows_each;
    data.resize(rows * width);
    share_lines(2, rows, [&](LineTransform& transform, int64_t first, int64_t end) {
      std::vector<Complex> before(gives_reals ? 0 : length);
      std::vector<Complex> after(width < length ? length : 0);
      for (int64_t row = first; row < end; ++row) {
        Complex* result = &data[row * width];
        load_row(input, from, first_row + row, is_inverse, gives_reals ? result : before.data());
        if (gives_reals) continue;
        transform.apply(before.data(), after.empty() ? result : after.data());
        if (!after.empty()) std::copy_n(after.data(), width, result);
      }
    });
    transform_columns(1, kept, data);
    transform_columns(0, kept, data);
    share_lines(2, rows, [&](LineTransform& transform, int64_t first, int64_t end) {
      std::vector<Complex> before(gives_reals ? length : 0);
      std::vector<Complex> after(before.size());
      for (int64_t row = first; row < end; ++row) {
        Complex* values = &data[row * width];
        if (gives_reals) {
          for (int64_t i = 0; i < length; ++i) before[i] = i < width ? values[i] : std::conj(values[length - i]);
          transform.apply(before.data(), after.data());
        }
        store_row(output, to, first_row + row, is_inverse, gives_reals ? after.data() : values);
      }
    });
  }
}

}  // namespace softwarp::fft

#pragma once

#include <library_types.h>

#include <array>
#include <cstdint>
#include <mutex>

#include "line.hpp"

namespace softwarp::fft {

// Outermost first. A transform of lower rank has ones in front.
using Sizes = std::array<int64_t, 3>;

// The arrays of one side of a batch, in elements of their type.
struct Side {
  cudaDataType type;
  Sizes sizes;
  Sizes strides;
  int64_t distance;

  int64_t row_offset(int64_t row) const;
};

// A batch of transforms, calculated in double precision whatever their types. None is scaled.
class Transform {
 public:
  Transform(const Sizes& sizes, int64_t batch) : sizes_(sizes), batch_(batch) {}

  void run(const Side& input, const void* from, const Side& output, void* to, bool is_inverse);

 private:
  void run_rows(const Side& input, const void* from, const Side& output, void* to, bool is_inverse);
  void transform_columns(int dimension, const Sizes& kept, std::vector<Complex>& data);
  // Calls body(transform, first, end) for ranges of lines along a dimension, on as many threads as pay.
  void share_lines(int dimension, int64_t lines, const auto& body);

  Sizes sizes_;
  int64_t batch_;
  std::mutex mutex_;
  std::array<std::vector<LineTransform>, 3> lines_;  // for each thread
};

}  // namespace softwarp::fft

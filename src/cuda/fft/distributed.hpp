#pragma once

#include <cufftXt.h>

#include <vector>

#include "transform.hpp"

namespace softwarp::fft {

// How complex data is shared among several devices. A batch is cut between its transforms. A single transform is cut
// along its outermost dimension, and when shuffled along the next, if it has one.
class Distribution {
 public:
  Distribution(std::vector<int> devices, const Sizes& sizes, int64_t batch, size_t element_bytes)
      : devices_(std::move(devices)), sizes_(sizes), batch_(batch), element_bytes_(element_bytes) {}

  size_t bytes() const { return batch_ * sizes_[0] * sizes_[1] * sizes_[2] * element_bytes_; }
  // The format in which a transform leaves data of this one.
  int after_transform(int format) const;

  cudaLibXtDesc* allocate(int format) const;
  static void free(cudaLibXtDesc* data);
  // These wait for the devices. The host's data is in its natural order.
  void gather(const cudaLibXtDesc& data, void* host) const;
  void scatter(const void* host, const cudaLibXtDesc& data) const;

 private:
  // The data as an array [outer][cut][inner], of which each device has a range in the middle.
  struct Cut {
    int64_t outer, length, inner_bytes;
  };
  Cut cut_of(int format) const;
  int64_t first_of(size_t device, const Cut& cut) const;
  void copy(const cudaLibXtDesc& data, std::byte* host, bool is_to_host) const;

  std::vector<int> devices_;
  Sizes sizes_;
  int64_t batch_;
  size_t element_bytes_;
};

}  // namespace softwarp::fft

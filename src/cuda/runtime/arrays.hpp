#pragma once

#include "api.hpp"

namespace softwarp::runtime {

// An element of an array or texture, as the driver describes it.
struct Format {
  CUarray_format format;
  unsigned channels;
};

Format to_format(const cudaChannelFormatDesc& desc);
cudaChannelFormatDesc to_channel_desc(Format format);

CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array);
cudaChannelFormatDesc channel_desc(CUarray array);
size_t element_bytes(CUarray array);

}  // namespace softwarp::runtime

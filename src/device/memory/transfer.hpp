// Every copy and every fill of memory that a client asks for.
#pragma once

#include <cstdint>
#include <memory>

#include "device/memory/registry.hpp"
#include "device/work/operation.hpp"

namespace softwarp::device {

// One end of a copy, as the API gives it.
struct CopyEnd {
  CUmemorytype type = CU_MEMORYTYPE_UNIFIED;
  uint64_t address = 0;
  CUarray array = nullptr;
  uint64_t x_bytes = 0;
  uint64_t y = 0;
  uint64_t z = 0;
  uint64_t pitch = 0;
  uint64_t rows = 0;  // in a slice
};

struct Extent {
  uint64_t width_bytes = 0;
  uint64_t height = 1;
  uint64_t depth = 1;

  uint64_t bytes() const { return width_bytes * height * depth; }
};

class Copy final : public SimpleOperation {
 public:
  Copy(const CopyEnd& to, const CopyEnd& from, const Extent& extent);
  // From a CUDA_MEMCPY3D or a CUDA_MEMCPY3D_PEER.
  template <typename Box>
  explicit Copy(const Box& box)
      : Copy({box.dstMemoryType, box.dstMemoryType == CU_MEMORYTYPE_HOST ? address_of(box.dstHost) : box.dstDevice,
              box.dstArray, box.dstXInBytes, box.dstY, box.dstZ, box.dstPitch, box.dstHeight},
             {box.srcMemoryType, box.srcMemoryType == CU_MEMORYTYPE_HOST ? address_of(box.srcHost) : box.srcDevice,
              box.srcArray, box.srcXInBytes, box.srcY, box.srcZ, box.srcPitch, box.srcHeight},
             {box.WidthInBytes, box.Height, box.Depth}) {}

  // Submits it to a stream, and returns when the API's rules for its kinds of memory say so.
  void start(Stream& stream, bool is_async) const;
  // The same, where the client says that the source may change as soon as this returns.
  void start_from_passing_source(Stream& stream) const;

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_MEMCPY; }
  std::string describe() const override;
  void run(const ContextServices& services) const override;
  CUDA_MEMCPY3D parameters() const;
  bool uses_pageable_memory() const { return to_.is_pageable || from_.is_pageable; }

 private:
  // An end, checked and reduced to addresses.
  struct Region {
    CopyEnd given;
    uint64_t address = 0;
    uint64_t pitch = 0;
    uint64_t slice_pitch = 0;
    bool is_pageable = false;
    bool is_awaited = false;
    std::shared_ptr<const void> owner;
    uint64_t borrowed_bytes = 0;  // of an allocation, which the client may free first
  };

  static Region locate(const CopyEnd& end, const Extent& extent, bool is_written);
  static void move_bytes(const Region& to, const Region& from, const Extent& extent);
  void run_here(Stream& stream) const;

  Extent extent_;
  Region to_;
  Region from_;
};

class Fill final : public SimpleOperation {
 public:
  explicit Fill(const CUDA_MEMSET_NODE_PARAMS& parameters);

  void start(Stream& stream, bool is_async) const;

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_MEMSET; }
  std::string describe() const override;
  void run(const ContextServices& services) const override;
  const CUDA_MEMSET_NODE_PARAMS& parameters() const { return parameters_; }

 private:
  bool is_empty() const { return parameters_.width == 0 || parameters_.height == 0; }

  CUDA_MEMSET_NODE_PARAMS parameters_;
};

}  // namespace softwarp::device

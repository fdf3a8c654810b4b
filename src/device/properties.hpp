// What the devices say they are. All are alike.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

namespace softwarp::device {

constexpr uint32_t kMaxBlockThreads = 1024;
constexpr uint32_t kMaxBlockDepth = 64;
constexpr uint32_t kMaxGridWidth = INT32_MAX;
constexpr uint32_t kMaxGridHeight = 65535;
constexpr uint32_t kDefaultSharedBytes = 48 * 1024;  // for a block, unless its function opts in to more
constexpr uint32_t kTextureAlignment = 512;
constexpr uint32_t kTexturePitchAlignment = 32;
constexpr uint32_t kMaxLinearTextureWidth = 1 << 28;
constexpr int kGreatestStreamPriority = -5;

// The limits that differ between compute capabilities.
struct Architecture {
  unsigned number;  // 80 for sm_80
  uint32_t processor_shared_bytes;
  uint32_t block_shared_bytes;
  uint32_t processor_threads;
  uint32_t processor_blocks;

  uint32_t reserved_shared_bytes() const { return number >= 80 ? 1024 : 0; }
  // The most that a cluster can have, if its function allows more than is portable.
  uint32_t cluster_blocks() const { return number >= 90 && number < 110 ? 16 : 8; }
};

const Architecture& architecture();

int device_count();
// Returns its argument.
CUdevice check_device(CUdevice device);

std::string device_name();
CUuuid device_uuid(CUdevice device);
uint32_t processor_count();
uint64_t memory_capacity();
int device_attribute(CUdevice_attribute attribute, CUdevice device);
bool is_within(size_t size, CUdevice_attribute limit);

// How many such blocks one multiprocessor holds.
uint32_t resident_blocks(uint32_t threads, uint64_t shared_bytes);

}  // namespace softwarp::device

// What clients have advised about managed memory. No page ever moves, so it is only kept for them to read back.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>

namespace softwarp::device {

// Each of these refuses a range that is not all managed memory.
void check_managed(uint64_t address, uint64_t bytes);
void advise(uint64_t address, uint64_t bytes, CUmem_advise advice, const CUmemLocation& location);
void note_prefetch(uint64_t address, uint64_t bytes, const CUmemLocation& location);
void get_range_attribute(void* value, size_t value_bytes, CUmem_range_attribute attribute, uint64_t address,
                         uint64_t bytes);

}  // namespace softwarp::device

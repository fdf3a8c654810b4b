// What the device tells the checkers about memory. All of it does nothing unless checking is on.
#pragma once

#include <cstdint>

#include "device/memory/registry.hpp"

namespace softwarp::check {
class DeviceMemory;
}

namespace softwarp::device::checking {

// Throws if a variable is malformed. The others below then never do.
void read_options();
const check::DeviceMemory& device_memory();

// Room to leave after an allocation, so that an overrun lands in no other.
uint64_t gap_after(uint64_t bytes, uint64_t granule);
void allocated(const Allocation& allocation);
void freed(const Allocation& allocation);
// The source is 0 for a fill.
void transferred(uint64_t to, uint64_t from, uint64_t bytes);

// `role` is such as "source of a copy".
void report_bad_range(const char* role, uint64_t address, uint64_t bytes);
void report_invalid_free(uint64_t address);
// Of a context that ends, or of all if it is null.
void report_leaks(CUcontext context);

}  // namespace softwarp::device::checking

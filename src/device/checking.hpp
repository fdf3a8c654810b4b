// What the device tells the checkers about memory. All of it does nothing unless checking is on.
#pragma once

#include <cstdint>
#include <string>

#include "device/memory/registry.hpp"

namespace softwarp::check {
class DeviceMemory;
}

namespace softwarp::device {
class LibraryWork;
}

namespace softwarp::device::checking {

// Throws if a variable is malformed. The others below then never do.
void read_options();
const check::DeviceMemory& device_memory();

// Room to leave after an allocation, so that an overrun lands in no other.
uint64_t gap_after(const Allocation& request, uint64_t granule);
// Pinned and managed memory gets pages of its own, which can be barred to the host.
uint64_t alignment_for(const Allocation& request, uint64_t alignment);
void allocated(const Allocation& allocation);
void freed(const Allocation& allocation);
// The source is 0 for a fill.
void transferred(uint64_t to, uint64_t from, uint64_t bytes);
void before_routine(const char* name, const LibraryWork& work);

// `role` is such as "source of a copy".
void report_bad_range(const char* role, uint64_t address, uint64_t bytes);
// Whether that has been called on this thread since the last such question.
bool take_reported_range();
void report_invalid_free(uint64_t address);
// Of a context that ends, or of all if it is null.
void report_leaks(CUcontext context);

// For a fault of the host's own. Returns true if the access may be tried again.
bool report_host_touch(uint64_t address);
// ", at FILE:LINE" for the current call, if that is known.
std::string place_of_call();

}  // namespace softwarp::device::checking

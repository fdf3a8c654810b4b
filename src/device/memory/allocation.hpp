// The memory that clients allocate and free at once, in the current context.
#pragma once

#include "device/memory/registry.hpp"

namespace softwarp::device {

uint64_t allocate(uint64_t bytes, Residence residence, unsigned flags = 0);
void register_host_memory(uint64_t address, uint64_t bytes, unsigned flags);

// As on a GPU, these wait for the work that may use the memory, unless it is a pool's.
void free_device_memory(uint64_t address);
void free_host_memory(uint64_t address);
void unregister_host_memory(uint64_t address);

}  // namespace softwarp::device

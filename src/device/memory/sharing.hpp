// Device memory that other processes of the same user map. These need the device's lock.
#pragma once

#include <cstdint>

#include "device/memory/registry.hpp"

namespace softwarp::device {

class Context;

// What an IPC handle holds: where another process finds an allocation.
struct SharedRange {
  int32_t process;
  int32_t file;
  uint64_t inode;  // tells the file from a later one with the same numbers
  uint64_t address;
  uint64_t bytes;

  bool operator==(const SharedRange&) const = default;
};

// Waits for the device, since it moves the allocation's pages into a file. The address stays.
SharedRange share_memory(uint64_t address, MemoryKind kind);
// For an allocation that is being freed: its handles no longer open.
void stop_sharing(const Allocation& allocation);
// Returns the address that the range has in this process.
uint64_t import_memory(const SharedRange& range, const Context& context);
// Nothing may be using it. It needs no lock.
void close_imported_memory(uint64_t address);

// The same for an IPC handle, which has one address in a context however often it is opened, and is closed as often.
uint64_t open_ipc_memory(const SharedRange& range, const Context& context);
void close_ipc_memory(uint64_t address);

}  // namespace softwarp::device

// What Softwarp's other libraries tell the checker. cuGetExportTable gives the table for this identifier. They are
// built together with the driver: it is no public interface. All of it does nothing unless checking is on.
#pragma once

#include <cstdint>
#include <string_view>

namespace softwarp {

constexpr std::string_view kCheckTableId = "softwarp-check-1";

struct CheckTable {
  // The runtime has refused something, such as "a launch", with the error of this name.
  void (*refused)(const char* what, const char* error) noexcept;
  // The calling thread has asked about its errors.
  void (*asked)() noexcept;

  // In a pool, only pieces may be accessed. Pools and pieces are known by their addresses.
  void (*add_pool)(uint64_t address, uint64_t bytes) noexcept;
  // Frees all of its pieces, or those of all pools for 0.
  void (*clear_pool)(uint64_t address, bool keeps_pool) noexcept;
  void (*add_piece)(uint64_t address, uint64_t bytes) noexcept;
  void (*resize_piece)(uint64_t address, uint64_t bytes) noexcept;
  void (*free_piece)(uint64_t address) noexcept;
};

}  // namespace softwarp

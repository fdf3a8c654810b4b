#include "check/region.hpp"

#include <fmt/core.h>

#include "support/plural.hpp"

namespace softwarp::check {

std::string describe_place(const std::optional<Region>& nearest, uint64_t start, uint64_t size) {
  if (!nearest) return fmt::format("The address, {:#x}, is near no allocation.", start);
  const uint64_t address = nearest->address;
  const uint64_t bytes = nearest->bytes;
  const auto offset = int64_t(start - address);
  const std::string whole =
      fmt::format("the {}{}-byte {} at {:#x}", nearest->is_freed ? "freed " : "", bytes, nearest->name, address);
  if (offset < 0) return fmt::format("The address is {} before {}.", count_of(-offset, "byte"), whole);
  if (uint64_t(offset) >= bytes)
    return fmt::format("The address is {} after {}.", count_of(offset - bytes, "byte"), whole);
  const std::string inside = fmt::format("The address is {} inside {}", count_of(offset, "byte"), whole);
  if (nearest->holds(start, size)) return inside + ".";
  return fmt::format("{}, and the access ends {} past it.", inside, count_of(size - (bytes - offset), "byte"));
}

}  // namespace softwarp::check

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "support/error.hpp"

namespace softwarp::image {

using Bytes = std::span<const std::byte>;

// The most that one module may take, unpacked, and the most that one image may.
constexpr uint64_t kMaxModuleBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxImageBytes = uint64_t{4} << 30;

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view until_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

// Every read of an image goes through these two. `what` names the part, for the message about a damaged one.
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail(Failure::InvalidInput, "{} is damaged or cut short: it needs {} bytes at offset {}, and there are {} in all",
         what, size, offset, bytes.size());
  }
  return bytes.subspan(offset, size);
}

template <typename Record>
Record read(Bytes bytes, uint64_t offset, std::string_view what) {
  Record record;
  std::memcpy(&record, slice(bytes, offset, sizeof record, what).data(), sizeof record);
  return record;
}

}  // namespace softwarp::image

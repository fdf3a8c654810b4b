// The identifiers of devices, by their numbers among all the machine's.
#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include <string>

namespace softwarp::device {

inline CUuuid uuid_of(int number) {
  CUuuid uuid{"Softwarp-device"};
  uuid.bytes[sizeof uuid.bytes - 1] = static_cast<char>(number);
  return uuid;
}

inline std::string uuid_text(int number) {
  std::string text = "GPU";
  const CUuuid uuid = uuid_of(number);
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

}  // namespace softwarp::device

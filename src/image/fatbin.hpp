#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <unordered_map>
#include "image/bytes.hpp"
#include "image/target.hpp"

namespace softwarp::image {

// How every fatbin starts: its magic number, version 1, and a header of 16 bytes.
constexpr std::string_view kFatbinSignature{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};

// By the names of kernels.
using RegisterCounts = std::unordered_map<std::string, uint32_t>;

struct FatbinEntry {
  enum class Kind : uint8_t { Ptx, Cubin, Other };
  enum class Packing : uint8_t { Raw, Lz4, Zstd };
  Kind kind = Kind::Other;
  Packing packing = Packing::Raw;
  Target target;
  std::string_view source;        // the name of the source file, or empty
  bool limits_registers = false;  // PTX that is to be compiled with -maxrregcount
  Bytes payload;
  uint64_t unpacked_bytes = 0;

  // The PTX that this is, or that this cubin carries. Throws if it is damaged or past kMaxModuleBytes.
  std::vector<std::string> ptx() const;
  // Of a cubin. It throws as ptx() does.
  RegisterCounts register_counts() const;
  // nvcc puts one into every program, as the result of a device link that had nothing to do.
  bool is_empty_cubin() const;
};

// The fatbin at the start of these bytes, without what follows it. These throw InvalidInput if it is damaged.
Bytes fatbin_extent(Bytes bytes);
std::vector<FatbinEntry> fatbin_entries(Bytes bytes);

}  // namespace softwarp::image

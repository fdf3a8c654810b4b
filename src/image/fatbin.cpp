#include "image/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "image/elf.hpp"

namespace softwarp::image {
namespace {

struct Header {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t entry_bytes;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t format;
  uint32_t header_bytes;
  uint64_t padded_bytes;
  uint32_t packed_bytes;
  uint32_t options_offset;
  uint16_t minor, major;
  uint32_t arch;
  uint32_t source_offset, source_bytes;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpacked_bytes;
};
static_assert(sizeof(EntryHeader) == 64);

constexpr uint16_t kPtxKind = 1;
constexpr uint16_t kCubinKind = 2;
constexpr uint64_t kLz4Flag = 0x2000;
constexpr uint64_t kZstdFlag = 0x8000;
constexpr uint64_t kArchSpecificFlag = 0x100000;
constexpr uint64_t kFamilyFlag = 0x200000;

FatbinEntry read_entry(const EntryHeader& header, Bytes whole) {
  using Kind = FatbinEntry::Kind;
  using Packing = FatbinEntry::Packing;
  FatbinEntry entry;
  entry.kind = header.kind == kPtxKind ? Kind::Ptx : header.kind == kCubinKind ? Kind::Cubin : Kind::Other;
  entry.packing = header.flags & kZstdFlag ? Packing::Zstd : header.flags & kLz4Flag ? Packing::Lz4 : Packing::Raw;
  entry.target = {header.arch, header.flags & kArchSpecificFlag ? 'a' : header.flags & kFamilyFlag ? 'f' : '\0'};
  entry.source = until_nul(as_text(slice(whole, header.source_offset, header.source_bytes, "a fatbin's source name")));
  entry.limits_registers = as_text(whole.first(header.header_bytes)).find("-maxrreg") != std::string_view::npos;
  entry.payload = slice(whole, header.header_bytes, header.padded_bytes, "a fatbin's payload");
  entry.unpacked_bytes = entry.payload.size();
  if (entry.packing != Packing::Raw) {
    entry.payload = slice(entry.payload, 0, header.packed_bytes, "a fatbin's packed payload");
    entry.unpacked_bytes = header.unpacked_bytes;
  }
  return entry;
}

// Returns how many bytes the payload gave.
size_t unpack(const FatbinEntry& entry, char* into) {
  const std::string_view packed = as_text(entry.payload);
  if (entry.packing == FatbinEntry::Packing::Zstd) {
    const size_t size = ZSTD_decompress(into, entry.unpacked_bytes, packed.data(), packed.size());
    if (ZSTD_isError(size)) fail(Failure::InvalidInput, "a fatbin's zstd data is damaged: {}", ZSTD_getErrorName(size));
    return size;
  }
  const int size =
      LZ4_decompress_safe(packed.data(), into, static_cast<int>(packed.size()), static_cast<int>(entry.unpacked_bytes));
  if (size < 0) fail(Failure::InvalidInput, "a fatbin's LZ4 data is damaged");
  return size;
}

struct Contents {
  std::string_view data;
  std::unique_ptr<char[]> storage;
};

Contents contents_of(const FatbinEntry& entry) {
  if (const uint64_t size = std::max<uint64_t>(entry.unpacked_bytes, entry.payload.size()); size > kMaxModuleBytes) {
    fail(Failure::Limit, "a fatbin has a module of {} bytes; the limit is {}", size, kMaxModuleBytes);
  }
  if (entry.packing == FatbinEntry::Packing::Raw) return {as_text(entry.payload), nullptr};
  // Left uninitialised, so that a false size in a small file touches no memory.
  auto storage = std::make_unique_for_overwrite<char[]>(entry.unpacked_bytes);
  const std::string_view data(storage.get(), unpack(entry, storage.get()));
  return {data, std::move(storage)};
}

}  // namespace

std::vector<std::string> FatbinEntry::ptx() const {
  if (kind == Kind::Other) return {};
  const Contents contents = contents_of(*this);
  if (kind == Kind::Cubin) return Elf(as_bytes(contents.data)).embedded_ptx();
  std::vector<std::string> modules;
  modules.emplace_back(until_nul(contents.data));
  return modules;
}

RegisterCounts FatbinEntry::register_counts() const {
  const Contents contents = contents_of(*this);
  const auto counts = Elf(as_bytes(contents.data)).register_counts();
  return {counts.begin(), counts.end()};
}

bool FatbinEntry::is_empty_cubin() const {
  // Each function has a section whose name starts so.
  return kind == Kind::Cubin && contents_of(*this).data.find(".text.") == std::string_view::npos;
}

Bytes fatbin_extent(Bytes bytes) {
  const auto header = read<Header>(bytes, 0, "a fatbin's header");
  if (!as_text(bytes).starts_with(kFatbinSignature)) {
    fail(Failure::InvalidInput, "a fatbin is damaged, or of an unknown kind: it has magic number {:#x} and version {}",
         header.magic, header.version);
  }
  return bytes.first(sizeof header + slice(bytes, sizeof header, header.entry_bytes, "a fatbin").size());
}

std::vector<FatbinEntry> fatbin_entries(Bytes bytes) {
  std::vector<FatbinEntry> entries;
  uint64_t unpacked = 0;
  for (Bytes rest = fatbin_extent(bytes).subspan(sizeof(Header)); !rest.empty();) {
    const auto header = read<EntryHeader>(rest, 0, "a fatbin's entry");
    if (header.header_bytes < sizeof header) {
      fail(Failure::InvalidInput, "a fatbin is damaged: an entry's header has only {} bytes", header.header_bytes);
    }
    const size_t size = header.header_bytes + slice(rest, header.header_bytes, header.padded_bytes, "a fatbin").size();
    entries.push_back(read_entry(header, rest.first(size)));
    rest = rest.subspan(size);
    unpacked += std::min(entries.back().unpacked_bytes, kMaxModuleBytes);
    if (unpacked > kMaxImageBytes) fail(Failure::Limit, "a fatbin unpacks to more than {} bytes", kMaxImageBytes);
  }
  return entries;
}

}  // namespace softwarp::image

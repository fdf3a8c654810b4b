// The tool that NVTX loads under `softwarp check`. It listens to the memory extension alone, with which an allocator
// describes its pools. NVTX's headers are not among those of the runtime, so the fields that matter are declared here.
#include <cuda.h>

#include <cstddef>
#include <iterator>

#include "support/check_table.hpp"

namespace {

using softwarp::CheckTable;

constexpr uint16_t kMemoryModule = 1;
constexpr uint32_t kVirtualAddresses = 1;
constexpr uint32_t kSubAllocator = 1;

struct Segment {
  size_t id;
  size_t count;
  intptr_t* slots;
};

struct Module {
  uint16_t version;
  uint16_t struct_bytes;
  uint16_t id;
  uint16_t compatibility;
  size_t segment_count;
  Segment* segments;
};

struct Range {
  size_t bytes;
  uint64_t address;
};

struct Header {
  uint16_t compatibility;
  uint16_t struct_bytes;
};

struct Heap {
  Header header;
  uint32_t reserved;
  uint32_t usage;
  uint32_t type;
  size_t description_bytes;
  const Range* description;
};

struct Elements {
  size_t count;
  size_t bytes;
  const std::byte* first;

  template <typename T>
  const T& at(size_t index) const {
    return *reinterpret_cast<const T*>(first + index * bytes);
  }
};

struct Registration {
  Header header;
  uint32_t type;
  uint64_t heap;
  Elements ranges;
  uint64_t* handles;
};

// Of ranges to resize, or of references to free.
struct Batch {
  Header header;
  uint32_t type;
  Elements elements;
};

const CheckTable* table = nullptr;

// The handle of a heap or a region is its address.
uint64_t register_heap(void*, const Heap* heap) {
  if (heap->usage != kSubAllocator || heap->type != kVirtualAddresses || !heap->description) return UINT64_MAX;
  table->add_pool(heap->description->address, heap->description->bytes);
  return heap->description->address;
}

void unregister_heap(void*, uint64_t heap) { table->clear_pool(heap, false); }
void reset_heap(void*, uint64_t heap) { table->clear_pool(heap, true); }

void register_regions(void*, const Registration* batch) {
  for (size_t i = 0; batch->type == kVirtualAddresses && i < batch->ranges.count; ++i) {
    const auto& range = batch->ranges.at<Range>(i);
    if (batch->heap != UINT64_MAX) table->add_piece(range.address, range.bytes);
    if (batch->handles) batch->handles[i] = range.address;
  }
}

void resize_regions(void*, const Batch* batch) {
  for (size_t i = 0; batch->type == kVirtualAddresses && i < batch->elements.count; ++i) {
    const auto& range = batch->elements.at<Range>(i);
    table->resize_piece(range.address, range.bytes);
  }
}

void unregister_regions(void*, const Batch* batch) {
  for (size_t i = 0; i < batch->elements.count; ++i) table->free_piece(batch->elements.at<uint64_t>(i));
}

}  // namespace

// The slots that are left alone do nothing.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(void*) { return 1; }

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(const Module* module) {
  const auto* id = reinterpret_cast<const CUuuid*>(softwarp::kCheckTableId.data());
  if (module->id != kMemoryModule || module->segment_count == 0) return 1;
  if (cuGetExportTable(reinterpret_cast<const void**>(&table), id) != CUDA_SUCCESS) return 1;
  const intptr_t functions[] = {intptr_t(register_heap),    intptr_t(unregister_heap), intptr_t(reset_heap),
                                intptr_t(register_regions), intptr_t(resize_regions),  intptr_t(unregister_regions)};
  const Segment& segment = module->segments[0];
  for (size_t i = 0; i < std::size(functions) && i < segment.count; ++i) segment.slots[i] = functions[i];
  return 1;
}

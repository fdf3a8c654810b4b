// Tensor maps. The rules are an H100's, which takes some things that the manual forbids.
#include <cstring>

#include "api.hpp"
#include "device/properties.hpp"
#include "ir/tensor_map.hpp"

using namespace softwarp::driver;
using softwarp::ir::TensorMap;

namespace {

constexpr uint32_t kMaxBoxSize = 256;
constexpr uint32_t kMaxPixels = 1024;
constexpr uint32_t kMaxStep = 8;

void expect(bool holds, std::string_view rule) {
  if (!holds) refuse(CUDA_ERROR_INVALID_VALUE, "{}", rule);
}

void require_architecture(unsigned number) {
  if (architecture().number < number) refuse(CUDA_ERROR_NOT_SUPPORTED, "this needs --arch sm_{} or later", number);
}

// What all kinds of map have.
struct Tensor {
  CUtensorMapDataType type;
  uint32_t rank;
  const void* address;
  const cuuint64_t* sizes;
  const cuuint64_t* strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

unsigned alignment_of(const TensorMap& map) {
  return map.interleave == TensorMap::Interleave::Bytes32 || map.is_padded() ? 32 : 16;
}

void set_address(TensorMap& map, const void* address) {
  map.address = reinterpret_cast<uint64_t>(address);
  expect(map.address % alignment_of(map) == 0,
         "globalAddress must be aligned to 16 bytes, or to 32 with INTERLEAVE_32B or a padded type");
}

void set_format(TensorMap& map, const Tensor& tensor) {
  using enum TensorMap::Type;
  constexpr TensorMap::Type kTypes[] = {U8,  U16,  U32,    S32,  U64,     S64, F16,      F32,
                                        F64, BF16, F32Ftz, TF32, TF32Ftz, B4,  PaddedB4, PaddedB6};
  expect(unsigned(tensor.type) < std::size(kTypes), "tensorDataType is unknown");
  expect(unsigned(tensor.interleave) <= CU_TENSOR_MAP_INTERLEAVE_32B, "interleave is unknown");
  expect(unsigned(tensor.swizzle) <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B, "swizzle is unknown");
  expect(unsigned(tensor.promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "l2Promotion is unknown");
  expect(unsigned(tensor.fill) <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, "oobFill is unknown");
  map.type = kTypes[tensor.type];
  map.interleave = TensorMap::Interleave(tensor.interleave);
  map.swizzle = TensorMap::Swizzle(std::min(tensor.swizzle, CU_TENSOR_MAP_SWIZZLE_128B));
  map.atom = TensorMap::Atom(tensor.swizzle - unsigned(map.swizzle));
  map.fills_with_nan = tensor.fill;
  expect(architecture().number >= 100 || (map.type < B4 && map.atom == TensorMap::Atom::Bytes16),
         "packed types and the swizzles with larger atoms need --arch sm_100 or later");
  expect(!map.fills_with_nan || map.is_float(), "only floating-point types can be filled with NaN");
  if (!map.is_padded()) return;
  expect(map.type == PaddedB4 || map.interleave == TensorMap::Interleave::None, "6-bit elements have no interleave");
  expect(tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B ||
             tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B ||
             (tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B && map.type == PaddedB6),
         "a padded type cannot have this swizzle");
}

TensorMap describe(const Tensor& tensor, TensorMap::Kind kind) {
  require_architecture(kind == TensorMap::Kind::Im2colWide ? 100 : 90);
  TensorMap map{.kind = kind};
  set_format(map, tensor);
  set_address(map, tensor.address);
  expect(tensor.rank >= 1 && tensor.rank <= TensorMap::kMaxRank, "tensorRank must be from 1 to 5");
  expect(tensor.rank >= 3 || (kind == TensorMap::Kind::Tiled && map.interleave == TensorMap::Interleave::None),
         "tensorRank must be at least 3 for im2col or an interleave");
  require(tensor.sizes && tensor.steps && (tensor.strides || tensor.rank == 1));
  map.last_axis = tensor.rank - 1;
  for (unsigned axis = 0; axis < tensor.rank; ++axis) {
    expect(tensor.sizes[axis] - 1 <= UINT32_MAX, "each of globalDim must be from 1 to 2^32");
    expect(tensor.steps[axis] - 1 < kMaxStep, "each of elementStrides must be from 1 to 8");
    map.last_index[axis] = tensor.sizes[axis] - 1;
    map.skipped[axis] = tensor.steps[axis] - 1;
    if (axis == 0) continue;
    map.strides[axis - 1] = tensor.strides[axis - 1];
    expect(
        map.strides[axis - 1] % alignment_of(map) == 0 && map.strides[axis - 1] >> 40 == 0,
        "each of globalStrides must be below 2^40 and a multiple of 16, or of 32 with INTERLEAVE_32B or a padded type");
  }
  expect(!map.is_padded() || tensor.sizes[0] % 128 == 0, "globalDim[0] must be a multiple of 128 for a padded type");
  expect(map.type != TensorMap::Type::B4 || tensor.sizes[0] % 2 == 0, "globalDim[0] must be even for 4-bit elements");
  return map;
}

// The box has so many rows of so many elements.
void set_rows(TensorMap& map, uint32_t elements, uint64_t rows) {
  expect(elements - 1 < kMaxBoxSize, "a row of the box must have from 1 to 256 elements");
  expect(!map.is_padded() || elements == 128, "a row of the box must have 128 elements of a padded type");
  const uint32_t bits = elements * (map.is_padded() ? 8 : map.element_bits());
  expect(bits % 128 == 0, "a row of the box must be a multiple of 16 bytes");
  expect(map.swizzle_bytes() == 0 || bits / 8 <= map.swizzle_bytes() || map.interleave != TensorMap::Interleave::None,
         "a row of the box must be no longer than the swizzle");
  expect(rows * bits / 8 <= architecture().processor_shared_bytes, "the box must fit in shared memory");
  map.last_in_box[0] = elements - 1;
}

void set_pixels(TensorMap& map, uint32_t channels, uint32_t pixels) {
  expect(pixels - 1 < kMaxPixels, "pixelsPerColumn must be from 1 to 1024");
  set_rows(map, channels, pixels);
  map.last_in_box[1] = pixels - 1;
}

// The axes of an image share 16 bits for their corners.
void set_corners(TensorMap& map, unsigned axes, const int* lower, const int* upper) {
  require(lower && upper);
  const int limit = 1 << (16 / axes - 1);
  for (unsigned i = 0; i < axes; ++i) {
    expect(std::min(lower[i], upper[i]) >= -limit && std::max(lower[i], upper[i]) < limit,
           "a corner of the bounding box is out of range");
    expect(lower[i] <= int64_t{map.last_index[i + 1]} + upper[i], "the bounding box is empty");
    map.lower_corner[i] = int16_t(lower[i]);
    map.upper_corner[i] = int16_t(upper[i]);
  }
}

// Programs get away with maps that are not aligned.
void store(CUtensorMap* to, const TensorMap& map) {
  require(to != nullptr);
  std::memcpy(static_cast<void*>(to), &map, sizeof map);
}

}  // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return call([&] {
    TensorMap map = describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill},
                             TensorMap::Kind::Tiled);
    require(box != nullptr);
    uint64_t rows = 1;
    for (unsigned axis = 1; axis < rank; ++axis) {
      expect(box[axis] - 1 < kMaxBoxSize, "each of boxDim must be from 1 to 256");
      map.last_in_box[axis] = box[axis] - 1;
      rows *= map.last_in_box[axis] / steps[axis] + 1;
    }
    set_rows(map, box[0], rows);
    store(result, map);
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower, const int* upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return call([&] {
    TensorMap map = describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill},
                             TensorMap::Kind::Im2col);
    set_corners(map, rank - 2, lower, upper);
    set_pixels(map, channels, pixels);
    store(result, map);
  });
}

CUresult cuTensorMapEncodeIm2colWide(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                     const cuuint64_t* sizes, const cuuint64_t* strides, int lower, int upper,
                                     cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                                     CUtensorMapInterleave interleave, CUtensorMapIm2ColWideMode mode,
                                     CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                     CUtensorMapFloatOOBfill fill) {
  return call([&] {
    TensorMap map = describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill},
                             TensorMap::Kind::Im2colWide);
    expect(unsigned(mode) <= CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128, "mode is unknown");
    expect(swizzle == CU_TENSOR_MAP_SWIZZLE_64B || swizzle == CU_TENSOR_MAP_SWIZZLE_128B ||
               swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
           "swizzle must be 64B, 128B or 128B_ATOM_32B");
    set_corners(map, 1, &lower, &upper);
    set_pixels(map, channels, mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 ? 128 : pixels);
    store(result, map);
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* changed, void* address) {
  return call([&] {
    require_architecture(90);
    require(changed && address);
    TensorMap map;
    std::memcpy(&map, static_cast<const void*>(changed), sizeof map);
    set_address(map, address);
    store(changed, map);
  });
}

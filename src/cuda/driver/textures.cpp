// Arrays, textures and surfaces.
#include <algorithm>

#include "api.hpp"
#include "device/memory/array.hpp"
#include "device/memory/texture.hpp"

using namespace softwarp::driver;

namespace {

using State = TextureReference::State;

template <typename T, typename Read>
CUresult read_reference(T* result, CUtexref reference, const Read& read) {
  return answer(result, [&] { return read(TextureReference::get(reference)->state()); });
}

template <typename Change>
CUresult change_reference(CUtexref reference, const Change& change) {
  return call([&] { change(TextureReference::get(reference)->change()); });
}

const auto& bound_to(const State& state, CUresourcetype type) {
  require(state.resource && state.resource->resType == type);
  return state.resource->res;
}

void bind_image(CUtexref handle, const CUDA_RESOURCE_DESC& resource, CUarray_format format, unsigned channels) {
  const auto reference = TextureReference::get(handle);
  reference->bind(resource);
  reference->change().format = format;
  reference->change().channels = channels;
}

CUfilter_mode check_filter(CUfilter_mode mode) {
  require(mode == CU_TR_FILTER_MODE_POINT || mode == CU_TR_FILTER_MODE_LINEAR);
  return mode;
}

int check_axis(int axis) {
  require(axis >= 0 && axis < 3);
  return axis;
}

// Kernels that were launched before may still read it.
void destroy_after_use(const std::shared_ptr<Object>& object) {
  object->withdraw();
  Context::drain_all();
}

}  // namespace

CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return answer(array, [&] {
    const auto context = Context::current();
    return Array::create(context->handle(), *context, given(shape))->handle();
  });
}

CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  if (!shape) return cuArray3DCreate_v2(array, nullptr);
  const CUDA_ARRAY3D_DESCRIPTOR box{shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0};
  return cuArray3DCreate_v2(array, &box);
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  return answer(shape, [&] { return Array::get(array)->descriptor(); });
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* shape, CUarray array) {
  return answer(shape, [&] {
    const CUDA_ARRAY3D_DESCRIPTOR box = Array::get(array)->descriptor();
    require(box.Depth == 0);
    return CUDA_ARRAY_DESCRIPTOR{box.Width, box.Height, box.Format, box.NumChannels};
  });
}

CUresult cuArrayDestroy(CUarray handle) {
  return call([&] {
    if (const auto array = Array::get(handle); !array->is_level()) destroy_after_use(array);
  });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  return answer(array, [&] {
    const auto context = Context::current();
    return MipmappedArray::create(context->handle(), *context, given(shape), levels)->handle();
  });
}

CUresult cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray mipmap, unsigned level) {
  return answer(array, [&] {
    const auto& levels = MipmappedArray::get(mipmap)->levels();
    require(level < levels.size());
    return levels[level]->handle();
  });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
  return call([&] { destroy_after_use(MipmappedArray::get(array)); });
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
  return answer(texture,
                [&] { return TextureObject::open(*Context::current(), given(resource), &given(sampling), view); });
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  return call([&] {
    if (texture) destroy_after_use(TextureObject::get(texture));
  });
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject texture) {
  return answer(resource, [&] { return TextureObject::get(texture)->resource; });
}
CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject texture) {
  return answer(sampling, [&] { return TextureObject::get(texture)->sampling; });
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject texture) {
  return answer(view, [&] { return TextureObject::get(texture)->view; });
}

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* resource) {
  return answer(surface, [&] { return TextureObject::open(*Context::current(), given(resource), nullptr, nullptr); });
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) { return cuTexObjectDestroy(surface); }
CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject surface) {
  return cuTexObjectGetResourceDesc(resource, surface);
}

CUresult cuTexRefCreate(CUtexref* reference) {
  return answer(reference, [] { return TextureReference::create(Context::current()->handle())->handle(); });
}
CUresult cuTexRefDestroy(CUtexref reference) {
  return call([&] { TextureReference::get(reference)->withdraw(); });
}

CUresult cuTexRefSetAddress_v2(size_t* offset, CUtexref reference, CUdeviceptr address, size_t bytes) {
  return call([&] {
    const uint64_t skipped = TextureReference::get(reference)->bind_linear(address, bytes);
    require(offset || skipped == 0);
    store_if_wanted(offset, skipped);
  });
}

CUresult cuTexRefSetAddress2D_v3(CUtexref reference, const CUDA_ARRAY_DESCRIPTOR* shape, CUdeviceptr address,
                                 size_t pitch) {
  return call([&] {
    const auto& [width, height, format, channels] = given(shape);
    bind_image(reference, {CU_RESOURCE_TYPE_PITCH2D, {.pitch2D = {address, format, channels, width, height, pitch}}},
               format, channels);
  });
}

CUresult cuTexRefSetAddress2D_v2(CUtexref reference, const CUDA_ARRAY_DESCRIPTOR* shape, CUdeviceptr address,
                                 size_t pitch) {
  return cuTexRefSetAddress2D_v3(reference, shape, address, pitch);
}

CUresult cuTexRefSetArray(CUtexref reference, CUarray array, unsigned) {
  return call([&] {
    const CUDA_ARRAY3D_DESCRIPTOR& shape = Array::get(array)->descriptor();
    bind_image(reference, {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}, shape.Format, shape.NumChannels);
  });
}

CUresult cuTexRefSetMipmappedArray(CUtexref reference, CUmipmappedArray array, unsigned) {
  return call([&] {
    const CUDA_ARRAY3D_DESCRIPTOR& shape = MipmappedArray::get(array)->levels().front()->descriptor();
    bind_image(reference, {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {array}}}, shape.Format, shape.NumChannels);
  });
}

CUresult cuTexRefSetFormat(CUtexref reference, CUarray_format format, int channels) {
  return change_reference(reference, [&](State& state) {
    state.channels = TexelFormat::of(format, channels).channels;
    state.format = format;
  });
}

CUresult cuTexRefSetAddressMode(CUtexref reference, int axis, CUaddress_mode mode) {
  return change_reference(reference, [&](State& state) {
    require(mode >= CU_TR_ADDRESS_MODE_WRAP && mode <= CU_TR_ADDRESS_MODE_BORDER);
    state.sampling.addressMode[check_axis(axis)] = mode;
  });
}

CUresult cuTexRefSetMipmapLevelClamp(CUtexref reference, float lowest, float highest) {
  return change_reference(reference, [&](State& state) {
    state.sampling.minMipmapLevelClamp = lowest;
    state.sampling.maxMipmapLevelClamp = highest;
  });
}

CUresult cuTexRefSetBorderColor(CUtexref reference, float* color) {
  return change_reference(reference, [&](State& state) { std::copy_n(&given(color), 4, state.sampling.borderColor); });
}

CUresult cuTexRefSetFilterMode(CUtexref reference, CUfilter_mode mode) {
  return change_reference(reference, [&](State& state) { state.sampling.filterMode = check_filter(mode); });
}

CUresult cuTexRefGetFilterMode(CUfilter_mode* mode, CUtexref reference) {
  return read_reference(mode, reference, [](const State& state) { return state.sampling.filterMode; });
}

CUresult cuTexRefSetMipmapFilterMode(CUtexref reference, CUfilter_mode mode) {
  return change_reference(reference, [&](State& state) { state.sampling.mipmapFilterMode = check_filter(mode); });
}

CUresult cuTexRefGetMipmapFilterMode(CUfilter_mode* mode, CUtexref reference) {
  return read_reference(mode, reference, [](const State& state) { return state.sampling.mipmapFilterMode; });
}

CUresult cuTexRefSetMipmapLevelBias(CUtexref reference, float bias) {
  return change_reference(reference, [&](State& state) { state.sampling.mipmapLevelBias = bias; });
}

CUresult cuTexRefGetMipmapLevelBias(float* bias, CUtexref reference) {
  return read_reference(bias, reference, [](const State& state) { return state.sampling.mipmapLevelBias; });
}

CUresult cuTexRefSetMaxAnisotropy(CUtexref reference, unsigned ratio) {
  return change_reference(reference, [&](State& state) { state.sampling.maxAnisotropy = ratio; });
}

CUresult cuTexRefGetMaxAnisotropy(int* ratio, CUtexref reference) {
  return read_reference(ratio, reference, [](const State& state) { return state.sampling.maxAnisotropy; });
}

CUresult cuTexRefSetFlags(CUtexref reference, unsigned flags) {
  return change_reference(reference, [&](State& state) { state.sampling.flags = flags; });
}

CUresult cuTexRefGetFlags(unsigned* flags, CUtexref reference) {
  return read_reference(flags, reference, [](const State& state) { return state.sampling.flags; });
}

CUresult cuTexRefGetAddress_v2(CUdeviceptr* address, CUtexref reference) {
  return read_reference(address, reference, [](const State& state) {
    const bool is_pitched = state.resource && state.resource->resType == CU_RESOURCE_TYPE_PITCH2D;
    return is_pitched ? state.resource->res.pitch2D.devPtr : bound_to(state, CU_RESOURCE_TYPE_LINEAR).linear.devPtr;
  });
}

CUresult cuTexRefGetArray(CUarray* array, CUtexref reference) {
  return read_reference(array, reference,
                        [](const State& state) { return bound_to(state, CU_RESOURCE_TYPE_ARRAY).array.hArray; });
}

CUresult cuTexRefGetMipmappedArray(CUmipmappedArray* array, CUtexref reference) {
  return read_reference(array, reference, [](const State& state) {
    return bound_to(state, CU_RESOURCE_TYPE_MIPMAPPED_ARRAY).mipmap.hMipmappedArray;
  });
}

CUresult cuTexRefGetAddressMode(CUaddress_mode* mode, CUtexref reference, int axis) {
  return read_reference(mode, reference,
                        [&](const State& state) { return state.sampling.addressMode[check_axis(axis)]; });
}

CUresult cuTexRefGetFormat(CUarray_format* format, int* channels, CUtexref reference) {
  return call([&] {
    const State& state = TextureReference::get(reference)->state();
    store_if_wanted(format, state.format);
    store_if_wanted(channels, static_cast<int>(state.channels));
  });
}

CUresult cuTexRefGetMipmapLevelClamp(float* lowest, float* highest, CUtexref reference) {
  return call([&] {
    const State& state = TextureReference::get(reference)->state();
    given(lowest) = state.sampling.minMipmapLevelClamp;
    given(highest) = state.sampling.maxMipmapLevelClamp;
  });
}

CUresult cuTexRefGetBorderColor(float* color, CUtexref reference) {
  return call([&] { std::copy_n(TextureReference::get(reference)->state().sampling.borderColor, 4, &given(color)); });
}

CUresult cuSurfRefSetArray(CUsurfref reference, CUarray array, unsigned flags) {
  return cuTexRefSetArray(reinterpret_cast<CUtexref>(reference), array, flags);
}
CUresult cuSurfRefGetArray(CUarray* array, CUsurfref reference) {
  return cuTexRefGetArray(array, reinterpret_cast<CUtexref>(reference));
}

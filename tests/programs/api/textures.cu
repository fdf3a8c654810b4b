// Arrays, textures and surfaces.
#include "../check.hpp"

template <typename T>
static cudaArray_t new_array(cudaExtent extent, const std::vector<T>& values, unsigned flags = 0) {
  const cudaChannelFormatDesc element = cudaCreateChannelDesc<T>();
  cudaMemcpy3DParms copy{};
  OK(cudaMalloc3DArray(&copy.dstArray, &element, extent, flags));
  copy.extent = make_cudaExtent(extent.width, extent.height + !extent.height, extent.depth + !extent.depth);
  copy.srcPtr =
      make_cudaPitchedPtr(const_cast<T*>(values.data()), extent.width * sizeof(T), extent.width, copy.extent.height);
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  return copy.dstArray;
}

static cudaResourceDesc resource_of(cudaArray_t array) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  resource.res.array.array = array;
  return resource;
}

static cudaTextureObject_t new_texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampler = {}) {
  cudaTextureObject_t texture = 0;
  OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  return texture;
}

enum class Shape { Linear, Plane, Volume, Layers };

static __global__ void fetch(float* out, cudaTextureObject_t texture, Shape shape, float x, float y, float z) {
  if (shape == Shape::Linear) *out = tex1Dfetch<float>(texture, static_cast<int>(x));
  if (shape == Shape::Plane) *out = tex2D<float>(texture, x, y);
  if (shape == Shape::Volume) *out = tex3D<float>(texture, x, y, z);
  if (shape == Shape::Layers) *out = tex2DLayered<float>(texture, x, y, static_cast<int>(z));
}

static float sample(cudaTextureObject_t texture, Shape shape, float x, float y = 0, float z = 0) {
  float* out = zeros<float>();
  fetch<<<1, 1>>>(out, texture, shape, x, y, z);
  return download(out);
}

CASE(arrays_copy_in_every_direction) {
  cudaArray_t first = new_array(make_cudaExtent(4, 3, 0), sequence(12));
  cudaArray_t second = new_array(make_cudaExtent(4, 3, 0), std::vector<int>(12));
  std::vector<int> host(12);
  OK(cudaMemcpy2DArrayToArray(second, 4, 1, first, 8, 0, 8, 2));
  OK(cudaMemcpy2DFromArray(host.data(), 16, second, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
  EXPECT(host == std::vector<int>{0, 0, 0, 0, 0, 2, 3, 0, 0, 6, 7, 0});
  OK(cudaMemcpyFromArray(host.data(), first, 12, 0, 24, cudaMemcpyDeviceToHost));
  EXPECT(host == std::vector<int>{3, 4, 5, 6, 7, 8, 3, 0, 0, 6, 7, 0});
  EXPECT_CODE(cudaMemcpy2DToArray(first, 0, 2, host.data(), 16, 16, 2, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy2DToArray(first, 0, 0, host.data(), 16, 16, 2, cudaMemcpyDeviceToHost),
              cudaErrorInvalidMemcpyDirection);

  cudaChannelFormatDesc element;
  cudaExtent extent;
  OK(cudaArrayGetInfo(&element, &extent, nullptr, first));
  EXPECT(element.x == 32 && element.y == 0 && element.f == cudaChannelFormatKindSigned);
  EXPECT(extent.width == 4 && extent.height == 3 && extent.depth == 0);
  OK(cudaFreeArray(first));
  element = cudaCreateChannelDesc(32, 32, 32, 0, cudaChannelFormatKindFloat);
  EXPECT_CODE(cudaMallocArray(&first, &element, 4), cudaErrorInvalidChannelDescriptor);
}

CASE(textures_filter_and_wrap) {
  const cudaResourceDesc plane = resource_of(new_array(make_cudaExtent(4, 2, 0), sequence<float>(8)));
  cudaTextureDesc sampler{{cudaAddressModeClamp, cudaAddressModeBorder}};
  EXPECT_EQ(sample(new_texture(plane, sampler), Shape::Plane, 9, 1.5), 7);
  EXPECT_EQ(sample(new_texture(plane, sampler), Shape::Plane, 1, 2.5), 0);
  sampler = {{cudaAddressModeWrap, cudaAddressModeWrap}, cudaFilterModeLinear};
  sampler.normalizedCoords = 1;
  const cudaTextureObject_t smooth = new_texture(plane, sampler);
  EXPECT_EQ(sample(smooth, Shape::Plane, 1.5, 0.5), 3.5);

  cudaResourceDesc resource;
  OK(cudaGetTextureObjectResourceDesc(&resource, smooth));
  OK(cudaGetTextureObjectTextureDesc(&sampler, smooth));
  EXPECT(resource.res.array.array == plane.res.array.array);
  EXPECT(sampler.normalizedCoords == 1 && sampler.filterMode == cudaFilterModeLinear);
  EXPECT_EQ(sampler.readMode, cudaReadModeElementType);
  OK(cudaDestroyTextureObject(smooth));
  OK(cudaDestroyTextureObject(0));

  const cudaExtent cube = make_cudaExtent(2, 2, 2);
  EXPECT_EQ(sample(new_texture(resource_of(new_array(cube, sequence<float>(8)))), Shape::Volume, 1, 0, 1), 5);
  const cudaResourceDesc layers = resource_of(new_array(cube, sequence<float>(8), cudaArrayLayered));
  EXPECT_EQ(sample(new_texture(layers), Shape::Layers, 0, 1, 1), 6);
}

CASE(textures_over_linear_memory) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {upload<unsigned char>({0, 51, 255}), cudaCreateChannelDesc<unsigned char>(), 3};
  cudaTextureDesc sampler{};
  sampler.readMode = cudaReadModeNormalizedFloat;
  EXPECT_EQ(sample(new_texture(resource, sampler), Shape::Linear, 1), 0.2F);

  resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {upload(sequence<float>(256)), cudaCreateChannelDesc<float>(), 3, 2, 512};
  EXPECT_EQ(sample(new_texture(resource), Shape::Plane, 2, 1), 130);

  cudaTextureObject_t texture = 0;
  EXPECT_CODE(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr), cudaErrorInvalidNormSetting);
  resource.res.pitch2D.desc = cudaCreateChannelDesc<int>();
  EXPECT_CODE(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr), cudaErrorInvalidNormSetting);
  sampler = {{}, cudaFilterModeLinear};
  EXPECT_CODE(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr), cudaErrorInvalidFilterSetting);
}

#ifdef __NVCC__  // clang 19 has no surface functions
static __global__ void double_cells(cudaSurfaceObject_t surface) {
  surf2Dwrite(2 * surf2Dread<int>(surface, threadIdx.x * 4, threadIdx.y), surface, threadIdx.x * 4, threadIdx.y);
}

CASE(surfaces) {
  cudaArray_t array = new_array(make_cudaExtent(2, 2, 0), sequence(4), cudaArraySurfaceLoadStore);
  const cudaResourceDesc resource = resource_of(array);
  cudaSurfaceObject_t surface = 0;
  OK(cudaCreateSurfaceObject(&surface, &resource));
  double_cells<<<1, dim3(2, 2)>>>(surface);
  std::vector<int> host(4);
  OK(cudaMemcpy2DFromArray(host.data(), 8, array, 0, 0, 8, 2, cudaMemcpyDefault));
  EXPECT(host == std::vector<int>{0, 2, 4, 6});
  OK(cudaDestroySurfaceObject(surface));
}
#endif

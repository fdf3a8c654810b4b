// cuFFT's plans, and their execution. No transform here needs a work area.
#include <cufftXt.h>

#include <bit>
#include <map>
#include <optional>
#include <tuple>

#include "arity.inc"
#include "distributed.hpp"
#include "shim/elements.hpp"
#include "shim/work.hpp"
#include "transform.hpp"

using namespace softwarp::fft;
using namespace softwarp::shim;

const Statuses softwarp::shim::kStatuses = {CUFFT_SETUP_FAILED, CUFFT_INVALID_VALUE, CUFFT_NOT_SUPPORTED,
                                            CUFFT_EXEC_FAILED,  CUFFT_ALLOC_FAILED,  CUFFT_INTERNAL_ERROR};

namespace {

// Where the user says that one side's elements are.
struct Embedding {
  cudaDataType type;
  std::optional<Sizes> sizes;
  int64_t stride = 1;
  int64_t distance = 0;
};

struct Request {
  Sizes sizes;
  Embedding input;
  Embedding output;
  int64_t batch;

  Side side(const Embedding& embedding, bool is_in_place) const {
    const bool is_real_transform = !is_complex(input.type) || !is_complex(output.type);
    Side side{embedding.type, sizes};
    if (is_real_transform && is_complex(side.type)) side.sizes[2] = sizes[2] / 2 + 1;
    Sizes room = embedding.sizes.value_or(side.sizes);
    if (!embedding.sizes && !is_complex(side.type) && is_in_place) room[2] = 2 * (sizes[2] / 2 + 1);
    side.strides = {embedding.stride * room[2] * room[1], embedding.stride * room[2], embedding.stride};
    side.distance = embedding.sizes ? embedding.distance : side.strides[0] * room[0];
    return side;
  }
};

struct Plan : Handle {
  std::optional<Request> request;
  std::shared_ptr<Transform> transform;
  std::map<cufftProperty, long long> properties;
  std::vector<int> devices;  // if there are several
};

struct Plans {
  std::mutex mutex;
  std::map<cufftHandle, std::unique_ptr<Plan>> by_handle;
  cufftHandle last = 0;
};

// Never destroyed: programs destroy plans while the process exits.
Plans& plans() {
  static auto* const instance = new Plans;
  return *instance;
}

Plan& plan_of(cufftHandle handle) {
  const std::scoped_lock lock(plans().mutex);
  const auto found = plans().by_handle.find(handle);
  if (found == plans().by_handle.end()) refuse(CUFFT_INVALID_PLAN);
  return *found->second;
}

void create_plan(cufftHandle* handle) {
  require_on_host(handle, "handle");
  auto plan = std::make_unique<Plan>();
  const std::scoped_lock lock(plans().mutex);
  *handle = ++plans().last;
  plans().by_handle[*handle] = std::move(plan);
}

void destroy_plan(cufftHandle handle) {
  const std::scoped_lock lock(plans().mutex);
  if (plans().by_handle.erase(handle) == 0) refuse(CUFFT_INVALID_PLAN);
}

std::pair<cudaDataType, cudaDataType> types_of(cufftType type) {
  switch (type) {
    case CUFFT_R2C: return {CUDA_R_32F, CUDA_C_32F};
    case CUFFT_C2R: return {CUDA_C_32F, CUDA_R_32F};
    case CUFFT_C2C: return {CUDA_C_32F, CUDA_C_32F};
    case CUFFT_D2Z: return {CUDA_R_64F, CUDA_C_64F};
    case CUFFT_Z2D: return {CUDA_C_64F, CUDA_R_64F};
    case CUFFT_Z2Z: return {CUDA_C_64F, CUDA_C_64F};
  }
  refuse(CUFFT_INVALID_TYPE, "type has an illegal value");
}

template <typename Int>
Sizes sizes_of(int rank, const Int* given) {
  Sizes sizes = {1, 1, 1};
  std::copy_n(given, rank, sizes.end() - rank);
  return sizes;
}

template <typename Int>
Request typed_request(int rank, const Int* n, const Int* inembed, int64_t istride, int64_t idist, cudaDataType input,
                      const Int* onembed, int64_t ostride, int64_t odist, cudaDataType output, int64_t batch) {
  require(rank >= 1 && rank <= 3, "rank");
  require_on_host(n, "n");
  Request request{sizes_of(rank, n), {input}, {output}, batch};
  int64_t elements = batch;
  require(batch > 0, "batch", CUFFT_INVALID_SIZE);
  for (const int64_t size : request.sizes) {
    require(size > 0 && !__builtin_mul_overflow(elements, size, &elements), "a size", CUFFT_INVALID_SIZE);
    if (element_bytes(real_type(input)) == 2 && !std::has_single_bit(uint64_t(size)))
      unsupported("a 16-bit transform whose size is no power of two");
  }
  require((inembed == nullptr) == (onembed == nullptr), "one of inembed and onembed");
  if (inembed == nullptr) return request;
  require(istride > 0 && ostride > 0 && idist >= 0 && odist >= 0, "a stride or a distance");
  request.input = {input, sizes_of(rank, inembed), istride, idist};
  request.output = {output, sizes_of(rank, onembed), ostride, odist};
  for (const Embedding* embedding : {&request.input, &request.output}) {
    for (int i = 4 - rank; i < 3; ++i) require((*embedding->sizes)[i] > 0, "an embedding", CUFFT_INVALID_SIZE);
  }
  return request;
}

// Each family of calls describes a request in these ways.
template <typename Int>
Request request_of(int rank, Int* n, Int* inembed, int64_t istride, int64_t idist, Int* onembed, int64_t ostride,
                   int64_t odist, cufftType type, int64_t batch) {
  const auto [input, output] = types_of(type);
  return typed_request<Int>(rank, n, inembed, istride, idist, input, onembed, ostride, odist, output, batch);
}

Request dense_request(std::initializer_list<int> sizes, cufftType type, int batch) {
  return request_of<const int>(sizes.size(), sizes.begin(), nullptr, 1, 0, nullptr, 1, 0, type, batch);
}

Request request_of(int nx, cufftType type, int batch) { return dense_request({nx}, type, batch); }
Request request_of(int nx, int ny, cufftType type) { return dense_request({nx, ny}, type, 1); }
Request request_of(int nx, int ny, int nz, cufftType type) { return dense_request({nx, ny, nz}, type, 1); }

// For arguments that end with where to put the size of the work area.
template <typename... Args>
Request sized_request(Args... arguments) {
  const std::tuple all(arguments...);
  constexpr size_t kLast = sizeof...(Args) - 1;
  const Request request = [&]<size_t... i>(std::index_sequence<i...>) {
    return request_of(std::get<i>(all)...);
  }(std::make_index_sequence<kLast>());
  on_host(std::get<kLast>(all), "workSize") = 0;
  return request;
}

Request extended_request(int rank, long long* n, long long* inembed, long long istride, long long idist,
                         cudaDataType input, long long* onembed, long long ostride, long long odist,
                         cudaDataType output, long long batch, size_t* work_bytes, cudaDataType execution) {
  const cudaDataType real = real_type(execution);
  const bool is_float = real == CUDA_R_16F || real == CUDA_R_16BF || real == CUDA_R_32F || real == CUDA_R_64F;
  require(
      is_float && real_type(input) == real && real_type(output) == real && (is_complex(input) || is_complex(output)),
      "the combination of types", CUFFT_INVALID_TYPE);
  on_host(work_bytes, "workSize") = 0;
  return typed_request(rank, n, inembed, istride, idist, input, onembed, ostride, odist, output, batch);
}

void fill_plan(Plan& plan, const Request& request) {
  if (plan.request) refuse(CUFFT_INVALID_PLAN, "the plan has been made already");
  plan.request = request;
  plan.transform = std::make_shared<Transform>(request.sizes, request.batch);
}

void new_plan(cufftHandle* handle, auto... arguments) {
  const Request request = request_of(arguments...);
  create_plan(handle);
  fill_plan(plan_of(*handle), request);
}

void make_plan(cufftHandle handle, auto... arguments) {
  Plan& plan = plan_of(handle);
  fill_plan(plan, sized_request(arguments...));
  std::fill_n(std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)), plan.devices.size(), 0);
}

void make_extended_plan(cufftHandle handle, auto... arguments) {
  Plan& plan = plan_of(handle);
  fill_plan(plan, extended_request(arguments...));
}

void size_plan(cufftHandle handle, auto... arguments) {
  plan_of(handle);
  sized_request(arguments...);
}

void size_extended_plan(cufftHandle handle, auto... arguments) {
  plan_of(handle);
  extended_request(arguments...);
}

void get_size(cufftHandle handle, size_t* bytes) {
  plan_of(handle);
  on_host(bytes) = 0;
}

void set_work_area_policy(cufftHandle handle, cufftXtWorkAreaPolicy, size_t*) { plan_of(handle); }
void set_work_area(cufftHandle handle, void*) { plan_of(handle); }
void set_auto_allocation(cufftHandle handle, int) { plan_of(handle); }
void set_plan_stream(cufftHandle handle, cudaStream_t stream) { plan_of(handle).stream = stream; }
void set_property(cufftHandle handle, cufftProperty name, long long value = 0) {
  plan_of(handle).properties[name] = value;
}
void get_property(cufftHandle handle, cufftProperty name, long long* value) {
  on_host(value) = plan_of(handle).properties[name];
}

// Exact for rows that are contiguous and evenly spaced, and for single rows.
Shape shape_of(const Side& side) {
  const auto [planes, rows, length] = side.sizes;
  if (planes * rows == 1) return strided(length, side.strides[2]);
  if (side.strides[2] == 1 && (planes == 1 || side.strides[0] == rows * side.strides[1]))
    return {length, planes * rows, side.strides[1]};
  return some_of({side.row_offset(planes * rows - 1) + (length - 1) * side.strides[2] + 1});
}

void execute(cufftHandle handle, void* from, void* to, int direction) {
  const Plan& plan = plan_of(handle);
  if (!plan.request) refuse(CUFFT_INVALID_PLAN, "the plan has not been made");
  if (!plan.devices.empty()) refuse(CUFFT_INVALID_PLAN, "the plan is for several devices");
  const Request& request = *plan.request;
  const Side input = request.side(request.input, from == to);
  const Side output = request.side(request.output, from == to);
  if (!is_complex(input.type)) direction = CUFFT_FORWARD;
  if (!is_complex(output.type)) direction = CUFFT_INVERSE;
  require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, "direction");
  const size_t alignment = 2 * element_bytes(real_type(input.type));
  if ((reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to)) % alignment != 0) {
    refuse(CUFFT_INVALID_VALUE, "the data, even if real, must be aligned as complex numbers are");
  }
  Work work(plan);
  work.reads("idata", {element_bytes(input.type), from, request.batch, input.distance}, shape_of(input));
  work.writes("odata", {element_bytes(output.type), to, request.batch, output.distance}, shape_of(output));
  work.submit([=, transform = plan.transform] { transform->run(input, from, output, to, direction == CUFFT_INVERSE); });
}

template <typename Input, typename Output>
void execute_typed(cufftHandle handle, Input* from, Output* to, int direction = 0) {
  const std::optional<Request>& request = plan_of(handle).request;
  if (request && (request->input.type != kTypeOf<Input> || request->output.type != kTypeOf<Output>)) {
    refuse(CUFFT_EXEC_FAILED, "the plan is for other types");
  }
  execute(handle, from, to, direction);
}

void set_devices(cufftHandle handle, int count, const int* devices) {
  Plan& plan = plan_of(handle);
  if (plan.request) refuse(CUFFT_INVALID_PLAN, "the plan has been made already");
  require(count >= 2 && count <= MAX_CUDA_DESCRIPTOR_GPUS, "nGPUs");
  require_on_host(devices, "whichGPUs");
  CUdevice device = 0;
  for (int i = 0; i < count; ++i) check(cuDeviceGet(&device, devices[i]), CUFFT_INVALID_DEVICE);
  plan.devices.assign(devices, devices + count);
}

Distribution distribution_of(cufftHandle handle) {
  const Plan& plan = plan_of(handle);
  if (!plan.request || plan.devices.empty()) refuse(CUFFT_INVALID_PLAN, "the plan is not for several devices");
  const Request& request = *plan.request;
  if (!is_complex(request.input.type) || !is_complex(request.output.type) || request.input.sizes)
    unsupported("a real or strided transform on several devices");
  return {plan.devices, request.sizes, request.batch, element_bytes(request.input.type)};
}

void allocate_parts(cufftHandle handle, cudaLibXtDesc** data, cufftXtSubFormat format) {
  require(format >= CUFFT_XT_FORMAT_INPUT && format <= CUFFT_XT_FORMAT_INPLACE_SHUFFLED, "format");
  on_host(data, "descriptor") = distribution_of(handle).allocate(format);
}

void free_parts(cudaLibXtDesc* data) { Distribution::free(&on_host(data, "descriptor")); }

void copy_parts(cufftHandle handle, void* to, void* from, cufftXtCopyType direction) {
  const Distribution distribution = distribution_of(handle);
  require_on_host(to, "dstPointer");
  require_on_host(from, "srcPointer");
  if (direction == CUFFT_COPY_HOST_TO_DEVICE) return distribution.scatter(from, *static_cast<cudaLibXtDesc*>(to));
  if (direction == CUFFT_COPY_DEVICE_TO_HOST) return distribution.gather(*static_cast<cudaLibXtDesc*>(from), to);
  require(direction == CUFFT_COPY_DEVICE_TO_DEVICE, "type");
  std::vector<std::byte> whole(distribution.bytes());
  distribution.gather(*static_cast<cudaLibXtDesc*>(from), whole.data());
  static_cast<cudaLibXtDesc*>(to)->subFormat = CUFFT_XT_FORMAT_INPLACE;
  distribution.scatter(whole.data(), *static_cast<cudaLibXtDesc*>(to));
}

void execute_parts(cufftHandle handle, cudaLibXtDesc* from, cudaLibXtDesc* to, int direction) {
  const Distribution distribution = distribution_of(handle);
  require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, "direction");
  std::vector<std::byte> whole(distribution.bytes());
  distribution.gather(on_host(from, "input"), whole.data());
  const Plan& plan = plan_of(handle);
  const Side side = plan.request->side(plan.request->input, true);
  plan.transform->run(side, whole.data(), side, whole.data(), direction == CUFFT_INVERSE);
  on_host(to, "output").subFormat = distribution.after_transform(from->subFormat);
  distribution.scatter(whole.data(), *to);
}

int minor_version() { return kCudaMajor == 12 ? 4 : 0; }
void get_version(int* version) { on_host(version) = kLibraryMajor * 1000 + minor_version() * 100; }
void get_version_part(libraryPropertyType part, int* value) { give_version_part(minor_version(), part, value); }

}  // namespace

#define PLANNERS(kind)                      \
  ENTRY(cufftPlan##kind, new_plan)          \
  ENTRY(cufftMakePlan##kind, make_plan)     \
  ENTRY(cufftEstimate##kind, sized_request) \
  ENTRY(cufftGetSize##kind, size_plan)
PLANNERS(1d)
PLANNERS(2d)
PLANNERS(3d)
PLANNERS(Many)
ENTRY(cufftMakePlanMany64, make_plan)
ENTRY(cufftGetSizeMany64, size_plan)
ENTRY(cufftXtMakePlanMany, make_extended_plan)
ENTRY(cufftXtGetSizeMany, size_extended_plan)

ENTRY(cufftCreate, create_plan)
ENTRY(cufftDestroy, destroy_plan)
ENTRY(cufftGetSize, get_size)
ENTRY(cufftSetWorkArea, set_work_area)
ENTRY(cufftXtSetWorkAreaPolicy, set_work_area_policy)
ENTRY(cufftSetAutoAllocation, set_auto_allocation)
ENTRY(cufftSetStream, set_plan_stream)
ENTRY(cufftSetPlanPropertyInt64, set_property)
ENTRY(cufftResetPlanProperty, set_property)
ENTRY(cufftGetPlanPropertyInt64, get_property)
ENTRY(cufftGetVersion, get_version)
ENTRY(cufftGetProperty, get_version_part)

ENTRY(cufftExecC2C, execute_typed)
ENTRY(cufftExecR2C, execute_typed)
ENTRY(cufftExecC2R, execute_typed)
ENTRY(cufftExecZ2Z, execute_typed)
ENTRY(cufftExecD2Z, execute_typed)
ENTRY(cufftExecZ2D, execute_typed)
ENTRY(cufftXtExec, execute)

ENTRY(cufftXtSetGPUs, set_devices)
ENTRY(cufftXtMalloc, allocate_parts)
ENTRY(cufftXtFree, free_parts)
ENTRY(cufftXtMemcpy, copy_parts)
ENTRY(cufftXtExecDescriptor, execute_parts)
ENTRY(cufftXtExecDescriptorC2C, execute_parts)
ENTRY(cufftXtExecDescriptorZ2Z, execute_parts)

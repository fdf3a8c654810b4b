#include "cli/launch/job.hpp"

#include <cuda.h>

#include <algorithm>
#include <cstring>

#include "cli/files.hpp"
#include "cli/kernel_choice.hpp"
#include "cli/progress.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

CUarray_format texel_format(const Element& element) {
  constexpr std::pair<std::string_view, CUarray_format> kFormats[] = {
      {"u8", CU_AD_FORMAT_UNSIGNED_INT8}, {"u16", CU_AD_FORMAT_UNSIGNED_INT16}, {"u32", CU_AD_FORMAT_UNSIGNED_INT32},
      {"s8", CU_AD_FORMAT_SIGNED_INT8},   {"s16", CU_AD_FORMAT_SIGNED_INT16},   {"s32", CU_AD_FORMAT_SIGNED_INT32},
      {"f16", CU_AD_FORMAT_HALF},         {"f32", CU_AD_FORMAT_FLOAT}};
  for (const auto& [name, format] : kFormats) {
    if (name == element.name) return format;
  }
  fail(Failure::InvalidInput, "a texture cannot hold {}", element.name);
}

// A job on a device. What it allocates goes with the process.
class Runner {
 public:
  Runner(const Driver& driver, const Job& job) : driver_(driver), job_(job), kernel_(driver, job.sources, job.kernel) {
    for (const Buffer& buffer : job.arguments.buffers) {
      driver_("cuMemAlloc_v2", &addresses_.emplace_back(), std::max<size_t>(buffer.array.data.size(), 1));
    }
    for (const Value& value : job.arguments.parameters) parameters_.push_back(resolve(value));
    if (job.request.shared_bytes != 0) {
      driver_("cuFuncSetAttribute", kernel_.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              static_cast<int>(job.request.shared_bytes));
    }
    driver_("cuEventCreate", &start_, 0U);
    driver_("cuEventCreate", &stop_, 0U);
  }

  void upload() const {
    for (size_t i = 0; i < addresses_.size(); ++i) copy_in(addresses_[i], job_.arguments.buffers[i].array.data);
    for (const Binding& binding : job_.arguments.bindings)
      binding.is_texture ? bind_texture(binding) : set_variable(binding);
  }

  float launch() {
    std::vector<void*> pointers;
    for (std::string& parameter : parameters_) pointers.push_back(parameter.data());
    const auto& [grid, block] = std::pair(job_.request.grid, job_.request.block);
    float milliseconds = 0;
    driver_("cuEventRecord", start_, CUstream{});
    driver_("cuLaunchKernel", kernel_.function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
            job_.request.shared_bytes, CUstream{}, pointers.data(), static_cast<void**>(nullptr));
    driver_("cuEventRecord", stop_, CUstream{});
    driver_("cuCtxSynchronize");
    driver_("cuEventElapsedTime", &milliseconds, start_, stop_);
    return milliseconds;
  }

  std::vector<std::string> download() const {
    std::vector<std::string> buffers;
    for (size_t i = 0; i < addresses_.size(); ++i) {
      std::string& data = buffers.emplace_back(job_.arguments.buffers[i].array.data.size(), '\0');
      driver_("cuMemcpyDtoH_v2", data.data(), addresses_[i], data.size());
    }
    return buffers;
  }

 private:
  std::string resolve(const Value& value) const {
    std::string bytes = value.bytes;
    for (const auto& [offset, buffer] : value.pointers)
      std::memcpy(&bytes[offset], &addresses_[buffer], sizeof(CUdeviceptr));
    return bytes;
  }

  void copy_in(CUdeviceptr to, const std::string& data) const {
    driver_("cuMemcpyHtoD_v2", to, data.data(), data.size());
  }

  void set_variable(const Binding& binding) const {
    CUdeviceptr address = 0;
    size_t size = 0;
    driver_("cuModuleGetGlobal_v2", &address, &size, kernel_.module, binding.symbol.c_str());
    copy_in(address, resolve(binding.value));
  }

  void bind_texture(const Binding& binding) const {
    const size_t buffer = binding.value.pointers[0].buffer;
    const Array& array = job_.arguments.buffers[buffer].array;
    CUtexref texture = nullptr;
    size_t offset = 0;
    driver_("cuModuleGetTexRef", &texture, kernel_.module, binding.symbol.c_str());
    driver_("cuTexRefSetFormat", texture, texel_format(*array.element), 1);
    driver_("cuTexRefSetFlags", texture, array.element->is_float() ? 0U : unsigned{CU_TRSF_READ_AS_INTEGER});
    driver_("cuTexRefSetAddress_v2", &offset, texture, addresses_[buffer], array.data.size());
  }

  const Driver& driver_;
  const Job& job_;
  LoadedKernel kernel_;
  std::vector<CUdeviceptr> addresses_;
  std::vector<std::string> parameters_;
  CUevent start_ = nullptr;
  CUevent stop_ = nullptr;
};

}  // namespace

Shape parse_shape(const std::string& text, const char* what) {
  const std::vector<std::string_view> parts = split(text, text.find(',') != std::string::npos ? ',' : 'x');
  Shape shape = {1, 1, 1};
  if (parts.size() > shape.size()) fail(Failure::InvalidInput, "{} is '{}', but has at most three parts", what, text);
  for (size_t i = 0; i < parts.size(); ++i)
    shape[i] = parse_count(parts[i], fmt::format("a part of {}", what), 1, INT32_MAX);
  return shape;
}

std::vector<Option> JobRequest::options() {
  return {
      file_operand(file),
      {"KERNEL", "", "The kernel's name, mangled or not, or a part that no other name has", store(kernel), true},
      {"ARGUMENT", "", "The value of a parameter; see below", store(arguments), false, true},
      {"--grid", "X[,Y[,Z]]", "How many blocks",
       [this](const std::string& text) { grid = parse_shape(text, "--grid"); }, true},
      {"--block", "X[,Y[,Z]]", "How many threads in a block",
       [this](const std::string& text) { block = parse_shape(text, "--block"); }, true},
      {"--shared", "BYTES", "Dynamic shared memory for each block",
       [this](const std::string& text) { shared_bytes = parse_count(text, "--shared", 0, INT32_MAX); }},
      {"--set", "SYMBOL=VALUE", "Set a module's variable, or bind its texture reference to a buffer", store(symbols),
       false, true},
      module_option(module),
  };
}

Job::Job(const JobRequest& given) : request(given), arguments(read_file) {
  ChosenKernel chosen = choose_kernel(request.file, request.module, request.kernel);
  kernel = chosen.info().name;
  sources = std::move(chosen.unit.sources);
  arguments.set_parameters(chosen.info().parameters, request.arguments);
  for (const std::string& assignment : request.symbols) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail(Failure::InvalidInput, "--set is '{}', but must be SYMBOL=VALUE", assignment);
    const std::string symbol = assignment.substr(0, equals);
    const std::optional<size_t> variable = chosen.program->find_variable(symbol);
    if (!variable) fail(Failure::InvalidInput, "the kernel's module has no variable '{}'", symbol);
    arguments.bind(chosen.program->variables()[*variable], std::string_view(assignment).substr(equals + 1));
  }
}

// A driver takes only ASCII. Editors add a byte order mark, and people write comments in their own language.
static std::string in_ascii(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string ascii;
  ascii.reserve(text.size());
  for (const unsigned char c : text) {
    if (c < 0x80) {
      ascii += static_cast<char>(c);
    } else {
      ascii += fmt::format("\\{:o}", c);
    }
  }
  return ascii;
}

LoadedKernel::LoadedKernel(const Driver& driver, const std::vector<lower::Source>& sources, const std::string& kernel) {
  char log[4096] = {};
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
  try {
    CUlinkState link = nullptr;
    driver("cuLinkCreate_v2", 2U, &options[0], &values[0], &link);
    for (const lower::Source& source : sources) {
      const std::string text = in_ascii(source.text);
      driver("cuLinkAddData_v2", link, CU_JIT_INPUT_PTX, text.c_str(), text.size() + 1, source.name.c_str(), 0U,
             static_cast<CUjit_option*>(nullptr), static_cast<void**>(nullptr));
    }
    void* image = nullptr;
    size_t size = 0;
    driver("cuLinkComplete", link, &image, &size);
    driver("cuModuleLoadData", &module, image);
    driver("cuLinkDestroy", link);
  } catch (const Error& error) {
    fail(error.failure(), "{}{}{}", error.what(), log[0] != '\0' ? "\n" : "", log);
  }
  driver("cuModuleGetFunction", &function, module, kernel.c_str());
}

JobResult run_job(const Driver& driver, const Job& job, unsigned repeats) {
  Progress progress("Launching");
  Runner runner(driver, job);
  JobResult result;
  for (unsigned i = 0; i <= repeats; ++i) {
    progress.update(i, repeats + 1);
    runner.upload();
    result.milliseconds.push_back(runner.launch());
    if (i == 0) result.buffers = runner.download();
  }
  return result;
}

}  // namespace softwarp::cli

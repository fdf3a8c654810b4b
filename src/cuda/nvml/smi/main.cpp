// An nvidia-smi for the questions of build scripts.
#include <fmt/format.h>
#include <getopt.h>
#include <nvml.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

// nvidia-smi's exit statuses.
constexpr int kBadArgument = 2;
constexpr int kNotFound = 6;
constexpr int kNoDriver = 9;

struct Failure {
  int status;
  std::string message;
};

struct Value {
  std::string text;
  std::string unit;
};

using Fields = std::map<std::string, Value>;

std::vector<std::string> split_at_commas(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream >> std::ws, item, ',');) items.push_back(item);
  return items;
}

std::string driver_version() {
  char text[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE] = {};
  nvmlSystemGetDriverVersion(text, sizeof text);
  return text;
}

std::string cuda_version() {
  int version = 0;
  nvmlSystemGetCudaDriverVersion(&version);
  return fmt::format("{}.{}", NVML_CUDA_DRIVER_VERSION_MAJOR(version), NVML_CUDA_DRIVER_VERSION_MINOR(version));
}

Fields fields_of(unsigned index, unsigned count) {
  nvmlDevice_t device{};
  char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE] = {};
  char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = {};
  nvmlPciInfo_t pci{};
  nvmlMemory_t memory{};
  int major = 0;
  int minor = 0;
  nvmlDeviceGetHandleByIndex(index, &device);
  nvmlDeviceGetName(device, name, sizeof name);
  nvmlDeviceGetUUID(device, uuid, sizeof uuid);
  nvmlDeviceGetPciInfo(device, &pci);
  nvmlDeviceGetMemoryInfo(device, &memory);
  nvmlDeviceGetCudaComputeCapability(device, &major, &minor);
  const auto mebibytes = [](uint64_t bytes) { return Value{std::to_string(bytes >> 20), "MiB"}; };
  Fields fields = {{"index", {std::to_string(index)}},
                   {"count", {std::to_string(count)}},
                   {"name", {name}},
                   {"uuid", {uuid}},
                   {"pci.bus_id", {pci.busId}},
                   {"driver_version", {driver_version()}},
                   {"compute_cap", {fmt::format("{}.{}", major, minor)}},
                   {"compute_mode", {"Default"}},
                   {"memory.total", mebibytes(memory.total)},
                   {"memory.used", mebibytes(memory.used)},
                   {"memory.free", mebibytes(memory.free)},
                   {"memory.reserved", mebibytes(0)}};
  const Fields lacking = {{"utilization.gpu", {"", "%"}},
                          {"utilization.memory", {"", "%"}},
                          {"fan.speed", {"", "%"}},
                          {"power.draw", {"", "W"}},
                          {"power.limit", {"", "W"}},
                          {"clocks.current.sm", {"", "MHz"}},
                          {"clocks.current.memory", {"", "MHz"}},
                          {"clocks.max.sm", {"", "MHz"}},
                          {"clocks.max.memory", {"", "MHz"}}};
  fields.insert(lacking.begin(), lacking.end());
  for (const char* field :
       {"temperature.gpu", "temperature.memory", "serial", "pstate", "vbios_version", "persistence_mode",
        "display_active", "display_mode", "mig.mode.current", "ecc.mode.current"}) {
    fields[field] = {};
  }
  return fields;
}

std::string usual_name(const std::string& field) {
  const std::map<std::string, std::string> synonyms = {{"gpu_name", "name"},
                                                       {"gpu_uuid", "uuid"},
                                                       {"gpu_bus_id", "pci.bus_id"},
                                                       {"gpu_serial", "serial"},
                                                       {"clocks.sm", "clocks.current.sm"},
                                                       {"clocks.mem", "clocks.current.memory"},
                                                       {"clocks.max.mem", "clocks.max.memory"}};
  return synonyms.contains(field) ? synonyms.at(field) : field;
}

std::vector<Fields> choose_devices(const std::string& wanted) {
  unsigned count = 0;
  if (nvmlInit() != NVML_SUCCESS || nvmlDeviceGetCount(&count) != NVML_SUCCESS)
    throw Failure{kNoDriver, "Softwarp could not start"};
  std::vector<Fields> all;
  for (unsigned index = 0; index < count; ++index) all.push_back(fields_of(index, count));
  if (wanted.empty()) return all;
  std::vector<Fields> chosen;
  for (const std::string& id : split_at_commas(wanted)) {
    const auto found = std::find_if(all.begin(), all.end(), [&](Fields& device) {
      return device["index"].text == id || device["uuid"].text == id || device["pci.bus_id"].text == id;
    });
    if (found == all.end()) throw Failure{kNotFound, "No devices were found"};
    chosen.push_back(*found);
  }
  return chosen;
}

void print_query(const std::vector<Fields>& devices, const std::string& query, const std::string& format) {
  const std::vector<std::string> options = split_at_commas(format);
  const auto has = [&](const char* option) { return std::ranges::count(options, option) > 0; };
  if (!has("csv")) throw Failure{kBadArgument, "--query-gpu needs --format=csv"};
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows(devices.size());
  for (const std::string& field : split_at_commas(query)) {
    const std::string name = usual_name(field);
    if (!devices[0].contains(name))
      throw Failure{kBadArgument, fmt::format("Field \"{}\" is not a valid field to query.", field)};
    const std::string& unit = devices[0].at(name).unit;
    header.push_back(unit.empty() ? name : fmt::format("{} [{}]", name, unit));
    const std::string suffix = unit.empty() || has("nounits") ? "" : " " + unit;
    for (size_t i = 0; i < devices.size(); ++i) {
      const std::string& text = devices[i].at(name).text;
      rows[i].push_back(text.empty() ? "[N/A]" : text + suffix);
    }
  }
  if (!has("noheader")) rows.insert(rows.begin(), header);
  for (const auto& row : rows) fmt::print("{}\n", fmt::join(row, ", "));
}

void run(int count, char** words) {
  constexpr option kOptions[] = {{"list-gpus", no_argument, nullptr, 'L'},
                                 {"id", required_argument, nullptr, 'i'},
                                 {"query-gpu", required_argument, nullptr, 'g'},
                                 {"format", required_argument, nullptr, 'f'},
                                 {"version", no_argument, nullptr, 'v'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {}};
  constexpr const char* kUsage =
      "Softwarp's nvidia-smi takes -L, -i ID, --version, and --query-gpu=FIELDS with --format=csv[,noheader][,nounits]";
  std::map<int, std::string> given;
  for (int letter = 0; (letter = getopt_long(count, words, "Li:h", kOptions, nullptr)) != -1;)
    given[letter] = optarg ? optarg : "";
  if (given.contains('?') || optind < count) throw Failure{kBadArgument, kUsage};
  if (given.contains('h')) return fmt::print("{}\n", kUsage);
  const std::vector<Fields> devices = choose_devices(given['i']);
  if (given.contains('g')) return print_query(devices, given['g'], given['f']);
  if (given.contains('v')) {
    return fmt::print("NVIDIA-SMI version  : {0}\nDRIVER version      : {0}\nCUDA Version        : {1}\n",
                      driver_version(), cuda_version());
  }
  if (!given.contains('L'))
    fmt::print("NVIDIA-SMI {0}    Driver Version: {0}    CUDA Version: {1}\n", driver_version(), cuda_version());
  for (const Fields& device : devices) {
    fmt::print("GPU {}: {} (UUID: {})\n", device.at("index").text, device.at("name").text, device.at("uuid").text);
  }
}

}  // namespace

int main(int count, char** words) try { run(count, words); } catch (const Failure& failure) {
  fmt::print(stderr, "{}\n", failure.message);
  return failure.status;
}

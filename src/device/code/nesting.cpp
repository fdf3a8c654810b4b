#include "device/code/nesting.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <list>
#include <mutex>
#include <utility>

#include "device/checking.hpp"
#include "device/properties.hpp"
#include "exec/nesting.hpp"

namespace softwarp::device {
namespace {

using ir::NestingRequest;

constexpr uint64_t kTailStream = 3;  // cudaStreamTailLaunch
constexpr uint64_t kArgumentAlignment = 64;

// The runtime's codes.
enum Outcome : uint8_t { kSuccess = 0, kInvalidValue = 1, kInvalidConfiguration = 9, kInvalidFunction = 98 };

// A launch, or else a copy or a fill.
struct Child {
  Kernel* kernel = nullptr;
  exec::Launch launch;
  std::shared_ptr<OwnedMemory> arguments;
  std::function<void()> transfer;
  Outcome outcome = kSuccess;
};

bool fits(const exec::Launch& launch, const lower::KernelInfo& info) {
  const exec::Dim3& grid = launch.grid;
  const exec::Dim3& block = launch.block;
  return std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) > 0 && grid.x <= kMaxGridWidth &&
         std::max(grid.y, grid.z) <= kMaxGridHeight && std::max(block.x, block.y) <= kMaxBlockThreads &&
         block.z <= kMaxBlockDepth && block.volume() <= (info.max_threads != 0 ? info.max_threads : kMaxBlockThreads) &&
         block == required_block(info).value_or(block);
}

}  // namespace

// Collects what one grid asks for.
class Family::Parent final : public exec::NestingServices {
 public:
  Parent(const Family& family, const exec::Launch& root) : family_(family), root_(root) {}

  exec::Services& root() const override { return *root_.services; }
  void print(std::string_view text) override { root_.services->print(text); }
  uint64_t heap_allocate(uint64_t bytes, uint64_t alignment) override {
    return root_.services->heap_allocate(bytes, alignment);
  }
  bool heap_free(uint64_t address) override { return root_.services->heap_free(address); }

  uint64_t serve(NestingRequest request, uint64_t thread, const Arguments& a) override {
    const std::lock_guard lock(mutex_);
    Outcome outcome = kSuccess;
    switch (request) {
      case NestingRequest::Prepare: return prepare(thread, a);
      case NestingRequest::Launch: outcome = launch(a[0], a[1]); break;
      case NestingRequest::Copy: outcome = transfer(a[0], a[1], 0, a[2], a[4]); break;
      case NestingRequest::Fill: outcome = transfer(a[0], 0, int(a[1]), a[2], a[3]); break;
      case NestingRequest::PeekError: return errors_.contains(thread) ? errors_[thread] : kSuccess;
      case NestingRequest::TakeError: return errors_.contains(thread) ? errors_.extract(thread).mapped() : kSuccess;
    }
    if (outcome != kSuccess) errors_[thread] = outcome;
    return outcome;
  }

  // Tail launches come after all the others and their descendants.
  std::list<Child> take_children() {
    children_.splice(children_.end(), tail_);
    return std::move(children_);
  }

 private:
  uint64_t prepare(uint64_t thread, const Arguments& a) {
    const auto member = family_.members_.find(a[0]);
    if (member == family_.members_.end()) {
      errors_[thread] = kInvalidFunction;
      return 0;
    }
    Child child{member->second.kernel, root_};
    const lower::KernelInfo& info = child.kernel->info();
    if (info.needs_cluster || info.required_cluster[0] != 0)
      fail(Failure::Unsupported, "a kernel cannot launch {}, which has clusters", info.name);
    child.arguments =
        std::make_shared<OwnedMemory>(Allocation{info.parameter_bytes + kArgumentAlignment, MemoryKind::Descriptor});
    exec::Launch& launch = child.launch;
    launch.grid = {uint32_t(a[1]), uint32_t(a[1] >> 32), uint32_t(a[2])};
    launch.block = {uint32_t(a[2] >> 32), uint32_t(a[3]), uint32_t(a[3] >> 32)};
    launch.dynamic_shared_bytes = a[4];
    launch.parameters = pointer_to(child.arguments->address());
    launch.grid_workspace = 0;
    launch.cluster = {};
    launch.is_explicit_cluster = 0;
    if (!fits(launch, info) || a[4] > member->second.most_shared_bytes) child.outcome = kInvalidConfiguration;
    const uint64_t buffer = child.arguments->address();
    prepared_.emplace(buffer, std::move(child));
    return buffer;
  }

  Outcome launch(uint64_t buffer, uint64_t stream) {
    auto prepared = prepared_.extract(buffer);
    if (!prepared) return kInvalidValue;
    const Outcome outcome = prepared.mapped().outcome;
    if (outcome == kSuccess) queue_of(stream).push_back(std::move(prepared.mapped()));
    return outcome;
  }

  // The source is 0 for a fill.
  Outcome transfer(uint64_t to, uint64_t from, int byte, uint64_t bytes, uint64_t stream) {
    if (bytes == 0) return kSuccess;
    queue_of(stream).emplace_back().transfer = [=] {
      check_still_mapped(to, bytes, /*is_written=*/true);
      if (from != 0) {
        check_still_mapped(from, bytes, /*is_written=*/false);
        std::memmove(pointer_to(to), pointer_to(from), bytes);
      } else {
        std::memset(pointer_to(to), byte, bytes);
      }
      checking::transferred(to, from, bytes);
    };
    return kSuccess;
  }

  std::list<Child>& queue_of(uint64_t stream) { return stream == kTailStream ? tail_ : children_; }

  const Family& family_;
  const exec::Launch& root_;
  std::mutex mutex_;
  std::map<uint64_t, Child> prepared_;
  std::list<Child> children_;
  std::list<Child> tail_;
  std::map<uint64_t, Outcome> errors_;  // the last of each thread
};

std::shared_ptr<const Family> Family::of(Module& module) {
  const lower::Program& program = module.code().program();
  const std::optional<size_t> table = program.find_variable(ir::kKernelAddresses);
  if (!table) return nullptr;
  const auto family = std::make_shared<Family>();
  for (size_t index = 0; index < program.kernels().size(); ++index) {
    uint64_t address = 0;
    std::memcpy(&address, &program.variables()[*table].initial[index * sizeof address], sizeof address);
    const int raised = module.function(index)->setting(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    family->members_[address] = {&module.code().kernel(index), std::max<uint32_t>(raised, kDefaultSharedBytes)};
  }
  return family;
}

// Depth first, which keeps the order of every stream and event.
void Family::run(Kernel& kernel, const exec::Launch& launch) const {
  std::list<Child> pending = {{&kernel, launch}};
  while (!pending.empty()) {
    Child next = std::move(pending.front());
    pending.pop_front();
    if (next.transfer) {
      next.transfer();
      continue;
    }
    Parent parent(*this, launch);
    next.launch.services = &parent;
    if (next.arguments) next.launch.grid_id = new_grid_id();
    next.kernel->run(next.launch);
    pending.splice(pending.begin(), parent.take_children());
  }
}

uint64_t new_grid_id() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace softwarp::device

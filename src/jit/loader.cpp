#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Object/ObjectFile.h>

#include <algorithm>
#include <atomic>

#include "jit/backend.hpp"
#include "jit/perf_map.hpp"
#include "jit/runtime.hpp"

namespace softwarp::jit {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) fail(Failure::Internal, "cannot load compiled code: {}", llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::forward<T>(*result);
}

// Never destroyed: kernels may be running while the process exits.
struct Loader {
  orc::ExecutionSession session{checked(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer layer{session};
  std::atomic<uint64_t> libraries = 0;

  Loader() {
    session.setErrorReporter([](llvm::Error error) { report(llvm::toString(std::move(error))); });
  }

  static Loader& get() {
    static Loader& loader = *new Loader;
    return loader;
  }
};

uint64_t code_bytes(std::string_view object) {
  const auto file = checked(llvm::object::ObjectFile::createObjectFile({llvm::StringRef(object), ""}));
  uint64_t bytes = 0;
  for (const llvm::object::SectionRef& section : file->sections()) bytes += section.isText() ? section.getSize() : 0;
  return bytes;
}

class CompiledCode final : public exec::Code {
 public:
  CompiledCode(std::string_view object, const std::string& kernel_name)
      : library_(&Loader::get().session.createBareJITDylib(std::to_string(Loader::get().libraries++))) {
    check(Loader::get().layer.add(*library_, llvm::MemoryBuffer::getMemBufferCopy(object)));
    entry_ = address_of(kEntrySymbol).toPtr<Entry>();
    Manifest manifest = Manifest::from_words(address_of(kManifestSymbol).toPtr<const uint64_t*>());
    if (wants_perf_map()) add_to_perf_map(reinterpret_cast<uintptr_t>(entry_), code_bytes(object), kernel_name);
    imports_ = import_table(manifest.callees);
    points = std::move(manifest.points);
    frame_bytes = manifest.frame_bytes;
    flushes = manifest.flushes;
    row_warps_ = manifest.row_warps;
    has_rounds = true;
    has_rows = row_warps_ != 0;
    places_accesses = false;
  }

  void run(exec::Warp& warp, exec::Mask lanes, uint32_t point) const override {
    warp.point = point;
    warp.block->needs_scheduler = true;
    entry_(warp.block->warps, warp.index, warp.index + 1, lanes, imports_.data());
    // Code that never suspends spares itself these stores.
    if (points.size() > 1) return;
    warp.point = exec::kNoPoint;
    warp.live = 0;
  }

  void run_rounds(exec::Block& block) const override {
    const uint32_t first_block = block.index.x;
    const uint32_t following = block.following;
    const uint32_t step = following ? row_warps_ : block.warp_count;
    for (uint32_t first = 0; first < block.warp_count; first += step) {
      block.index.x = first_block;
      block.following = following;
      entry_(block.warps, first, std::min(first + step, block.warp_count), exec::kAllLanes, imports_.data());
    }
  }

 private:
  struct Unload {
    void operator()(orc::JITDylib* library) const {
      llvm::consumeError(Loader::get().session.removeJITDylib(*library));
    }
  };

  orc::ExecutorAddr address_of(const char* symbol) const {
    return checked(Loader::get().session.lookup({library_.get()}, symbol)).getAddress();
  }

  std::unique_ptr<orc::JITDylib, Unload> library_;
  Entry entry_ = nullptr;
  uint32_t row_warps_ = 0;
  std::vector<const void*> imports_;
};

}  // namespace

std::unique_ptr<exec::Code> load_object(std::string_view object, const std::string& kernel_name) {
  return std::make_unique<CompiledCode>(object, kernel_name);
}

}  // namespace softwarp::jit

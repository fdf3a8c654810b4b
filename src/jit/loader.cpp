#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <atomic>

#include "jit/backend.hpp"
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
struct Linker {
  orc::ExecutionSession session{checked(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer layer{session};
  std::atomic<uint64_t> libraries = 0;

  Linker() {
    session.setErrorReporter([](llvm::Error error) { report(llvm::toString(std::move(error))); });
  }

  static Linker& get() {
    static Linker& linker = *new Linker;
    return linker;
  }
};

class CompiledCode final : public exec::Code {
 public:
  explicit CompiledCode(std::string_view object)
      : library_(&Linker::get().session.createBareJITDylib(std::to_string(Linker::get().libraries++))) {
    check(Linker::get().layer.add(*library_, llvm::MemoryBuffer::getMemBufferCopy(object)));
    entry_ = address_of(kEntrySymbol).toPtr<Entry>();
    Manifest manifest = Manifest::from_words(address_of(kManifestSymbol).toPtr<const uint64_t*>());
    imports_ = import_table(manifest.callees);
    points = std::move(manifest.points);
    frame_bytes = manifest.frame_bytes;
    flushes = manifest.flushes;
    has_rounds = true;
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
    entry_(block.warps, 0, block.warp_count, exec::kAllLanes, imports_.data());
  }

 private:
  struct Unload {
    void operator()(orc::JITDylib* library) const {
      llvm::consumeError(Linker::get().session.removeJITDylib(*library));
    }
  };

  orc::ExecutorAddr address_of(const char* symbol) const {
    return checked(Linker::get().session.lookup({library_.get()}, symbol)).getAddress();
  }

  std::unique_ptr<orc::JITDylib, Unload> library_;
  Entry entry_ = nullptr;
  std::vector<const void*> imports_;
};

}  // namespace

std::unique_ptr<exec::Code> load_object(std::string_view object) { return std::make_unique<CompiledCode>(object); }

}  // namespace softwarp::jit

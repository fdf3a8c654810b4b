#include "work.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace softwarp::blas {
namespace {

constinit std::mutex entrance;  // work passes through it to start
bool exited = false;
std::atomic<int> running = 0;

void pause_work() {
  entrance.lock();
  while (running > 0) usleep(100);
}

void resume_work() { entrance.unlock(); }

// A program may exit with work pending, and OpenBLAS then frees its buffers.
[[gnu::destructor]] void stop_work() {
  pause_work();
  exited = true;
  resume_work();
}

// Nobody is left to give a status to, so a failure can only be told.
void perform(void* work) {
  {
    const std::scoped_lock lock(entrance);
    if (exited) return;
    ++running;
  }
  enter("cuBLAS", *static_cast<Work*>(work));
  --running;
}

void discard(void* work) { delete static_cast<Work*>(work); }

void perform_once(CUstream, CUresult status, void* work) {
  if (status == CUDA_SUCCESS) perform(work);
  discard(work);
}

}  // namespace

void enqueue(const Handle& handle, Work work) {
  CUgraph graph = capturing_graph(handle.stream);
  auto owned = std::make_unique<Work>(std::move(work));
  if (graph == nullptr) {
    check(cuStreamAddCallback(handle.stream, perform_once, owned.get(), 0));
    static_cast<void>(owned.release());
    return;
  }
  CUuserObject owner = nullptr;
  check(cuUserObjectCreate(&owner, owned.get(), discard, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  Work* kept = owned.release();
  check(cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE));
  check(cuLaunchHostFunc(handle.stream, perform, kept));
}

CUgraph capturing_graph(CUstream stream) {
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  check(cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr));
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

void pause_work_during_forks() { pthread_atfork(pause_work, resume_work, resume_work); }

}  // namespace softwarp::blas

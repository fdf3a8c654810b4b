#pragma once

#include <cuda.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "device/work/queue.hpp"

namespace softwarp::device {

class Stream;
class Operation;
using OperationPtr = std::shared_ptr<const Operation>;

// What a stream or a graph's node can be told to do. It is checked when it is made, and never changes.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  virtual ~Operation() = default;
  virtual CUgraphNodeType type() const = 0;
  // Puts it into a stream that is not being captured. Never lets go of the device's lock.
  virtual void enqueue(Stream& stream) const = 0;
  // A few words for a drawing of a graph.
  virtual std::string describe() const = 0;
};

// An operation that is one task.
class SimpleOperation : public Operation, public Task {
 public:
  void enqueue(Stream& stream) const override;
};

class EmptyOperation final : public Operation {
 public:
  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_EMPTY; }
  void enqueue(Stream&) const override {}
  std::string describe() const override { return "empty"; }
};

class HostCall final : public SimpleOperation {
 public:
  HostCall(CUhostFn function, void* data);

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_HOST; }
  std::string describe() const override { return "host function"; }
  void run(const ContextServices& services) const override;
  bool is_host_code() const override { return true; }
  CUDA_HOST_NODE_PARAMS parameters() const { return {function_, data_}; }

 private:
  CUhostFn function_;
  void* data_;
};

// Unlike a host function, this is called after a fault too, and cannot be captured.
class StreamCallback final : public Task {
 public:
  StreamCallback(CUstreamCallback function, CUstream stream, void* data);

  void run(const ContextServices& services) const override;
  void skip(const ContextServices& services) const override { run(services); }
  bool is_host_code() const override { return true; }

 private:
  CUstreamCallback function_;
  CUstream stream_;
  void* data_;
};

// Writes words of memory, and waits for them to change.
class WordOperations final : public SimpleOperation {
 public:
  explicit WordOperations(const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters);

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP; }
  std::string describe() const override { return "waits and writes"; }
  void run(const ContextServices& services) const override;
  CUDA_BATCH_MEM_OP_NODE_PARAMS parameters() const;
  bool may_wait() const { return may_wait_; }

 private:
  CUcontext context_;
  std::vector<CUstreamBatchMemOpParams> steps_;
  bool may_wait_ = false;
};

}  // namespace softwarp::device

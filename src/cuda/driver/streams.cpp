// Streams, and their host functions, waits and writes.
#include "api.hpp"
#include "attributes.hpp"

using namespace softwarp::driver;

namespace {

CUresult submit_word_operation(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address, uint64_t value,
                               unsigned flags) {
  CUstreamBatchMemOpParams step{};
  step.waitValue = {type, address, {.value64 = value}, flags};  // a write has the same fields
  return cuStreamBatchMemOp_v2(stream, 1, &step, 0);
}

// For the questions that a GPU will not answer about a stream in a capture.
std::shared_ptr<Stream> uncaptured(CUstream handle) {
  auto stream = Stream::resolve(handle);
  if (stream->capture()) stream->refuse_if_captured();
  return stream;
}

}  // namespace

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return answer(stream, [&] {
    const auto context = Context::current();
    require(flags <= CU_STREAM_NON_BLOCKING);
    return Stream::create(context->handle(), context, flags ? Stream::Kind::NonBlocking : Stream::Kind::Blocking,
                          priority)
        ->handle();
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }
CUresult cuStreamDestroy_v2(CUstream handle) {
  return call([&] {
    const auto stream = Stream::get(handle);
    stream->context()->check_health();
    stream->withdraw();
  });
}
CUresult cuStreamQuery(CUstream stream) {
  return call([&] { return readiness(Stream::resolve(stream)->query()); });
}
CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] { Stream::resolve(stream)->synchronize(); });
}
CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return answer(priority, [&] { return Stream::resolve(stream)->priority(); });
}
CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return answer(id, [&] { return uncaptured(stream)->id(); });
}
CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return answer(device, [&] { return uncaptured(stream)->context()->device(); });
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return answer(context, [&] { return Stream::resolve(stream)->context()->handle(); });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  store_if_wanted(green, nullptr);
  return cuStreamGetCtx(stream, context);
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* green) {
  return answer(green, [&] {
    Stream::resolve(stream);
    return nullptr;
  });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return answer(flags, [&] {
    return uncaptured(stream)->kind() == Stream::Kind::NonBlocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
  });
}

CUresult cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue* value) {
  return answer(value, [&] {
    check_attribute(kOfStream, id);
    return Stream::resolve(stream)->hints()[id];
  });
}

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID id, const CUstreamAttrValue* value) {
  return call([&] {
    const auto stream = Stream::resolve(handle);
    check_attribute(kOfStream, id, &given(value));
    stream->hints()[id] = *value;
    stream->set_priority(stream->priority());
  });
}

CUresult cuStreamCopyAttributes(CUstream to, CUstream from) {
  return call([&] { Stream::resolve(to)->hints() = Stream::resolve(from)->hints(); });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call([&] { Stream::resolve(stream)->submit(std::make_shared<HostCall>(function, data)); });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback function, void* data, unsigned flags) {
  return call([&] {
    require(flags == 0);
    const auto stream = Stream::resolve(handle);
    stream->prepare();
    stream->push(std::make_shared<StreamCallback>(function, handle, data));
  });
}

CUresult cuStreamBatchMemOp_v2(CUstream handle, unsigned count, CUstreamBatchMemOpParams* steps, unsigned flags) {
  return call([&] {
    const auto stream = Stream::resolve(handle);
    stream->submit(std::make_shared<WordOperations>(
        CUDA_BATCH_MEM_OP_NODE_PARAMS{stream->context()->handle(), count, steps, flags}));
  });
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* steps, unsigned flags) {
  return cuStreamBatchMemOp_v2(stream, count, steps, flags);
}

#define WORD_OPERATION(name, Word, type)                                                 \
  CUresult name##_v2(CUstream stream, CUdeviceptr address, Word value, unsigned flags) { \
    return submit_word_operation(stream, type, address, value, flags);                   \
  }                                                                                      \
  CUresult name(CUstream stream, CUdeviceptr address, Word value, unsigned flags) {      \
    return name##_v2(stream, address, value, flags);                                     \
  }
WORD_OPERATION(cuStreamWaitValue32, cuuint32_t, CU_STREAM_MEM_OP_WAIT_VALUE_32)
WORD_OPERATION(cuStreamWaitValue64, cuuint64_t, CU_STREAM_MEM_OP_WAIT_VALUE_64)
WORD_OPERATION(cuStreamWriteValue32, cuuint32_t, CU_STREAM_MEM_OP_WRITE_VALUE_32)
WORD_OPERATION(cuStreamWriteValue64, cuuint64_t, CU_STREAM_MEM_OP_WRITE_VALUE_64)
#undef WORD_OPERATION

CUresult cuStreamDestroy(CUstream stream) { return cuStreamDestroy_v2(stream); }

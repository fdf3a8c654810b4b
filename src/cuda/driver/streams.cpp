// Streams, events and capture.
#include <utility>

#include "api.hpp"
#include "device/process.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

CUresult submit_word_operation(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address, uint64_t value,
                               unsigned flags) {
  CUstreamBatchMemOpParams step{};
  step.waitValue = {type, address, {.value64 = value}, flags};  // a write has the same fields
  return cuStreamBatchMemOp_v2(stream, 1, &step, 0);
}

CUstreamAttrID check_stream_attribute(CUstreamAttrID id) {
  require(id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW || id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY ||
          id == CU_LAUNCH_ATTRIBUTE_PRIORITY || id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP ||
          id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN);
  return id;
}

Capture& capture_of(const Stream& stream) {
  require(stream.capture() != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  return *stream.capture();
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
  return answer(id, [&] { return Stream::resolve(stream)->id(); });
}
CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return answer(device, [&] { return Stream::resolve(stream)->context()->device(); });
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
    return Stream::resolve(stream)->kind() == Stream::Kind::NonBlocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
  });
}

CUresult cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue* value) {
  return answer(value, [&] { return Stream::resolve(stream)->hints()[check_stream_attribute(id)]; });
}

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID id, const CUstreamAttrValue* value) {
  return call([&] {
    const auto stream = Stream::resolve(handle);
    stream->hints()[check_stream_attribute(id)] = given(value);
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

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return answer(event, [&] {
    const auto context = Context::current();
    return Event::create(context->handle(), context, flags)->handle();
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return call([&] {
    const auto event = Event::get(handle);
    event->context().check_health();
    event->withdraw();
  });
}
CUresult cuEventQuery(CUevent event) {
  return call([&] { return readiness(Event::get(event)->query()); });
}
CUresult cuEventSynchronize(CUevent event) {
  return call([&] { Event::get(event)->synchronize(); });
}
CUresult cuEventRecord(CUevent event, CUstream stream) { return cuEventRecordWithFlags(event, stream, 0); }

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  return call([&] {
    require(flags <= CU_EVENT_RECORD_EXTERNAL);
    Event::get(event)->record(*Stream::resolve(stream), flags);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call([&] {
    require(flags <= CU_EVENT_WAIT_EXTERNAL);
    Event::get(event)->hold_back(*Stream::resolve(stream), flags);
  });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return call([&] { return readiness(Event::get(end)->milliseconds_since(*Event::get(start), given(milliseconds))); });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return call([&] { Capture::begin(*Stream::resolve(stream), mode, nullptr, {}); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* nodes,
                                     const CUgraphEdgeData* data, size_t count, CUstreamCaptureMode mode) {
  return call([&] {
    Capture::begin(*Stream::resolve(stream), mode, Graph::get(graph), make_dependencies(nodes, data, count));
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&] {
    const auto stream = Stream::resolve(handle);
    store_if_wanted(graph, nullptr);
    store_if_wanted(graph, capture_of(*stream).end(*stream));
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&] {
    require(given(mode) >= CU_STREAM_CAPTURE_MODE_GLOBAL && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, this_thread().capture_mode);
  });
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** nodes, const CUgraphEdgeData** data, size_t* count) {
  return answer(status, [&] {
    const auto stream = Stream::resolve(handle);
    require(stream->kind() != Stream::Kind::Legacy || !Capture::involves_legacy_stream(*stream->context()),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    Capture* capture = stream->capture().get();
    if (!capture) return CU_STREAM_CAPTURE_STATUS_NONE;
    store_if_wanted(id, capture->id());
    if (!capture->is_valid()) return CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    store_if_wanted(graph, capture->graph().handle());
    store_if_wanted(count, capture->frontier(*stream).size());
    if (nodes) {
      const auto [shown_nodes, shown_data] = capture->show_frontier(*stream);
      *nodes = shown_nodes;
      store_if_wanted(data, shown_data);
    }
    return CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode* nodes, const CUgraphEdgeData* data,
                                              size_t count, unsigned flags) {
  return call([&] {
    require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    const auto stream = Stream::resolve(handle);
    capture_of(*stream).update_frontier(*stream, make_dependencies(nodes, data, count), flags);
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamGetCaptureInfo(stream, status, nullptr);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  return cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** nodes, size_t* count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) {
  return cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}

CUresult cuStreamBeginCapture(CUstream stream) {
  return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}
CUresult cuStreamDestroy(CUstream stream) { return cuStreamDestroy_v2(stream); }
CUresult cuEventDestroy(CUevent event) { return cuEventDestroy_v2(event); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

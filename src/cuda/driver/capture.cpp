// Capture of streams into graphs.
#include "device/graph/capture.hpp"

#include <utility>

#include "api.hpp"
#include "device/process.hpp"

using namespace softwarp::driver;

namespace {

Capture& capture_of(const Stream& stream) {
  require(stream.capture() != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  return *stream.capture();
}

}  // namespace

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
    require(nodes || !data);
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
      for (const Dependency& edge : capture->frontier(*stream))
        require(data || edge.is_plain(), CUDA_ERROR_LOSSY_QUERY);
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

// Events.
#include "api.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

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

CUresult cuEventDestroy(CUevent event) { return cuEventDestroy_v2(event); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

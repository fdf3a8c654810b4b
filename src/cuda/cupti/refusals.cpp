// NVIDIA's CUPTI crashes without NVIDIA's driver. Loaded ahead of it, this refuses the calls through which a profiler
// starts, so that PyTorch's records the host's side alone. The other names still come from NVIDIA's library.

namespace {
constexpr int kNotSupported = 27;
}

extern "C" [[gnu::visibility("default")]] int cuptiGetResultString(int, const char** text) {
  *text = "CUPTI_ERROR_NOT_SUPPORTED";
  return 0;
}

#define REFUSE(name) \
  extern "C" [[gnu::visibility("default")]] int name() { return kNotSupported; }

REFUSE(cuptiActivityConfigureUnifiedMemoryCounter)
REFUSE(cuptiActivityDisable)
REFUSE(cuptiActivityDisableContext)
REFUSE(cuptiActivityEnable)
REFUSE(cuptiActivityEnableContext)
REFUSE(cuptiActivityEnableCudaEventDeviceTimestamps)
REFUSE(cuptiActivityEnableDriverApi)
REFUSE(cuptiActivityEnableHWTrace)
REFUSE(cuptiActivityEnableRuntimeApi)
REFUSE(cuptiActivityFlushAll)
REFUSE(cuptiActivityFlushPeriod)
REFUSE(cuptiActivityGetAttribute)
REFUSE(cuptiActivityGetNumDroppedRecords)
REFUSE(cuptiActivityPopExternalCorrelationId)
REFUSE(cuptiActivityPushExternalCorrelationId)
REFUSE(cuptiActivityRegisterCallbacks)
REFUSE(cuptiActivityRegisterTimestampCallback)
REFUSE(cuptiActivitySetAttribute)
REFUSE(cuptiEnableAllDomains)
REFUSE(cuptiEnableCallback)
REFUSE(cuptiEnableDomain)
REFUSE(cuptiFinalize)
REFUSE(cuptiGetCallbackName)
REFUSE(cuptiGetTimestamp)
REFUSE(cuptiGetVersion)
REFUSE(cuptiProfilerInitialize)
REFUSE(cuptiSetThreadIdType)
REFUSE(cuptiSubscribe)
REFUSE(cuptiSubscribe_v2)
REFUSE(cuptiUnsubscribe)

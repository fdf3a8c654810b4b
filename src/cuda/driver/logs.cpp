// The driver's error log. There is none, since messages go to standard error.
#include "api.hpp"

// Refused without the usual message, since PyTorch asks in every process and does as well without.
CUresult cuLogsRegisterCallback(CUlogsCallback, void*, CUlogsCallbackHandle*) { return CUDA_ERROR_NOT_SUPPORTED; }

// Streams, events and capture.
#include "api.hpp"

using namespace softwarp::runtime;

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

FORWARD(cudaStreamCreateWithFlags, 2, cuStreamCreate)
FORWARD(cudaStreamCreateWithPriority, 3, cuStreamCreateWithPriority)
FORWARD(cudaStreamDestroy, 1, cuStreamDestroy)
FORWARD_WITH_PTSZ(cudaStreamGetPriority, 2, cuStreamGetPriority)
FORWARD_WITH_PTSZ(cudaStreamGetFlags, 2, cuStreamGetFlags)
FORWARD_WITH_PTSZ(cudaStreamGetId, 2, cuStreamGetId)
FORWARD_WITH_PTSZ(cudaStreamGetDevice, 2, cuStreamGetDevice)
FORWARD_WITH_PTSZ(cudaStreamCopyAttributes, 2, cuStreamCopyAttributes)
FORWARD_WITH_PTSZ(cudaStreamGetAttribute, 3, cuStreamGetAttribute)
FORWARD_WITH_PTSZ(cudaStreamSetAttribute, 3, cuStreamSetAttribute)
FORWARD_WITH_PTSZ(cudaStreamWaitEvent, 3, cuStreamWaitEvent)
FORWARD_WITH_PTSZ(cudaStreamAddCallback, 4, cuStreamAddCallback)
FORWARD_WITH_PTSZ(cudaStreamSynchronize, 1, cuStreamSynchronize)
FORWARD_WITH_PTSZ(cudaStreamQuery, 1, cuStreamQuery)
FORWARD_WITH_PTSZ(cudaStreamAttachMemAsync, 4, cuStreamAttachMemAsync)
FORWARD_WITH_PTSZ(cudaLaunchHostFunc, 3, cuLaunchHostFunc)

FORWARD_WITH_PTSZ(cudaStreamBeginCapture, 2, cuStreamBeginCapture)
FORWARD_WITH_PTSZ(cudaStreamBeginCaptureToGraph, 6, cuStreamBeginCaptureToGraph)
FORWARD_WITH_PTSZ(cudaStreamEndCapture, 2, cuStreamEndCapture)
FORWARD_WITH_PTSZ(cudaStreamIsCapturing, 2, cuStreamIsCapturing)
FORWARD_WITHOUT_CONTEXT(cudaThreadExchangeStreamCaptureMode, 1, cuThreadExchangeStreamCaptureMode)

FORWARD(cudaEventCreateWithFlags, 2, cuEventCreate)
FORWARD(cudaEventDestroy, 1, cuEventDestroy)
FORWARD_WITH_PTSZ(cudaEventRecord, 2, cuEventRecord)
FORWARD_WITH_PTSZ(cudaEventRecordWithFlags, 3, cuEventRecordWithFlags)
FORWARD(cudaEventQuery, 1, cuEventQuery)
FORWARD(cudaEventSynchronize, 1, cuEventSynchronize)
FORWARD(cudaEventElapsedTime, 3, cuEventElapsedTime)
FORWARD(cudaIpcGetEventHandle, 2, cuIpcGetEventHandle)
FORWARD(cudaIpcOpenEventHandle, 2, cuIpcOpenEventHandle)

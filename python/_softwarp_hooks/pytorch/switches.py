"""PyTorch's settings and helpers that are not operators, but cannot stay as they are."""

import ctypes
import functools
import os
from typing import Any

import torch
from softwarp import _driver

_CYCLES_PER_MICROSECOND = 1500


def _keep_cudnn_off() -> None:
    """It needs NVIDIA's driver, and programs often turn it on."""

    def ignore(enabled: bool) -> None:
        pass

    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = ignore
    vars(type(torch.backends.cudnn))["enabled"].setter = ignore


def _keep_cudnn_layouts() -> None:
    """Convolutions give channels-last results where cuDNN would, which torch.compile must foresee."""
    layout = torch._C._conv_determine_backend_memory_format

    def with_cudnn(data: torch.Tensor, weight: torch.Tensor, backend: Any) -> torch.memory_format:
        return layout(data, weight, torch._C._ConvBackend.Cudnn if data.is_cuda else backend)

    torch._C._conv_determine_backend_memory_format = with_cudnn


def _sleep(cycles: int) -> None:
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    _driver.current_context()
    microseconds = ctypes.c_void_p(cycles // _CYCLES_PER_MICROSECOND)
    _driver.call("cuLaunchHostFunc", stream, ctypes.CDLL(None).usleep, microseconds)


def _allocate_tensors_apart() -> None:
    """The checker knows an allocation's bounds and age, but nothing of the pieces that PyTorch cuts from one."""
    use_cache = torch._C._cuda_cudaCachingAllocator_enable
    begin, end = torch.cuda.CUDAGraph.capture_begin, torch.cuda.CUDAGraph.capture_end

    # A graph's tensors must come from its pool. Earlier ones may be freed meanwhile, which only this mode allows.
    @functools.wraps(begin)
    def capture_begin(graph: Any, pool: Any = None, capture_error_mode: str = "", *rest: Any, **keywords: Any) -> None:
        use_cache(True)
        begin(graph, pool, "relaxed", *rest, **keywords)

    @functools.wraps(end)
    def capture_end(graph: Any) -> None:
        use_cache(False)
        end(graph)

    use_cache(False)
    torch.cuda.CUDAGraph.capture_begin, torch.cuda.CUDAGraph.capture_end = capture_begin, capture_end


def adjust(uses_ptx: bool, is_checking: bool) -> None:
    _keep_cudnn_off()
    if uses_ptx:
        torch.backends.cuda.enable_cudnn_sdp(False)
        os.environ.setdefault("DISABLE_ADDMM_CUDA_LT", "1")
    else:
        _keep_cudnn_layouts()
        torch._C._cuda_sleep = _sleep
        # A thread of its own for the backward pass gets a second team of OpenMP threads, and both teams then sleep.
        torch._C._set_multithreading_enabled(os.environ.get("SOFTWARP_STRICT") in ("1", "on", "true"))
    if is_checking:
        _allocate_tensors_apart()

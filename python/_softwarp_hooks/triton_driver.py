"""Triton asks PyTorch for the device, the stream and the autotuner's timers. These stand in where it cannot."""

import ctypes
import functools
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from softwarp import _driver


class _Event:
    """What Triton's benchmarks use of `torch.cuda.Event`."""

    def __init__(self, enable_timing: bool = True) -> None:
        context = _driver.current_context()
        self._handle = _driver.create("cuEventCreate", 0)
        weakref.finalize(self, _driver.release, context, "cuEventDestroy_v2", self._handle)

    def record(self) -> None:
        _driver.call("cuEventRecord", self._handle, None)

    def elapsed_time(self, end: "_Event") -> float:
        milliseconds = ctypes.c_float()
        _driver.call("cuEventElapsedTime", ctypes.byref(milliseconds), self._handle, end._handle)
        return milliseconds.value


def _synchronize() -> None:
    _driver.call("cuCtxSynchronize")


def _current_device() -> int:
    _driver.current_context()
    return _driver.create("cuCtxGetDevice").value or 0


def _capability(device: int) -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _driver.call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), device)
    return major.value, minor.value


def _initialize(driver: Any) -> None:
    driver.get_current_device = _current_device
    driver.set_current_device = _driver.select_device
    driver.get_device_capability = _capability
    driver.get_current_stream = lambda device: 0


def _without_torch(owner: type, name: str, substitute: Callable[..., Any]) -> None:
    if (original := getattr(owner, name, None)) is None:
        return

    @functools.wraps(original)
    def choose(*args: Any) -> Any:
        torch = sys.modules.get("torch")
        return (original if torch is not None and torch.cuda.is_available() else substitute)(*args)

    setattr(owner, name, staticmethod(choose) if isinstance(vars(owner).get(name), staticmethod) else choose)


def _time_once(
    driver: Any, kernel_call: Callable[[], object], quantiles: Sequence[float] | None = None, **_: Any
) -> Any:
    """For the autotuner. Times here say nothing of a GPU, so each choice is run no more than it must be."""
    synchronize = driver.get_device_interface().synchronize
    kernel_call()  # which compiles
    synchronize()
    start = time.perf_counter()
    kernel_call()
    synchronize()
    milliseconds = (time.perf_counter() - start) * 1000
    return [milliseconds] * len(quantiles) if quantiles else milliseconds


def adjust(module: ModuleType) -> None:
    _without_torch(module.GPUDriver, "__init__", _initialize)
    driver = module.CudaDriver
    _without_torch(driver, "is_active", lambda: True)
    _without_torch(driver, "get_device_interface", lambda _: SimpleNamespace(Event=_Event, synchronize=_synchronize))
    driver.get_benchmarker = lambda self: functools.partial(_time_once, self)
    # Benchmarks clear 256 MB before each launch, to empty a GPU's cache. Here that would only take time.
    if hasattr(driver, "clear_cache"):
        driver.get_empty_cache_for_benchmark = lambda _: None
        driver.clear_cache = lambda _, cache: None

"""The few calls of the driver API that the package makes."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

from ._activation import DRIVER, activate


class CudaError(RuntimeError):
    """A call to the driver failed. `name` is the error's name, such as "CUDA_ERROR_ILLEGAL_ADDRESS"."""

    def __init__(self, name: str, detail: str) -> None:
        super().__init__(name, detail)
        self.name = name

    def __str__(self) -> str:
        return ": ".join(self.args)


@functools.cache
def library() -> ctypes.CDLL:
    activate()
    return ctypes.CDLL(DRIVER)


def call(function: str, *arguments: object) -> None:
    if (status := getattr(library(), function)(*arguments)) != 0:
        name, description = ctypes.c_char_p(), ctypes.c_char_p()
        library().cuGetErrorName(status, ctypes.byref(name))
        library().cuGetErrorString(status, ctypes.byref(description))
        raise CudaError((name.value or b"").decode(), f"{(description.value or b'').decode()}, in {function}")


def create(function: str, *arguments: object) -> ctypes.c_void_p:
    """Calls a function that gives a handle or an address through its first parameter."""
    result = ctypes.c_void_p()
    call(function, ctypes.byref(result), *arguments)
    return result


def current_context() -> ctypes.c_void_p:
    """This thread's context. If it has none, that becomes the first device's primary one, as in the runtime API."""
    call("cuInit", 0)
    context = create("cuCtxGetCurrent")
    return context if context else select_device(0)


def select_device(device: int) -> ctypes.c_void_p:
    context = create("cuDevicePrimaryCtxRetain", device)
    call("cuCtxSetCurrent", context)
    return context


@contextlib.contextmanager
def inside(context: ctypes.c_void_p) -> Iterator[None]:
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        create("cuCtxPopCurrent_v2")


def release(context: ctypes.c_void_p, function: str, handle: ctypes.c_void_p) -> None:
    """For finalizers, which may run on any thread, and after the context has faulted or gone."""
    with contextlib.suppress(CudaError), inside(context):
        call(function, handle)


def finish_work() -> None:
    """Waits for this thread's context and each primary one, without starting any. Faults are left for their owners."""
    count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    driver = library()
    driver.cuCtxSynchronize()
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        call("cuDevicePrimaryCtxGetState", device, ctypes.byref(flags), ctypes.byref(active))
        if active:
            with contextlib.suppress(CudaError), inside(create("cuDevicePrimaryCtxRetain", device)):
                driver.cuCtxSynchronize()
                driver.cuDevicePrimaryCtxRelease_v2(device)

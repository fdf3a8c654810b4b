"""What Softwarp is compared with: PoCL, OpenMP loops and OpenBLAS."""

import ctypes as C
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from harness import KERNELS, Options, Trial, Unavailable, timed
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

Value = np.ndarray | np.generic

# Where scripts/setup.sh puts conda-forge's PoCL, which is newer and faster than Debian's.
CONDA_POCL = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "softwarp-build/pocl"
CL_PLATFORM_VERSION, CL_DEVICE_TYPE_CPU, CL_MEM_READ_WRITE = 0x901, 2, 1


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, as device memory does."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def c_value(value: Value) -> object:
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(C.c_void_p)
    return C.c_float(value.item()) if value.dtype.kind == "f" else value.item()


def loops(options: Options) -> C.CDLL:
    target = os.environ.get("SOFTWARP_CPU", "native")
    flags = ["-O3", f"-march={target}", "-fno-math-errno", "-fopenmp", "-shared", "-fPIC"]
    compiler = os.environ.get("CC", "cc")
    return C.CDLL(
        str(options.built("loops.c", f"loops-{target}.so", lambda c, so: [compiler, *flags, c, "-lm", "-o", so]))
    )


def openblas(options: Options) -> str:
    """Readies and names numpy's OpenBLAS. A distribution's may not know the processor, and fall back to SSE."""
    found = ThreadpoolController().select(internal_api="openblas")
    if not found.info():
        raise Unavailable("this numpy has no OpenBLAS")
    found.limit(limits=options.threads)
    return "OpenBLAS {version}, with its {architecture} kernels".format_map(found.info()[0])


def openblas_sgemm(n: int, options: Options) -> Trial:
    a, b, c = map(aligned, np.random.default_rng(0).random((3, n, n), np.float32))
    openblas(options)
    return Trial(lambda: timed(lambda: np.matmul(a, b, out=c)), lambda: c, lambda: a.astype(np.float64) @ b)


class Pocl:
    """PoCL's CPU device, with everyday.cl built for it."""

    def __init__(self) -> None:
        try:
            self.library = C.CDLL(str(CONDA_POCL / "lib/libOpenCL.so.1") if CONDA_POCL.exists() else "libOpenCL.so.1")
        except OSError as error:
            raise Unavailable("OpenCL is not installed") from error
        platforms, count, device = (C.c_void_p * 16)(), C.c_uint(), C.c_void_p()
        self.library.clGetPlatformIDs(len(platforms), platforms, C.byref(count))
        for platform in map(C.c_void_p, platforms[: count.value]):
            version = C.create_string_buffer(1024)
            self.call("clGetPlatformInfo", platform, CL_PLATFORM_VERSION, C.c_size_t(len(version)), version, None)
            if b"PoCL" in version.value:
                break
        else:
            raise Unavailable("PoCL is not installed")
        self.version = version.value.decode()
        self.call("clGetDeviceIDs", platform, C.c_uint64(CL_DEVICE_TYPE_CPU), 1, C.byref(device), None)
        self.context = self.create("clCreateContext", None, 1, C.byref(device), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, device, C.c_uint64(0))
        source = C.c_char_p((KERNELS / "everyday.cl").read_bytes())
        self.program = self.create("clCreateProgramWithSource", self.context, 1, C.byref(source), None)
        self.call("clBuildProgram", self.program, 1, C.byref(device), b"", None, None)

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} returned {code}")

    def create(self, name: str, *arguments: object) -> C.c_void_p:
        function, code = getattr(self.library, name), C.c_int()
        function.restype = C.c_void_p
        handle = C.c_void_p(function(*arguments, C.byref(code)))
        if code.value:
            raise RuntimeError(f"{name} returned {code.value}")
        return handle

    def upload(self, array: np.ndarray) -> C.c_void_p:
        flags = C.c_uint64(CL_MEM_READ_WRITE)
        buffer = self.create("clCreateBuffer", self.context, flags, C.c_size_t(array.nbytes), None)
        self.copy("Write", buffer, array)
        return buffer

    def copy(self, direction: str, buffer: C.c_void_p, array: np.ndarray) -> np.ndarray:
        span = C.c_size_t(0), C.c_size_t(array.nbytes)
        self.call(f"clEnqueue{direction}Buffer", self.queue, buffer, 1, *span, c_value(array), 0, None, None)
        return array

    def kernel(self, name: str) -> C.c_void_p:
        return self.create("clCreateKernel", self.program, name.encode())

    def launcher(
        self, name: str, grid: Sequence[int], block: Sequence[int], arguments: Sequence[C.c_void_p | np.generic]
    ) -> Callable[[], None]:
        """A function that runs the kernel and waits."""
        kernel, sizes = self.kernel(name), C.c_size_t * len(grid)
        for index, argument in enumerate(arguments):
            value = argument.tobytes() if isinstance(argument, np.generic) else bytes(argument)
            self.call("clSetKernelArg", kernel, index, C.c_size_t(len(value)), value)
        shape = len(grid), None, sizes(*np.multiply(grid, block)), sizes(*block)

        def launch() -> None:
            self.call("clEnqueueNDRangeKernel", self.queue, kernel, *shape, 0, None, None)
            self.call("clFinish", self.queue)

        return launch


@cache
def pocl() -> Pocl:
    return Pocl()


def versions(options: Options) -> dict[str, str]:
    found = {}
    with suppress(Unavailable):
        found["openblas"] = openblas(options)
    with suppress(Unavailable):
        found["pocl"] = pocl().version
    return found

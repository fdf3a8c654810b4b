from __future__ import annotations

import codecs
import ctypes
import itertools
import operator
import os
import re
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _driver
from ._array import DeviceArray

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_JIT_ERROR_LOG_BUFFER = 5
_JIT_ERROR_LOG_BUFFER_SIZE = 6
_MAX_DYNAMIC_SHARED_SIZE = 8
_LOG_SIZE = 1 << 16


def _count(name: str, value: int) -> int:
    # ctypes would cut it to 32 bits without a word.
    if not 0 <= (count := operator.index(value)) < 2**31:
        raise ValueError(f"{name} cannot be {value}")
    return count


def _dimensions(name: str, shape: int | Sequence[int]) -> list[int]:
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name} has {len(sizes)} dimensions, but must have one to three")
    return [_count(name, size) for size in sizes] + [1] * (3 - len(sizes))


def _parameter_sizes(function: ctypes.c_void_p) -> list[int]:
    sizes: list[int] = []
    offset, size = ctypes.c_size_t(), ctypes.c_size_t()
    describe = _driver.library().cuFuncGetParamInfo
    while describe(function, ctypes.c_size_t(len(sizes)), ctypes.byref(offset), ctypes.byref(size)) == 0:
        sizes.append(size.value)
    return sizes


def _in_ascii(text: bytes) -> bytes:
    """A driver takes only ASCII, but files have byte order marks, and comments in any language."""
    return re.sub(rb"[\x80-\xff]", lambda odd: b"\\%o" % odd[0][0], text.removeprefix(codecs.BOM_UTF8))


class Module:
    """PTX that is loaded on the device, from text or a `Path`. Its variables keep their values between launches."""

    def __init__(self, ptx: str | os.PathLike[str]) -> None:
        text = ptx.encode() if isinstance(ptx, str) else Path(ptx).read_bytes()
        if isinstance(ptx, str) and ".version" not in ptx:
            raise ValueError("the text has no .version directive, so it is not PTX; give a file's name as a Path")
        log = ctypes.create_string_buffer(_LOG_SIZE)
        options = (ctypes.c_int * 2)(_JIT_ERROR_LOG_BUFFER, _JIT_ERROR_LOG_BUFFER_SIZE)
        values = (ctypes.c_size_t * 2)(ctypes.addressof(log), _LOG_SIZE)
        self._context = _driver.current_context()
        try:
            self._handle = _driver.create("cuModuleLoadDataEx", _in_ascii(text), 2, options, values)
        except _driver.CudaError as error:
            raise _driver.CudaError(error.name, log.value.decode(errors="replace").strip() or error.args[1]) from None
        weakref.finalize(self, _driver.release, self._context, "cuModuleUnload", self._handle).atexit = False

    def launch(
        self,
        kernel: str,
        *arguments: NDArray[Any] | DeviceArray | np.generic,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        shared: int = 0,
    ) -> None:
        """Runs a kernel with `shared` bytes of dynamic shared memory, and waits for it.

        A NumPy array is copied to the device and, unless it is read-only or the kernel faults, back. A NumPy scalar or
        record is passed by value.
        """
        import numpy as np

        shape = [*_dimensions("grid", grid), *_dimensions("block", block), _count("shared", shared)]
        hosts = {id(argument): argument for argument in arguments if isinstance(argument, np.ndarray)}
        for one, other in itertools.combinations(hosts.values(), 2):
            if (one.flags.writeable or other.flags.writeable) and np.shares_memory(one, other):
                raise ValueError("two arrays overlap, so copying one back would undo the kernel's writes to the other")

        with _driver.inside(self._context):
            function = self._function(kernel)
            sizes = _parameter_sizes(function)
            if len(arguments) != len(sizes):
                raise TypeError(f"{kernel} takes {len(sizes)} arguments, not {len(arguments)}")
            copies = {key: DeviceArray(host) for key, host in hosts.items()}
            buffers = []
            for index, (argument, size) in enumerate(zip(arguments, sizes, strict=True)):
                value = copies.get(id(argument), argument)
                if isinstance(value, DeviceArray):
                    value = np.uint64(value.data_ptr())
                if not isinstance(value, np.generic):
                    raise TypeError(
                        f"argument {index} of {kernel} is of type {type(value).__name__}, but must be an array or a "
                        "NumPy scalar, such as numpy.int32(7) or numpy.float32(0.5)"
                    )
                if value.nbytes != size:
                    raise TypeError(
                        f"argument {index} of {kernel} has {value.nbytes} bytes, but its parameter has {size}"
                    )
                buffers.append(ctypes.create_string_buffer(value.tobytes()))
            parameters = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
            _driver.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE, shape[-1])
            _driver.call("cuLaunchKernel", function, *shape, None, parameters, None)
            _driver.call("cuCtxSynchronize")
        for key, host in hosts.items():
            if host.flags.writeable:
                host[...] = copies[key].numpy()

    def _function(self, kernel: str) -> ctypes.c_void_p:
        try:
            return _driver.create("cuModuleGetFunction", self._handle, kernel.encode())
        except _driver.CudaError as error:
            raise _driver.CudaError(error.name, f"kernel {kernel!r}: {error.args[1]}") from None

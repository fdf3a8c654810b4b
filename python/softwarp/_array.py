from __future__ import annotations

import ctypes
import weakref
from typing import TYPE_CHECKING, Any

from . import _driver

# NumPy is imported on first use, since the `softwarp` command and every run of pytest import this package.
if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class DeviceArray:
    """A copy of an array in the device's memory, in C order.

    `Module.launch` and Triton's kernels take it as a pointer, and Numba's as an array.
    """

    def __init__(self, values: ArrayLike) -> None:
        import numpy as np

        host = np.asarray(values, order="C")
        if host.dtype.hasobject or not host.dtype.isnative:
            raise TypeError(f"a kernel cannot read elements of type {host.dtype.str}")
        self.shape: tuple[int, ...] = host.shape
        self.dtype: np.dtype[Any] = host.dtype
        self._size = ctypes.c_size_t(host.nbytes)
        self._context = _driver.current_context()
        self._address = ctypes.c_void_p()
        if host.nbytes:
            self._address = _driver.create("cuMemAlloc_v2", self._size)
            weakref.finalize(self, _driver.release, self._context, "cuMemFree_v2", self._address).atexit = False
            _driver.call("cuMemcpyHtoD_v2", self._address, ctypes.c_void_p(host.ctypes.data), self._size)

    def numpy(self) -> NDArray[Any]:
        """Waits for the device, and returns a copy of the contents."""
        import numpy as np

        host = np.empty(self.shape, self.dtype)
        with _driver.inside(self._context):
            _driver.call("cuCtxSynchronize")
            _driver.call("cuMemcpyDtoH_v2", ctypes.c_void_p(host.ctypes.data), self._address, self._size)
        return host

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self._address.value or 0

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.data_ptr(), False),
        }

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"

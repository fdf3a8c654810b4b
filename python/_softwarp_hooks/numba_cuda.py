"""numba-cuda links each kernel into a cubin, which keeps its PTX only if the linker is asked for line information."""

import functools
from types import ModuleType
from typing import Any


def adjust(driver: ModuleType) -> None:
    # Numba's built-in CUDA target has no such class: it links through our driver, and needs no help.
    linker = getattr(driver, "_Linker", None)
    if linker is None:
        return
    initialize = linker.__init__

    @functools.wraps(initialize)
    def with_line_information(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        self.lineinfo = True

    linker.__init__ = with_line_information

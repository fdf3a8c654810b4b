"""Has numba-cuda compile kernels with line information, so that findings, faults and profiles name Python's lines.

It fails on some valid kernels when it has that option, and those go without.
"""

import contextlib
import functools
from importlib import import_module
from types import ModuleType
from typing import Any

_VERSION_FLAG = '!"Debug Info Version"'


def adjust(dispatcher: ModuleType) -> None:
    compile_cuda = getattr(dispatcher, "compile_cuda", None)
    if compile_cuda is None:
        return

    @functools.wraps(compile_cuda)
    def with_lines(*args: Any, **options: Any) -> Any:
        # Debug information has the lines already.
        if options.get("lineinfo", True) in (None, False) and not options.get("debug"):
            with contextlib.suppress(Exception):
                return compile_cuda(*args, **options | {"lineinfo": True})
        return compile_cuda(*args, **options)

    vars(dispatcher)["compile_cuda"] = with_lines
    _adjust_linking(import_module("numba.cuda.codegen").CUDACodeLibrary)


def _adjust_linking(library: Any) -> None:
    get_cubin = library.get_cubin

    def rewrite(self: Any, old: str, new: str) -> None:
        self._llvm_strs = [text.replace(old, new) for text in self.llvm_strs]
        self._ltoir_cache.clear()

    @functools.wraps(get_cubin)
    def link(self: Any, *args: Any, **options: Any) -> Any:
        if self._lto and self._linking_files and not self._cubin_cache:
            # Modules link only if they have one rule for merging this flag, and NVRTC's is 1.
            rewrite(self, f"i32 2, {_VERSION_FLAG}", f"i32 1, {_VERSION_FLAG}")
            with contextlib.suppress(Exception):
                return get_cubin(self, *args, **options)
            # LLVM drops the debug information of a module that lacks it.
            rewrite(self, _VERSION_FLAG, '!"Unused"')
        return get_cubin(self, *args, **options)

    library.get_cubin = link

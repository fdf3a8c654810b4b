"""Has numba-cuda compile kernels with line information, so that findings, faults and profiles name Python's lines."""

import functools
from types import ModuleType
from typing import Any


def adjust(dispatcher: ModuleType) -> None:
    compile_cuda = getattr(dispatcher, "compile_cuda", None)
    if compile_cuda is None:
        return

    @functools.wraps(compile_cuda)
    def with_lines(*args: Any, **options: Any) -> Any:
        # Debug information has the lines already.
        if "lineinfo" in options and not options.get("debug"):
            options["lineinfo"] = True
        return compile_cuda(*args, **options)

    vars(dispatcher)["compile_cuda"] = with_lines
    _match_nvrtc(dispatcher.nvvm.CompilationUnit)


def _match_nvrtc(unit: Any) -> None:
    """Numba and NVRTC give one flag different rules for merging, so a kernel with lines could not link with CUDA C++."""
    add_module = unit.add_module

    @functools.wraps(add_module)
    def with_nvrtcs_rule(self: Any, text: bytes) -> Any:
        return add_module(self, text.replace(b'i32 2, !"Debug Info Version"', b'i32 1, !"Debug Info Version"'))

    unit.add_module = with_nvrtcs_rule

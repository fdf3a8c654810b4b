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

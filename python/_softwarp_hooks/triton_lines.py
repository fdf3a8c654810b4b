"""LLVM counts each line of inline PTX as a further line of the source, and Triton writes its loads as several."""

import functools
import re
from types import ModuleType
from typing import Any

_INLINE_PTX = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"^\s*\.loc\s.*\n", re.MULTILINE)


def adjust(module: ModuleType) -> None:
    backend = module.CUDABackend
    make_ptx, cache_key = backend.make_ptx, backend.hash

    @functools.wraps(make_ptx)
    def with_true_lines(*args: Any, **keywords: Any) -> str:
        return _INLINE_PTX.sub(lambda inline: _LOCATION.sub("", inline[0]), make_ptx(*args, **keywords))

    backend.make_ptx = with_true_lines
    backend.hash = lambda self: f"{cache_key(self)}-softwarp"

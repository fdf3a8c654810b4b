"""PyTorch's wheels hold no PTX, so ATen's operators on CUDA tensors are served by its CPU kernels, on the same memory.

docs/pytorch.md has the whole picture. The modules that import torch are imported only once it is there.
"""

import os
import sys
from types import ModuleType

from . import libraries
from .messages import report

_DLOPEN_FLAGS = sys.getdlopenflags()


def prepare() -> None:
    libraries.load_stand_ins()
    # A PyTorch that is newer than our libraries imports functions that they lack, and seldom calls them.
    sys.setdlopenflags(_DLOPEN_FLAGS & ~os.RTLD_NOW | os.RTLD_LAZY)


def adjust(torch: ModuleType) -> None:
    sys.setdlopenflags(_DLOPEN_FLAGS)
    if problem := libraries.why_unusable(torch):
        report(problem)
        return

    from . import build, dispatch, switches

    uses_ptx = os.environ.get("SOFTWARP_ATEN") == "ptx"
    if uses_ptx and not libraries.ptx_architectures(torch):
        raise ImportError(f"softwarp: --aten ptx needs a PyTorch that holds PTX, and {torch.__version__} holds none")
    is_checking = os.environ.get("SOFTWARP_CHECK") == "1"
    switches.adjust(uses_ptx, is_checking)
    try:
        native = build.load(torch)
    except build.BuildError as error:
        report(str(error))
        dispatch.refuse_operators(str(error), uses_ptx)
    else:
        dispatch.serve_operators(native, uses_ptx, is_checking)

"""PyTorch's wheels hold no PTX, so ATen's operators on CUDA tensors are served by its CPU kernels, on the same memory.

docs/pytorch.md has the whole picture. The modules that import torch are imported only once it is there.
"""

import os
from types import ModuleType

from . import libraries
from .messages import report


def prepare() -> None:
    libraries.load_stand_ins()


def adjust(torch: ModuleType) -> None:
    if problem := libraries.why_unusable(torch):
        report(problem)
        return

    from . import build, dispatch, switches

    uses_ptx = os.environ.get("SOFTWARP_ATEN") == "ptx"
    if uses_ptx and not libraries.has_ptx(torch):
        report(f"PyTorch {torch.__version__} holds no PTX, so its operators run on the host despite --aten ptx")
        uses_ptx = False
    is_checking = os.environ.get("SOFTWARP_CHECK") == "1"
    switches.adjust(uses_ptx, is_checking)
    try:
        native = build.load(torch)
    except build.BuildError as error:
        report(str(error))
        dispatch.refuse_operators(str(error), uses_ptx)
    else:
        dispatch.serve_operators(native, uses_ptx, is_checking)

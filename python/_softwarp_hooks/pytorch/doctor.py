"""What `softwarp doctor` says of this Python's PyTorch, as lines of a verdict, a tab and a finding."""

import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec

import _softwarp_hooks

from . import build, libraries, prepare


def findings() -> Iterator[tuple[str, str]]:
    _softwarp_hooks.HOOKS.pop("torch")  # which might start a build
    if find_spec("torch") is None:
        yield "note", f"{sys.executable} has no PyTorch"
        return
    prepare()
    try:
        import torch
    except (ImportError, OSError) as error:
        yield "problem", f"{sys.executable} cannot import torch: {error}"
        return
    if problem := libraries.why_unusable(torch):
        yield "problem", problem
        return

    yield "ok", f"{sys.executable} has PyTorch {torch.__version__}, whose operators on 'cuda' run on the host"
    if build.cached_path(torch).exists():
        yield "ok", "its host operators are built"
    else:
        try:
            yield "ok", f"{shutil.which(build.find_compiler()[0])} will build its host operators at its first import"
        except build.BuildError as error:
            yield "problem", str(error)
    if architectures := libraries.ptx_architectures(torch):
        yield "note", f"it holds PTX, so `--aten ptx --arch sm_{architectures[0]}` runs its own kernels"
    if find_spec("triton") is None:
        yield "note", "there is no Triton, which torch.compile needs"


if __name__ == "__main__":
    for verdict, finding in findings():
        print(verdict, " ".join(finding.split()), sep="\t")

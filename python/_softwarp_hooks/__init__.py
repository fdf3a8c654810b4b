"""Adjusts the clients that have no switch for what Softwarp needs, each as it is imported.

Every Python under `softwarp run` starts by importing this, so it stands apart from `softwarp` and imports little.
pytest would warn of that early import, but for this word: PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A client's module, and the module of ours whose `adjust` is called with it. If ours has a `prepare`, that is called
# before the client's module runs.
HOOKS = {
    "numba.cuda.cudadrv.driver": "numba_cuda",
    "numba.cuda.dispatcher": "numba_lines",
    "torch": "pytorch",
    "triton.backends.nvidia.compiler": "triton_lines",
    "triton.backends.nvidia.driver": "triton_driver",
}


def _hook(name: str) -> ModuleType:
    return __import__(f"{__name__}.{HOOKS[name]}", fromlist=["adjust"])


class _Loader:
    """The module's own loader, with our hook around it."""

    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._loader, attribute)

    def exec_module(self, module: ModuleType) -> None:
        hook = _hook(self._name)
        if hasattr(hook, "prepare"):
            hook.prepare()
        self._loader.exec_module(module)
        hook.adjust(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                # numba-cuda's own finder asks all the others again, this one among them.
                if not isinstance(spec.loader, _Loader):
                    spec.loader = _Loader(name, spec.loader)  # type: ignore[assignment]
                return spec
        return None


def install() -> None:
    """Hooks the clients that are imported already and those that will be. A second call does nothing."""
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    for name in HOOKS.keys() & sys.modules.keys():
        _hook(name).adjust(sys.modules[name])

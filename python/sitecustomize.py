"""Installs Softwarp's hooks into any Python that starts under `softwarp run`, which puts this folder on PYTHONPATH."""

# Every version of Python runs this file, so its syntax stays old.
import os
import sys


def _run_hidden_sitecustomize():  # type: ignore[no-untyped-def]
    """Imports the module of this name that Python would have found without us."""
    here = os.path.dirname(__file__)
    place = [os.path.abspath(entry) for entry in sys.path].index(os.path.abspath(here))
    entry = sys.path.pop(place)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        sys.path.insert(place, entry)


if sys.version_info >= (3, 10):  # noqa: UP036
    import _softwarp_hooks

    _softwarp_hooks.install()
_run_hidden_sitecustomize()  # type: ignore[no-untyped-call]

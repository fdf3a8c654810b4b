"""A CUDA device made of the CPU.

pytest would warn of a plugin's package that is imported before it starts, but for this word: PYTEST_DONT_REWRITE.
"""

from ._activation import activate
from ._array import DeviceArray
from ._driver import CudaError
from ._module import Module

__all__ = ["CudaError", "DeviceArray", "Module", "activate"]

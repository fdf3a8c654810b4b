"""The operators that have no CPU kernel, or one with another contract, written with those that are served.

Their arguments are CUDA tensors, and are named as in ATen's schemas wherever they may come by keyword. Their results
have the types and strides of the CUDA kernels', on which torch.compile relies.
"""

from . import attention, convolution, linear_algebra, normalization, recurrent, sundry  # noqa: F401
from .table import HOST_OPERATORS, KERNELS

__all__ = ["HOST_OPERATORS", "KERNELS"]

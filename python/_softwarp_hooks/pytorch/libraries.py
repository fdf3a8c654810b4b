"""The CUDA libraries under PyTorch: which must be Softwarp's, and whether they are."""

import ctypes
import os
import re
import sys
from pathlib import Path
from types import ModuleType

from softwarp._activation import library_folder

OLDEST_VERSION = "2.8"
CUDA_VERSIONS = (12, 13)
# Where wheels and conda keep NVRTC, from the folder of Python's packages.
_NVRTC_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "../..")


def load_stand_ins() -> None:
    """Before PyTorch loads NVIDIA's CUPTI, which crashes without its driver, and NVRTC, whose cubins lack PTX."""
    ctypes.CDLL(str(library_folder() / "libsoftwarp_cupti.so"), ctypes.RTLD_GLOBAL)
    for version in CUDA_VERSIONS:
        candidates = (Path(path, folder, f"libnvrtc.so.{version}") for path in sys.path for folder in _NVRTC_FOLDERS)
        if original := next(filter(os.path.exists, candidates), None):
            ctypes.CDLL(str(library_folder() / f"libsoftwarp_nvrtc{version}.so"))
            ctypes.CDLL(str(original))


def runtime_name(torch: ModuleType) -> str:
    return f"libcudart.so.{torch.version.cuda.partition('.')[0]}"


def ptx_architectures(torch: ModuleType) -> list[int]:
    return sorted(map(int, re.findall(r"compute_(\d+)", torch._C._cuda_getArchFlags())))


def why_unusable(torch: ModuleType) -> str | None:
    name = f"PyTorch {torch.__version__}"
    if torch.version.cuda is None:
        return f"{name} was built without CUDA, so it has no device 'cuda'. `pip install torch` gives one that has"
    if torch.__version__ < OLDEST_VERSION:
        return f"{name} is too old for its operators to run on 'cuda'. Install version {OLDEST_VERSION} or later"
    ours = library_folder() / runtime_name(torch)
    if not ours.exists():
        return f"{name} is for CUDA {torch.version.cuda}. Install one for CUDA 12 or 13"
    if ctypes.CDLL(ours.name)._handle != ctypes.CDLL(str(ours))._handle:
        return f"{name} has loaded NVIDIA's runtime. Activate Softwarp before importing torch, or use `softwarp run`"
    return None

"""Runs kernels in child processes, since settings are read once and a failed launch spoils its context."""

import multiprocessing
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "conformance"))

from driver import Device, DriverError

LIBRARY = Path(os.environ["SOFTWARP_BUILD"]) / "lib/softwarp/libcuda.so.1"
WORDS = 4096

# `data` is an array of zeroed words, `id` the thread's index in the grid, and `mine` the address of data[id].
MODULE = """{header}
.address_size 64
{functions}
.entry kernel(.param .u64 pointer) {{
  .reg .b32 t, block, id, r<8>; .reg .b64 data, mine, d<8>; .reg .pred p, q;
  ld.param.u64 data, [pointer]; mov.u32 t, %tid.x; mov.u32 block, %ctaid.x; mov.u32 id, %ntid.x;
  mad.lo.u32 id, block, id, t; mad.wide.u32 mine, id, 4, data;
{body}
}}"""


@dataclass
class Run:
    ptx: str
    code: int
    data: np.ndarray | None
    log: str

    def place(self, text: str) -> str:
        """How messages name the line that has this text."""
        return f"module.ptx:{self.ptx[: self.ptx.index(text)].count(chr(10)) + 1}"


def child(ptx, grid, block, launches, environment, pipe):
    os.environ.update(environment)
    device = Device(str(LIBRARY))
    data = device.upload(np.zeros(WORDS, np.uint32))
    try:
        for _ in range(launches):
            device.launch(ptx, "kernel", grid, block, data)
        pipe.send((0, data.read()))
    except DriverError as error:
        pipe.send((error.code, None))


@pytest.fixture
def launch(capfd, tmp_path):
    """Further keywords are settings, without SOFTWARP_. The child must end well, whatever the kernel does."""

    def run(body, grid=1, block=32, functions="", launches=1, header=".version 8.3 .target sm_90", **settings):
        ptx = MODULE.format(header=header, functions=functions, body=body)
        environment = {f"SOFTWARP_{name.upper()}": str(value) for name, value in settings.items()}
        environment = {
            "XDG_CACHE_HOME": str(tmp_path),
            "SOFTWARP_TIMEOUT": "30",
            "SOFTWARP_VERIFY_IR": "1",
        } | environment
        ours, theirs = multiprocessing.Pipe()
        arguments = (ptx, grid, block, launches, environment, theirs)
        process = multiprocessing.get_context("fork").Process(target=child, args=arguments, daemon=True)
        process.start()
        process.join(60)
        log = capfd.readouterr().err
        assert process.exitcode == 0, log
        return Run(ptx, *ours.recv(), log)

    return run


@pytest.fixture(params=["interp", "jit"])
def run(request, launch):
    """`launch`, in each engine."""
    return lambda *arguments, **options: launch(*arguments, engine=request.param, **options)

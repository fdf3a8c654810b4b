"""The kernels of idioms.cu give the findings that are marked there, and no others."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().with_name("idioms.cu")
# Through the driver itself, since `softwarp launch` writes all of its buffers.
LAUNCH = """
import sys
from ctypes import CDLL, addressof, byref, c_size_t, c_void_p
cuda = CDLL("libcuda.so.1")
context, module, kernel, *buffers = (c_void_p() for _ in range(5))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoad(byref(module), sys.argv[1].encode())
cuda.cuModuleGetFunction(byref(kernel), module, sys.argv[2].encode())
for buffer in buffers:
    cuda.cuMemAlloc_v2(byref(buffer), c_size_t(1024))
cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, (c_void_p * 2)(*map(addressof, buffers)), None)
cuda.cuCtxSynchronize()
"""


def read_marks() -> dict[str, set[tuple[str, int]]]:
    marks: dict[str, set[tuple[str, int]]] = {}
    for number, text in enumerate(SOURCE.read_text().splitlines(), 1):
        if start := re.match(r"KERNEL\((\w+)", text):
            own = marks[start[1]] = set()
        elif mark := re.search(r"// finds (\S+)$", text):
            own.add((mark[1], number))
    return marks


MARKS = read_marks()


@pytest.fixture(scope="module", params=["-lineinfo", "-G"])
def ptx(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("idioms") / "idioms.ptx"
    subprocess.run([os.environ["SOFTWARP_NVCC"], request.param, "-ptx", SOURCE, "-o", path], check=True, timeout=120)
    return path


def report_of(ptx: Path, kernel: str, form: str) -> dict:
    script = [sys.executable, "-c", LAUNCH, ptx, kernel]
    done = subprocess.run(["softwarp", "check", form, "-", "--", *script], capture_output=True, timeout=120)
    assert b"no kernel was checked" not in done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("kernel", MARKS)
def test_findings_are_those_marked(ptx: Path, kernel: str) -> None:
    findings = report_of(ptx, kernel, "--json")["findings"]
    assert {(each["kind"], each["events"][0]["line"]) for each in findings} == MARKS[kernel]


def test_sarif_doubles_the_braces_of_source_lines(ptx: Path) -> None:
    (result,) = report_of(ptx, "computes_last_of_vector", "--sarif")["runs"][0]["results"]
    assert "= {{1, 2, 3, last + last}};" in result["message"]["text"]

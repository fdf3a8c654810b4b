"""What was written against the first release, or stored with it, still works. It made the files in version1/."""

import ctypes
import json
import subprocess

import numpy as np
import pytest
from interface import HERE, LAUNCH, interface, report
from softwarp import DeviceArray

STORED = HERE / "version1"


def test_every_flag_variable_function_and_field_is_still_there():
    assert set((STORED / "interface.txt").read_text().splitlines()) - interface() == set()


def test_a_stored_linked_module_loads_and_runs():
    out = DeviceArray(np.zeros(1, np.uint32))
    driver = ctypes.CDLL("libcuda.so.1")
    module, function, address = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(out.data_ptr())
    assert driver.cuModuleLoadData(ctypes.byref(module), (STORED / "linked.bin").read_bytes()) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"ask") == 0
    assert driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, ctypes.byref(ctypes.pointer(address)), None) == 0
    assert out.numpy()[0] == 42


@pytest.mark.parametrize("line", (STORED / "suppressions.txt").read_text().splitlines())
def test_a_stored_suppression_still_matches(line, tmp_path):
    (tmp_path / "known").write_text(line + "\n")
    assert (
        subprocess.run(
            ["softwarp", "check", "--suppressions", tmp_path / "known", "--", *LAUNCH], check=False
        ).returncode
        == 0
    )


def test_a_stored_finding_is_found_again_under_its_identity():
    (stored,) = json.loads((STORED / "findings.json").read_text())["findings"]
    (found,) = report("check")["findings"]
    for field in ["id", "kind", "kernel", "count"]:
        assert found[field] == stored[field]

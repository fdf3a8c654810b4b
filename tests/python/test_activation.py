import sys

import pytest
from conftest import script

COUNT_DEVICES = """
count = ctypes.c_int()
ctypes.CDLL("libcudart.so.12").cudaGetDeviceCount(ctypes.byref(count))
print(count.value, flush=True)
"""


def test_activation_reaches_this_process_and_its_children(run):
    child = script(COUNT_DEVICES)
    code = f"softwarp.activate(devices=3, cache=True, verbose=False){COUNT_DEVICES}softwarp.activate(devices=3)\n"
    assert run(*script(f"{code}os.execv(sys.executable, {child!r})")) == "3\n3\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("softwarp.activate(engine='fast')", "must be auto, jit, quick or interp"),
        ("softwarp.activate(colour=1)", "--colour"),
        (f"softwarp.activate(){COUNT_DEVICES}softwarp.activate(devices=2)", "SOFTWARP_DEVICES cannot change"),
    ],
)
def test_a_bad_or_late_setting_is_refused(run, code, message):
    assert message in run(*script(code), status=1).split("Error: ")[-1]


def test_another_driver_is_noticed(run):
    run("cc", "-shared", "-Wl,-soname,libcuda.so.1", "-xc", "/dev/null", "-o", "other.so")
    assert "another libcuda.so.1" in run(*script("ctypes.CDLL('./other.so'); softwarp.activate()"), status=1)


@pytest.fixture
def client(tmp_path):
    """A stand-in for the module of numba-cuda that is hooked, and code that prints whether the hook has run."""
    folder = tmp_path / "numba/cuda/cudadrv"
    folder.mkdir(parents=True)
    (tmp_path / "numba/__init__.py").touch()
    (folder / "driver.py").write_text("class _Linker:\n  def __init__(self): self.lineinfo = False")
    return "from numba.cuda.cudadrv import driver; print(driver._Linker().lineinfo)\n"


def test_activation_hooks_a_client_that_is_imported_already(run, client):
    assert run(*script(f"{client}softwarp.activate()\n{client}")) == "False\nTrue\n"


def test_softwarp_run_hooks_any_python_and_keeps_its_sitecustomize(run, client, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized'); mine = 1")
    code = f"{client}import sitecustomize, softwarp; print(sitecustomize.mine)"
    output = run("softwarp", "run", "--", sys.executable, "-c", code, PYTHONPATH=str(tmp_path))
    assert output == "customized\nTrue\n1\n"

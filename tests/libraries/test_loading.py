"""A process gets a library of Softwarp's when, and only when, it asks for NVIDIA's."""

import os
import subprocess
import sys

import pytest


def run(*command):
    return subprocess.run(["softwarp", "run", "--", *command], capture_output=True, text=True, check=True).stdout


def compile_c(folder, name, source, *flags):
    subprocess.run(
        ["gcc", "-x", "c", "-", "-x", "none", "-o", folder / name, *flags], input=source, text=True, check=True
    )
    return folder / name


@pytest.fixture
def vendor(tmp_path):
    """Stands for NVIDIA's library, in a wheel's folder."""
    source = "long cublasLtGetVersion(void) { return -1; }"
    return compile_c(tmp_path, "libcublasLt.so.13", source, "-shared", "-Wl,-soname,libcublasLt.so.13")


def test_other_processes_load_none():
    assert "libcublas" not in run("cat", "/proc/self/maps")


def test_ours_wins_over_an_rpath(vendor, tmp_path):
    source = '#include <stdio.h>\nlong cublasLtGetVersion(void); int main() { printf("%ld", cublasLtGetVersion()); }'
    program = compile_c(tmp_path, "program", source, vendor, f"-Wl,--disable-new-dtags,-rpath,{tmp_path}")
    assert subprocess.check_output([program], text=True) == "-1"
    assert run(program) == "130000"


def test_ours_wins_over_an_absolute_path(vendor):
    full_name = vendor.rename(f"{vendor}.1.0.3")
    assert (
        run(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{full_name}').cublasLtGetVersion())")
        == "130000\n"
    )


def test_a_library_may_need_much_static_thread_local_storage(tmp_path):
    source = "__thread char big[1 << 20]; char* place(void) { return big; }"
    library = compile_c(tmp_path, "libbig.so", source, "-shared", "-fPIC", "-ftls-model=initial-exec")
    source = (
        '#include <stdio.h>\nchar* place(void); int main(int n, char** words) { printf("%d %s", *place(), words[1]); }'
    )
    assert run(compile_c(tmp_path, "program", source, library), "word") == "0 word"


def test_doctor_lists_the_missing_calls(tmp_path):
    source = "int cufftXtSetCallback(), cufftPlan1d(); int main() { return cufftXtSetCallback() + cufftPlan1d(); }"
    program = compile_c(tmp_path, "program", source, f"{os.environ['SOFTWARP_BUILD']}/lib/softwarp/libcufft.so.12")
    doctor = subprocess.run(["softwarp", "doctor", program], capture_output=True, text=True)
    assert doctor.returncode == 1
    assert "fail if they are made: cufftXtSetCallback\n" in doctor.stdout

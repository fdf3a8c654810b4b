import shutil
import signal
from pathlib import Path

import pytest
from conftest import BUILD, NVCC, call, refusal, softwarp

DEVICE_COUNT = """
import ctypes
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
assert cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
print(count.value)
"""


def variables(*words, **options):
    lines = softwarp("run", *words, "--", "env", **options).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


def test_help_and_version():
    assert softwarp("--version").stdout.startswith("softwarp 0.")
    assert "SOFTWARP_ENGINE" in softwarp("run", "--help").stdout
    assert "Commands:" in refusal()
    assert "no command 'rnu'" in refusal("rnu")
    assert "no option --thread" in refusal("run", "--thread", "2", "--", "true")
    assert "COMMAND" in refusal("run", "--")


def test_status_and_signals_pass():
    softwarp("run", "--", "sh", "-c", "exit 7", status=7)
    softwarp("run", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "no-such-program" in softwarp("run", "--", "no-such-program", status=127).stderr
    softwarp("run", "--", "./kernels.ptx", status=126)


@pytest.mark.parametrize("mark", [[], ["--"]])
def test_the_command_is_passed_on_untouched(mark):
    words = ["--help", "--", "[a,b]", "", "--threads=0", "a b"]
    assert softwarp("run", *mark, "printf", r"%s\n", *words).stdout.split("\n")[:-1] == words


def test_options_set_their_variables_and_beat_them():
    found = variables("--memory", "1.5GiB", "--arch=sm_120", "--verbose", env={"SOFTWARP_ARCH": "bad"})
    assert [found[f"SOFTWARP_{name}"] for name in ("MEMORY", "ARCH", "VERBOSE")] == ["1.5GiB", "sm_120", "1"]


@pytest.mark.parametrize(
    "setting",
    [
        "engine=fast",
        "threads=0",
        "threads=-1",
        "devices=99",
        "memory=1X",
        "memory=0",
        "arch=sm_81",
        "timeout=nan",
        "shuffle=x",
    ],
)
def test_bad_settings_are_named(setting):
    name, value = setting.split("=")
    assert f"--{name} is '{value}'" in refusal("run", f"--{setting}", "--", "true")
    variable = f"SOFTWARP_{name.upper()}"
    assert f"{variable} is '{value}'" in refusal("run", "--", "true", env={variable: value})


def test_the_users_variables_are_kept():
    own = {"LD_PRELOAD": "libm.so.6", "NVCC_APPEND_FLAGS": "-DMINE", "CMAKE_TOOLCHAIN_FILE": "mine.cmake"}
    own["OPENBLAS_THREAD_TIMEOUT"] = "25"
    found = variables(env=own)
    assert found["LD_PRELOAD"].startswith("libm.so.6:/")
    assert found["NVCC_APPEND_FLAGS"].startswith("-DMINE ")
    assert found["CMAKE_TOOLCHAIN_FILE"] == "mine.cmake"
    assert (found["OPENBLAS_THREAD_TIMEOUT"], variables()["OPENBLAS_THREAD_TIMEOUT"]) == ("25", "18")
    assert variables("--", "softwarp", "run", env=own) == found


def test_an_installation_can_be_moved(folder):
    call("cmake", "--install", BUILD, "--prefix", "first")
    moved = shutil.move("first", folder / "moved: here")
    assert call(moved / "bin/softwarp", "run", "--devices", "3", "--", "python3", "-c", DEVICE_COUNT).stdout == "3\n"
    maps = call(moved / "bin/softwarp", "run", "--", "cat", "/proc/self/maps").stdout
    assert f"{moved}/lib/softwarp/libcudart" in maps
    assert f"{BUILD}/lib" not in maps
    assert "Apache" in Path(moved, "share/doc/softwarp/notices/LLVM").read_text()


def test_nvcc_links_the_shared_runtime_and_keeps_ptx(saxpy_object):
    softwarp("run", "--", NVCC, "-arch=native", saxpy_object, "-o", "app")
    assert softwarp("run", "--", "./app").stdout == "42\n"
    assert "1 of 1 kernel can run" in softwarp("doctor", "./app").stdout


def test_cmake_links_the_shared_runtime_even_if_asked_for_the_static_one(saxpy_object):
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(app CXX)
        find_package(CUDAToolkit REQUIRED)
        add_executable(app "{saxpy_object}")
        set_target_properties(app PROPERTIES LINKER_LANGUAGE CXX)
        target_link_libraries(app CUDA::cudart_static)
    """)
    script = f"cmake -B out -DCUDAToolkit_ROOT='{NVCC.parent.parent}' && cmake --build out && out/app"
    assert softwarp("run", "--", "sh", "-c", script).stdout.endswith("\n42\n")

import sys
from pathlib import Path

from conftest import NVCC, call, refusal, softwarp


def problems(*words, **options):
    return softwarp("doctor", *words, status=1, **options).stdout


def test_the_installation():
    report = softwarp("doctor").stdout
    assert "interp: a kernel ran" in report
    assert "jit: a kernel ran" in report


def test_the_static_runtime_is_found_even_when_stripped(saxpy_object):
    call(NVCC, saxpy_object, "-o", "app")
    assert "-cudart shared" in problems("app")
    call("strip", "app")
    assert "-cudart shared" in problems("app")


def test_code_that_cannot_run():
    call(NVCC.parent / "ptxas", "-arch=sm_86", "kernels.ptx", "-o", "kernels.cubin")
    assert "no PTX" in problems("kernels.cubin")
    assert "--arch sm_75" in problems("--arch", "sm_70", "kernels.ptx")
    assert "3 of 3 kernels can run" in softwarp("doctor", "kernels.ptx").stdout


def test_libraries_that_cannot_work():
    Path("main.c").write_text("int main(void) { return 0; }")
    names = ["libcudnn.so.9", "libcudart.so.11.0", "libabsent.so"]
    for name in names:
        call("cc", "-shared", "main.c", f"-Wl,-soname,{name}", "-o", name)
    call("cc", "main.c", "-Wl,--no-as-needed", *names, "-o", "app")
    report = problems("./app")
    assert "libcudnn.so.9 works only on NVIDIA's driver" in report
    assert "no libcudart.so.11.0" in report
    assert "cannot find libabsent.so" in report


def test_programs_without_cuda():
    assert "no CUDA code" in softwarp("doctor", "sh").stdout
    assert "cannot read nothing" in refusal("doctor", "nothing")


def test_a_python_whose_pytorch_lacks_cuda():
    Path("torch.py").write_text("__version__ = '2.9.0+cpu'\nclass version: cuda = None")
    assert "PyTorch 2.9.0+cpu was built without CUDA" in problems(sys.executable)


def test_an_extension_is_not_blamed_for_pytorchs_libraries():
    Path("empty.c").write_text("")
    linked = []
    for name in ["libcudnn.so.9", "libtorch_cuda.so", "extension.so"]:
        call("cc", "-shared", "empty.c", f"-Wl,--no-as-needed,-soname,{name},-rpath,$ORIGIN", *linked, "-o", name)
        linked = [name]
    assert "run on the host" in softwarp("doctor", "./extension.so").stdout

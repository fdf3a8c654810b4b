from pathlib import Path

import numpy as np
import pytest
from conftest import NVCC, call, refusal, softwarp

SAXPY = ["kernels.ptx", "saxpy", "--grid", "2", "--block", "32"]
UNPACK = ["kernels.ptx", "unpack", "--grid", "1", "--block", "1"]


def launch(*words):
    return softwarp("launch", *words, "-o", "out").stdout


def passed_through(buffer):
    """What a kernel that does nothing leaves of a buffer."""
    launch(*SAXPY, "0", "0", "null", f"same={buffer}")
    return np.load("out/same.npy")


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_outputs_are_those_of_one_launch(engine):
    x = np.arange(60, dtype=np.float32).reshape(6, 10)
    np.save("x.npy", x)
    report = launch(*SAXPY, "--engine", engine, "--repeat", "3", "60", "-2.5", "x.npy", "fill:f32:6x10:1")
    assert "3 repeats: median" in report
    assert [path.name for path in Path("out").iterdir()] == ["arg3.npy"]
    np.testing.assert_array_equal(np.load("out/arg3.npy"), 1 - 2.5 * x, strict=True)


def test_generated_and_raw_buffers():
    np.testing.assert_array_equal(passed_through("iota:f16:2x3"), np.float16([[0, 1, 2], [3, 4, 5]]), strict=True)
    assert passed_through("fill:bf16:1:1.5") == 0x3FC0
    assert set(passed_through("random:i8:500:-2:1")) == {-2, -1, 0, 1}
    floats = passed_through("random:f64:500")
    assert -1 <= floats.min() < -0.9 and 0.9 < floats.max() < 1
    assert (floats == passed_through("random:f64:500")).all()
    Path("a:b.bin").write_bytes(b"\1\0\xff\xff")
    assert passed_through("raw:s16:a:b.bin").tolist() == [1, -1]


@pytest.mark.parametrize("dtype", ["?", "c8", "u8", [("shape", "f4"), ("b", "i2")]])
@pytest.mark.parametrize("shape", [(), (0,), (3, 2)])
def test_npy_files_keep_their_type(dtype, shape):
    np.save("in.npy", np.ones(shape, dtype))
    np.testing.assert_array_equal(passed_through("in.npy"), np.ones(shape, dtype), strict=True)


def test_structs_variables_and_textures():
    assert "out: f64[1] = 295" in launch(*UNPACK, "struct:s8:-5,out=zeros:f64:1,s16:300")
    symbols = ["--set", "weights=fill:f32:4:3", "--set", "table=iota:f32:4"]
    assert "= 0 3 6 9" in launch("kernels.ptx", "look_up", "--grid", "1", "--block", "4", *symbols, "zeros:f32:4")


def test_separately_compiled_code_is_linked():
    Path("a.cu").write_text("__device__ int seven(); __global__ void store(int* p) { *p = seven(); } int main() {}")
    Path("b.cu").write_text("__device__ int seven() { return 7; }")
    call(NVCC, "-rdc=true", "-cudart", "shared", "a.cu", "b.cu", "-o", "app")
    assert "= 7" in launch("app", "store", "--grid", "1", "--block", "1", "zeros:s32:1")
    assert "1 of 1 kernel can run" in softwarp("doctor", "./app").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("1 1 null", "takes 4 arguments, and got 3"),
        ("1.5 1 null null", "arg0, '1.5': '1.5' is not a value of type u32"),
        ("4294967296 1 null null", "not a value of type u32"),
        ("1 1e60 null null", "not a value of type f32"),
        ("1 s32:1 null null", "not a float"),
        ("zeros:f32:1 1 null null", "8 bytes (a buffer's address), and the parameter has 4"),
        ("1 1 zeros:float:1 null", "'float' is not a type"),
        ("1 1 zeros:f32 null", "zeros:TYPE:SHAPE"),
        ("1 1 zeros:f32:99999x99999 null", "at most 4294967296 bytes"),
        ("1 1 a=zeros:u8:1 a=zeros:u8:1", "another buffer is called a"),
        ("1 1 absent.npy null", "cannot read absent.npy"),
        ("1 1 fortran.npy null", "Fortran order"),
        ("1 1 big.npy null", "big-endian"),
        ("1 1 short.npy null", "its shape needs 32"),
        ("0 1 null null --set nothing=u8:1", "no variable 'nothing'"),
        ("0 1 null null --set weights=f32:1", "weights has 16 bytes"),
        ("0 1 null null --block 2000", "CUDA_ERROR_INVALID_VALUE"),
        ("1 1 null null", "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ],
)
def test_bad_launches_are_explained(words, message):
    np.save("fortran.npy", np.zeros((2, 2), order="F"))
    np.save("big.npy", np.zeros(2, ">f4"))
    np.save("short.npy", np.zeros(4))
    Path("short.npy").write_bytes(Path("short.npy").read_bytes()[:-1])
    assert message in refusal("launch", *SAXPY, *words.split(), "-o", "out")
    assert not Path("out").exists()


def test_softwarp_is_not_taken_for_a_gpu():
    words = ["launch", *SAXPY, "--device", "gpu", "0", "0", "null", "null"]
    assert "is Softwarp's" in refusal("run", "--", "softwarp", *words)


def test_compare_engines_and_precisions():
    words = ["compare", *SAXPY, "64", "0.1", "random:f32:64", "random:f32:64"]
    assert softwarp(*words).stdout == "saxpy: interp against jit\narg3: f32[64]: identical\n"
    assert "64 of 64 differ" in softwarp(*words, "--right", "precision=bf16", status=1).stdout
    assert "'cpu' is not jit" in refusal(*words, "--left", "cpu")
    assert "nothing to compare" in refusal("compare", *SAXPY, "0", "0", "null", "null")
    assert "interp: cuCtxSynchronize failed" in refusal("compare", *SAXPY, "1", "0", "null", "null")


def test_compare_counts_ulps_between_files():
    Path("up.ptx").write_text(Path("kernels.ptx").read_text().replace("fma.rn", "fma.rp"))
    words = ["compare", *SAXPY, "6", "1e-30", "iota:f32:6", "y=fill:f32:2x3:1", "--right", "file=up.ptx"]
    lines = softwarp(*words, status=1).stdout.splitlines()
    assert lines[1:3] == [
        "y: f32[2, 3]: 5 of 6 differ, by up to 1 ulp",
        "  [0, 1] 1 against 1.0000001 (1 ulp, the most)",
    ]
    softwarp(*words, "--ulps", "1")


def test_the_cache_fills_and_clears(folder):
    env = {"XDG_CACHE_HOME": str(folder)}
    softwarp("launch", *SAXPY, "--engine", "jit", "0", "0", "null", "null", env=env)
    assert "1 compiled kernel" in softwarp("cache", env=env).stdout
    softwarp("cache", "--clear", env=env)
    assert "0 compiled kernels" in softwarp("cache", env=env).stdout

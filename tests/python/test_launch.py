import numpy as np
import pytest
import softwarp
from conftest import KERNELS, script

TWO = np.float32(2)


@pytest.fixture(scope="module")
def module():
    return softwarp.Module(KERNELS)


def test_arrays_are_copied_there_and_back(module):
    x, y = np.arange(64, dtype=np.float32), np.ones((8, 16), np.float32)
    x.flags.writeable = False
    module.launch("saxpy", TWO, x, y[:, ::2], grid=2, block=(32, 1))
    np.testing.assert_array_equal(y[:, ::2].ravel(), 2 * x + 1)
    assert (y[:, 1::2] == 1).all()


def test_an_array_passed_twice_is_one_buffer(module):
    x = np.ones(4, np.float32)
    module.launch("saxpy", TWO, x, x, grid=1, block=4)
    assert x.tolist() == [3] * 4
    with pytest.raises(ValueError, match="overlap"):
        module.launch("saxpy", TWO, x[1:], x[:-1], grid=1, block=3)


def test_a_device_array_stays_on_the_device(module):
    y = softwarp.DeviceArray(np.zeros(4, np.float32))
    for _ in range(3):
        module.launch("saxpy", TWO, np.ones(4, np.float32), y, grid=1, block=4)
    assert y.numpy().tolist() == [6] * 4


@pytest.mark.parametrize("values", [np.zeros((0, 3)), np.float16(7), np.arange(6).reshape(2, 3).T])
def test_a_device_array_gives_back_what_it_took(values):
    np.testing.assert_array_equal(softwarp.DeviceArray(values).numpy(), values, strict=True)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": 2}, TypeError, "argument 0 of saxpy is of type int"),
        ({"a": np.float64(2)}, TypeError, "has 8 bytes, but its parameter has 4"),
        ({"x": np.zeros(4, ">f4")}, TypeError, "elements of type >f4"),
        ({"more": [TWO]}, TypeError, "takes 3 arguments, not 4"),
        ({"kernel": "daxpy"}, softwarp.CudaError, "NOT_FOUND: kernel 'daxpy'"),
        ({"block": 2048}, softwarp.CudaError, "INVALID_VALUE"),
        ({"block": 2**32 + 4}, ValueError, "block cannot be"),
        ({"block": (1, 1, 1, 1)}, ValueError, "4 dimensions"),
    ],
)
def test_a_bad_launch_is_refused(module, change, error, message):
    def launch(kernel="saxpy", a=TWO, x=None, more=(), block=4):
        x = np.zeros(4, np.float32) if x is None else x
        module.launch(kernel, a, x, np.zeros(4, np.float32), *more, grid=1, block=block)

    with pytest.raises(error, match=message):
        launch(**change)


def test_text_as_an_editor_saves_it():
    x = np.ones(1, np.float32)
    softwarp.Module("\ufeff" + KERNELS.read_text().replace("\n", "\r\n")).launch("saxpy", TWO, x, x, grid=1, block=1)
    assert x == 3


def test_bad_text_is_refused_with_its_place():
    with pytest.raises(softwarp.CudaError, match=r"INVALID_PTX.*:22\b"):
        softwarp.Module(KERNELS.read_text().replace("fma.rn.f32 %f2", "fma.rn.f32 %f9"))
    with pytest.raises(ValueError, match="as a Path"):
        softwarp.Module("kernels.ptx")


def test_a_fault_is_raised(run):
    code = f"softwarp.Module(open({str(KERNELS)!r}).read()).launch('give_up', grid=1, block=1)"
    assert "CudaError: CUDA_ERROR_" in run(*script(code), status=1)

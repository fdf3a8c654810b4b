"""CuPy 12, the last that links the shared runtime. Its own kernels have PTX only for sm_90."""

import cupy as cp
import numpy as np
import pytest

SQUARE = np.random.default_rng(1).random((64, 64))
COMPUTATIONS = {
    "sum": lambda xp, a: a.sum(),
    "sort": lambda xp, a: xp.sort(a),
    "product": lambda xp, a: a @ a,
    "fft2": lambda xp, a: xp.fft.fft2(a),
    "rfft": lambda xp, a: xp.fft.irfft(xp.fft.rfft(a)),
    "solve": lambda xp, a: xp.linalg.solve(a, a[0]),
    "svd": lambda xp, a: xp.linalg.svd(a)[1],
    "eigenvalues": lambda xp, a: xp.linalg.eigvalsh(a + a.T),
    "qr": lambda xp, a: xp.matmul(*xp.linalg.qr(a)),
    "cholesky": lambda xp, a: xp.linalg.cholesky(a @ a.T + xp.eye(64)),
}


@pytest.mark.parametrize("name", COMPUTATIONS)
def test_agrees_with_numpy(name):
    compute = COMPUTATIONS[name]
    np.testing.assert_allclose(compute(cp, cp.asarray(SQUARE)).get(), compute(np, SQUARE), atol=1e-9)


@pytest.mark.parametrize("generator", [cp.random.RandomState, cp.random.default_rng])
def test_random_numbers_have_their_distribution(generator):
    normal = generator(1).standard_normal(100_000).get()
    assert abs(normal.mean()) < 0.02
    assert abs(normal.std() - 1) < 0.02

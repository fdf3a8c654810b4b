"""Taichi, which compiles to PTX with its own LLVM."""

SCRIPT = """
    import numpy as np, taichi as ti

    ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False, device_memory_GB=0.1)
    counts = ti.field(ti.i32, 8)

    @ti.kernel
    def histogram(values: ti.types.ndarray()) -> ti.f32:
        total = 0.0
        for i in values:
            counts[int(values[i]) % 8] += 1
            total += ti.sqrt(values[i])
        return total

    values = np.random.default_rng(0).uniform(0, 100, 1000).astype(np.float32)
    np.testing.assert_allclose(histogram(values), np.sqrt(values).sum(), rtol=1e-5)
    np.testing.assert_array_equal(counts.to_numpy(), np.bincount(values.astype(int) % 8))
"""


# In a process of its own, since it brings an LLVM, as Triton does.
def test_fields_atomics_and_a_reduction(python):
    result = python(SCRIPT)
    assert result.returncode == 0, result.stderr
    assert "arch=cuda" in result.stdout

"""TileLang, which compiles with nvcc and takes PyTorch's tensors."""

import tilelang
import tilelang.language as T
import torch

SIZE, TILE, DEPTH = 128, 64, 32
SHAPE = SIZE, SIZE


@T.prim_func
def product(left: T.Tensor(SHAPE, "float16"), right: T.Tensor(SHAPE, "float16"), out: T.Tensor(SHAPE, "float16")):
    with T.Kernel(SIZE // TILE, SIZE // TILE, threads=128) as (column, row):
        left_tile, right_tile = T.alloc_shared((TILE, DEPTH), "float16"), T.alloc_shared((DEPTH, TILE), "float16")
        sums = T.alloc_fragment((TILE, TILE), "float32")
        T.clear(sums)
        for step in T.Pipelined(SIZE // DEPTH, num_stages=2):
            T.copy(left[row * TILE, step * DEPTH], left_tile)
            T.copy(right[step * DEPTH, column * TILE], right_tile)
            T.gemm(left_tile, right_tile, sums)
        T.copy(sums, out[row * TILE, column * TILE])


def test_a_pipelined_product():
    left, right = torch.randn(2, SIZE, SIZE, dtype=torch.half, device="cuda")
    torch.testing.assert_close(tilelang.compile(product, out_idx=[2])(left, right), left @ right, atol=1e-2, rtol=1e-3)

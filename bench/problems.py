"""The everyday kernels' data, launch shapes and expected results, which all sides share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from harness import Options
from peers import Value

BLOCK = 256


@dataclass(frozen=True)
class Step:
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: str  # names of the problem's values


@dataclass(frozen=True)
class Problem:
    values: dict[str, Value]  # `out` is the result
    steps: list[Step]
    expected: Callable[[], np.ndarray]
    loop_arguments: str = ""  # where the C function's differ from the first step's
    accumulates: bool = False  # `out` must be cleared before each run
    tolerance: float = 1e-4
    loop: str = ""  # the C function, where its name is not the problem's


def floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).random(shape, np.float32)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


def stream(options: Options) -> Problem:
    n = options.size(1 << 23, 1 << 16)
    x, y = floats(2, n)
    values: dict[str, Value] = {"x": x, "y": y, "out": zeros(n), "a": np.float32(1.5), "n": np.int32(n)}
    return Problem(values, [Step("stream", (n // BLOCK,), (BLOCK,), "x y out a n")], lambda: 1.5 * x + y)


def stencil(options: Options) -> Problem:
    n = options.size(2048, 256)
    x = floats(n, n)
    return Problem(
        {"in": x, "out": zeros(n, n), "n": np.int32(n)},
        [Step("stencil", (n // 32, n // 8), (32, 8), "in out n")],
        lambda: np.pad(0.2 * (x[1:-1, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1]), 1),
    )


def transpose(options: Options) -> Problem:
    n = options.size(2080, 288)  # A power of two would measure conflicts in the cache.
    x = floats(n, n)
    steps = [Step("transpose", (n // 32, n // 32), (32, 8), "in out n")]
    return Problem({"in": x, "out": zeros(n, n), "n": np.int32(n)}, steps, lambda: x.T, tolerance=0)


def reduction(options: Options) -> Problem:
    n = options.size(1 << 23, 1 << 16)
    x, blocks = floats(n), n // (16 * BLOCK)
    return Problem(
        {"in": x, "sums": zeros(blocks), "out": zeros(1), "n": np.int32(n), "blocks": np.int32(blocks)},
        [Step("reduction", (blocks,), (BLOCK,), "in sums n"), Step("reduction", (1,), (BLOCK,), "sums out blocks")],
        lambda: x.sum(dtype=np.float64, keepdims=True),
        "in out n",
    )


def scan(options: Options) -> Problem:
    n = options.size(1 << 20, 1 << 16)
    x, blocks = (100 * floats(n)).astype(np.int32), n // (4 * BLOCK)
    lengths = {"out": n, "totals": blocks, "offsets": blocks, "total": 1}
    values: dict[str, Value] = {name: np.zeros(length, np.int32) for name, length in lengths.items()}
    steps = [
        Step("scan", (blocks,), (BLOCK,), "in out totals n"),
        Step("scan", (1,), (BLOCK,), "totals offsets total blocks"),
        Step("add_totals", (n // BLOCK,), (BLOCK,), "offsets out n"),
    ]
    return Problem(values | {"in": x, "n": np.int32(n), "blocks": np.int32(blocks)}, steps, x.cumsum, "in out n")


def histogram(options: Options) -> Problem:
    n = options.size(1 << 23, 1 << 16)
    x = (256 * floats(n)).astype(np.uint8)
    return Problem(
        {"in": x, "out": np.zeros(256, np.uint32), "n": np.int32(n)},
        [Step("histogram", (n // (64 * BLOCK),), (BLOCK,), "in out n")],
        lambda: np.bincount(x, minlength=256),
        accumulates=True,
    )


def nbody(options: Options) -> Problem:
    n = options.size(4096, 512)
    bodies = floats(n, 4)

    def pull(place: np.ndarray) -> np.ndarray:
        apart = bodies[:, :3] - place
        return np.append(bodies[:, 3] * (np.einsum("ij,ij->i", apart, apart) + 0.01) ** -1.5 @ apart, 0)

    return Problem(
        {"bodies": bodies, "out": zeros(n, 4), "n": np.int32(n)},
        [Step("nbody", (n // BLOCK,), (BLOCK,), "bodies out n")],
        lambda: np.array([pull(place) for place in bodies[:, :3]]),
    )


def sparse_product(options: Options, draw_lengths: Callable[[np.random.Generator, int], np.ndarray]) -> Problem:
    """CSR with its entries within 2048 columns of the diagonal."""
    n = options.size(1 << 18, 1 << 12)
    random = np.random.default_rng(0)
    lengths = draw_lengths(random, n)
    starts, rows = np.append(0, lengths.cumsum()).astype(np.int32), np.repeat(np.arange(n), lengths)
    columns = ((rows + random.integers(-2048, 2048, len(rows))) % n).astype(np.int32)
    entries, x = floats(len(rows)), floats(n)
    return Problem(
        {"starts": starts, "columns": columns, "values": entries, "x": x, "out": zeros(n), "n": np.int32(n)},
        [Step("spmv", (n // BLOCK,), (BLOCK,), "starts columns values x out n")],
        lambda: np.add.reduceat(entries * x[columns], starts[:-1]),
        loop="spmv",
    )


def spmv(options: Options) -> Problem:
    return sparse_product(options, lambda random, n: random.integers(8, 24, n))


def spmv_uneven(options: Options) -> Problem:
    """The rows' lengths follow a power law, as the degrees of many graphs do."""
    return sparse_product(options, lambda random, n: np.minimum(3 + 3 * random.pareto(1.3, n), 2000).astype(int))


def product(options: Options, kernel: str, dtype: type, tile: int, block: tuple[int, int]) -> Problem:
    n = options.size(512, 128)
    a, b = (floats(2, n, n) - 0.5).astype(dtype)
    return Problem(
        {"a": a, "b": b, "out": zeros(n, n), "n": np.int32(n)},
        [Step(kernel, (n // tile, n // tile), block, "a b out n")],
        lambda: a.astype(np.float64) @ b.astype(np.float64),
    )


def matmul(options: Options) -> Problem:
    return product(options, "matmul", np.float32, 16, (16, 16))


def matmul_f16(options: Options) -> Problem:
    return product(options, "matmul_f16", np.float16, 64, (128, 1))


def softmax(options: Options) -> Problem:
    rows, n = options.size(2048, 64), 1024
    x = 8 * floats(rows, n)
    return Problem(
        {"in": x, "out": zeros(rows, n), "rows": np.int32(rows), "n": np.int32(n)},
        [Step("softmax", (rows // 8, 1), (32, 8), "in out n")],
        lambda: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True),
        "in out rows n",
    )


PROBLEMS: dict[str, Callable[[Options], Problem]] = {
    make.__name__: make
    for make in (
        stream,
        stencil,
        transpose,
        reduction,
        scan,
        histogram,
        nbody,
        spmv,
        spmv_uneven,
        matmul,
        softmax,
        matmul_f16,
    )
}

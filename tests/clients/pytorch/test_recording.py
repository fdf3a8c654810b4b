"""Host operators in 16 bits, against what an H100 gave with PyTorch 2.11.

Run as a script on a GPU, this records them anew. Run as a script on Softwarp with --compare, it prints a table.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

RECORDING = Path(__file__).with_name("recording.npz")
DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16}
ROWS, IMAGE, HEADS = (6, 40), (2, 4, 5, 6), (1, 2, 8, 16)


def labels(x):
    return torch.arange(len(x), device=x.device) * 5


def adam(parameter, grad):
    parameter = parameter.detach().clone()
    parameter.grad = grad.detach()
    torch.optim.AdamW([parameter], 0.1, fused=True).step()
    return parameter


# A function, and the shapes of its arguments.
CASES = {
    "arithmetic": (lambda x, y: (x * y + 0.3 * x) / (y.abs() + 1) - y, ROWS, ROWS),
    "exp and log": (lambda x: x.exp().log1p(), ROWS),
    "rsqrt": (lambda x: (x.abs() + 0.1).rsqrt(), ROWS),
    "gelu": (F.gelu, ROWS),
    "silu": (F.silu, ROWS),
    "glu": (F.glu, ROWS),
    "xlogy": (lambda x, y: torch.xlogy(x, y.abs() + 0.1), ROWS, ROWS),
    "sum and mean": (lambda x: x.sum(0) + x.mean(0), ROWS),
    "variance": (lambda x: x.var(0), ROWS),
    "norm": (lambda x: x.norm(dim=0), ROWS),
    "softmax": (lambda x: x.softmax(1), ROWS),
    "log_softmax": (lambda x: x.log_softmax(1), ROWS),
    "cross_entropy": (lambda x: F.cross_entropy(x, labels(x), reduction="none"), ROWS),
    "linear": (F.linear, ROWS, (8, 40), (8,)),
    "bmm": (torch.bmm, (2, 6, 8), (2, 8, 8)),
    "conv2d": (F.conv2d, IMAGE, (3, 4, 3, 3), (3,)),
    "embedding": (lambda table: F.embedding(labels(table) % 3, table), ROWS),
    "layer_norm": (lambda x, weight, bias: F.layer_norm(x, [40], weight, bias), ROWS, (40,), (40,)),
    "rms_norm": (lambda x, weight: F.rms_norm(x, [40], weight, 1e-6), ROWS, (40,)),
    "batch_norm": (lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, True), IMAGE, (4,), (4,)),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, 3, 1), IMAGE),
    "attention": (lambda *operands: F.scaled_dot_product_attention(*operands, is_causal=True), HEADS, HEADS, HEADS),
    "lstm_cell": (lambda x, h, c, *weights: torch.lstm_cell(x, (h, c), *weights)[0], *[(4, 8)] * 3, (32, 8), (32, 8)),
    "fused AdamW": (adam, ROWS, ROWS),
}
# A GPU rounds a value on the way that the host does not, as attention's weights, or the other way round.
ROUNDED_ELSEWHERE = {"rsqrt", "xlogy", "batch_norm", "avg_pool2d", "attention"}


def compute(name, dtype):
    """The result and the gradients, as float32, which holds them exactly."""
    function, *shapes = CASES[name]
    random = np.random.RandomState(0)

    def draw(shape):
        return torch.from_numpy(random.standard_normal(shape)).to(DTYPES[dtype]).cuda()

    arguments = [draw(shape).requires_grad_() for shape in shapes]
    result = function(*arguments)
    grads = torch.autograd.grad(result, arguments, draw(tuple(result.shape))) if result.requires_grad else ()
    return torch.cat([each.detach().flatten().float() for each in (result, *grads)]).cpu().numpy()


def agreement(name, dtype):
    """The share of values that are the GPU's, and the worst error, in units in the last place of the largest value."""
    ours, theirs = compute(name, dtype), np.load(RECORDING)[f"{name} {dtype}"]
    unit = 2 ** np.floor(np.log2(np.abs(theirs).max())) * torch.finfo(DTYPES[dtype]).eps
    return np.mean(ours == theirs), np.abs(ours - theirs).max() / unit


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CASES)
def test_results_are_a_gpus(name, dtype):
    share, error = agreement(name, dtype)
    assert error <= (2 if name in ROUNDED_ELSEWHERE else 1)
    assert share >= (0.6 if name in ROUNDED_ELSEWHERE else 0.99)


if __name__ == "__main__":
    keys = [(name, dtype) for name in CASES for dtype in DTYPES]
    if "--compare" in sys.argv:
        for key in keys:
            print("{:14} {:9} {:7.1%} {:5.2f}".format(*key, *agreement(*key)))
    else:
        np.savez_compressed(RECORDING, **{" ".join(key): compute(*key) for key in keys})

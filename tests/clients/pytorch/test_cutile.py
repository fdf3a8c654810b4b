"""cuTile, whose cubins keep the PTX that its compiler made on the way."""

import cuda.tile as ct
import torch

TILE = 32


@ct.kernel
def scaled_sum(x, y, out):
    index = (ct.bid(0),)
    ct.store(out, index, 2 * ct.load(x, index, (TILE,)) + ct.load(y, index, (TILE,)))


def test_a_sum_of_tiles():
    x, y, out = torch.randn(3, 4 * TILE, device="cuda")
    ct.launch(torch.cuda.current_stream(), (4,), scaled_sum, (x, y, out))
    torch.testing.assert_close(out, 2 * x + y)

"""torch.compile, whose kernels run as PTX between host operators."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.testing import assert_close


@pytest.mark.parametrize("mode", ["default", "reduce-overhead", "max-autotune"])
def test_training_follows_eager_mode(mode):
    torch.compiler.reset()
    eager = nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True).cuda()
    data = torch.randn(2, 8, 16, device="cuda")
    losses = []
    for model in (torch.compile(copy.deepcopy(eager), mode=mode), eager):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(4):
            optimizer.zero_grad()
            loss = F.mse_loss(model(data), data.flip(1))
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    assert losses[:4] == pytest.approx(losses[4:], rel=1e-3)


def test_what_inductor_leaves_to_aten_has_the_strides_that_it_foresees():
    def function(image, weight, table, indices):
        features = F.conv2d(image.contiguous(memory_format=torch.channels_last), weight).square().sum()
        bags = F.embedding_bag(indices, table, mode="sum").square().sum()
        _, values, right = torch.linalg.svd(table.detach())
        return features + bags, torch.fft.rfftn(image.detach(), dim=(1, 3)).abs(), right.abs() * values

    floats = [torch.randn(shape, device="cuda", requires_grad=True) for shape in ((2, 4, 6, 6), (8, 4, 3, 3), (5, 3))]
    indices = torch.randint(5, (2, 3), device="cuda")
    compiled, eager = torch.compile(function)(*floats, indices), function(*floats, indices)
    assert_close(compiled, eager, atol=1e-3, rtol=1e-4)
    assert_close(torch.autograd.grad(compiled[0], floats), torch.autograd.grad(eager[0], floats), atol=1e-3, rtol=1e-4)


def test_flex_attention():
    operands = [torch.randn(1, 2, 128, 16, device="cuda", dtype=torch.half, requires_grad=True) for _ in range(3)]
    mask = create_block_mask(lambda batch, head, query, key: query >= key, None, None, 128, 128)
    result = torch.compile(flex_attention)(*operands, block_mask=mask)
    expected = F.scaled_dot_product_attention(*operands, is_causal=True)
    grads = [torch.autograd.grad(each.sum(), operands) for each in (result, expected)]
    assert_close((result, grads[0]), (expected, grads[1]), atol=1e-2, rtol=1e-2)

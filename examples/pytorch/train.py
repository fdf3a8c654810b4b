#!/usr/bin/env python3
# mypy: ignore-errors
"""A small transformer learns to reverse strings of digits, with the kernels of layers.py."""

import sys

import torch
import torch.nn.functional as F
from layers import rms_norm, swiglu
from torch import nn

LENGTH, WIDTH, HEADS = 8, 48, 4


class Reverser(nn.Module):
    def __init__(self):
        super().__init__()
        self.digits, self.places = nn.Embedding(10, WIDTH), nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.attend, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.expand, self.contract = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.guess = nn.Linear(WIDTH, 10)

    def forward(self, digits):
        x = self.digits(digits) + self.places
        query, key, value = self.attend(rms_norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.merge(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        x = x + self.contract(swiglu(self.expand(rms_norm(x))))
        return self.guess(rms_norm(x))


def train(steps=150):
    """Returns the share of digits that the model gets right in strings that it has not seen."""
    torch.manual_seed(0)
    model = Reverser().cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3, fused=True)
    for step in range(steps):
        digits = torch.randint(10, (64, LENGTH), device="cuda")
        loss = F.cross_entropy(model(digits).mT, digits.flip(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            print(f"step {step:3}: loss {loss.item():.3f}")
    digits = torch.randint(10, (256, LENGTH), device="cuda")
    return (model(digits).argmax(2) == digits.flip(1)).float().mean().item()


if __name__ == "__main__":
    accuracy = train()
    print(f"{accuracy:.1%} of the digits are right, on {torch.cuda.get_device_name()}")
    sys.exit(accuracy < 0.99)

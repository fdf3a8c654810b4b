"""Attention and its gradients, in 32 bits, on tensors of batch, head, position and channel."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .table import on_host, wide

_tiled = on_host("_scaled_dot_product_flash_attention_for_cpu")
_tiled_backward = on_host("_scaled_dot_product_flash_attention_for_cpu_backward")


@dataclass(frozen=True)
class Band:
    """The keys that a query sees: from `left` before its place on the diagonal to `right` after. None is no limit."""

    left: int | None = None
    right: int | None = None
    ends_meet: bool = False  # the diagonal runs through the last query and key, and not the first

    def is_triangle(self, queries: int, keys: int) -> bool:
        return self.left is None and self.right == 0 and (queries == keys or not self.ends_meet)

    def as_bias(self, queries: int, keys: int, device: torch.device) -> Tensor:
        shift = keys - queries if self.ends_meet else 0
        seen = torch.ones(queries, keys, dtype=torch.bool, device=device)
        if self.left is not None:
            seen.triu_(shift - self.left)
        if self.right is not None:
            seen.tril_(shift + self.right)
        return torch.zeros(queries, keys, dtype=torch.float, device=device).masked_fill_(~seen, -math.inf)


@dataclass(frozen=True)
class Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    band: Band
    scale: float | None
    dropout: float
    seed: Tensor

    def part(self, index: int, queries: slice, keys: slice) -> "Attention":
        """One of several sequences that lie end to end."""
        query, key, value = self.query[:, :, queries], self.key[:, :, keys], self.value[:, :, keys]
        return replace(self, query=query, key=key, value=value, seed=self.seed + index)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and the logarithm of each row's sum of exponentials."""
        query, key, value = self._operands()
        if self._can_be_tiled():
            is_causal, mask = self._tiled_mask()
            output, log_sums = _tiled(query, key, value, 0.0, is_causal, attn_mask=mask, scale=self.scale)
            return output, log_sums.contiguous()
        scores = self._scores(query, key)
        log_sums = scores.logsumexp(-1)
        log_sums.masked_fill_(log_sums == -math.inf, 0)  # so that a query which sees nothing gives zeros
        weights = scores.sub_(log_sums[..., None]).exp_()
        if self.dropout:
            weights *= self._kept(weights)
        return weights @ value, log_sums

    def backward(self, grad: Tensor, output: Tensor, log_sums: Tensor, wants_bias: bool = False) -> list[Tensor]:
        """The gradients of the query, key and value, and of the bias if it is wanted."""
        query, key, value = self._operands()
        grad, output = wide(grad), wide(output)
        if self._can_be_tiled() and not wants_bias:
            is_causal, mask = self._tiled_mask()
            saved = query, key, value, output, log_sums
            grads = _tiled_backward(grad, *saved, 0.0, is_causal, attn_mask=mask, scale=self.scale)
            return [grads[0], self._fold(grads[1]), self._fold(grads[2])]
        weights = self._scores(query, key).sub_(log_sums[..., None]).exp_()
        grad_weights, dropped = grad @ value.mT, weights
        if self.dropout:
            kept = self._kept(weights)
            grad_weights, dropped = grad_weights.mul_(kept), kept.mul_(weights)
        grad_scores = grad_weights.sub_((grad_weights * weights).sum(-1, keepdim=True)).mul_(weights)
        grad_query, grad_key = grad_scores @ key * self._factor(), grad_scores.mT @ query * self._factor()
        return [grad_query, self._fold(grad_key), self._fold(dropped.mT @ grad), *[grad_scores] * wants_bias]

    def _operands(self) -> tuple[Tensor, Tensor, Tensor]:
        key, value = wide(self.key), wide(self.value)
        if (group := self.query.size(1) // key.size(1)) > 1:
            key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
        return wide(self.query), key, value

    def _fold(self, grad: Tensor) -> Tensor:
        """Sums over each group of heads that share a key."""
        heads = self.key.size(1)
        return grad if grad.size(1) == heads else grad.unflatten(1, (heads, -1)).sum(2)

    def _can_be_tiled(self) -> bool:
        """By the CPU's own fused kernel, which never holds all the scores."""
        has_work = self.query.numel() > 0 and self.key.numel() > 0
        return has_work and not self.dropout and self.query.size(-1) == self.value.size(-1)

    def _tiled_mask(self) -> tuple[bool, Tensor | None]:
        if self.bias is None and self.band.is_triangle(self.query.size(2), self.key.size(2)):
            return True, None
        return False, self._whole_bias()

    def _whole_bias(self) -> Tensor | None:
        if self.band.left is None and self.band.right is None:
            return wide(self.bias)
        band = self.band.as_bias(self.query.size(2), self.key.size(2), self.query.device)
        return band if self.bias is None else band + self.bias

    def _factor(self) -> float:
        return 1 / math.sqrt(self.query.size(-1)) if self.scale is None else self.scale

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = (query @ key.mT).mul_(self._factor())
        bias = self._whole_bias()
        return scores if bias is None else scores.add_(bias)

    def _kept(self, weights: Tensor) -> Tensor:
        kept = torch.empty_like(weights)
        torch.ops.softwarp.seeded_bernoulli_(kept, 1 - self.dropout, self.seed)
        return kept.div_(1 - self.dropout) if self.dropout < 1 else kept

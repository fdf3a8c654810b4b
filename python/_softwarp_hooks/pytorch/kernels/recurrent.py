"""The cells of LSTM and GRU, from the products of the input and the hidden state with their weights."""

import torch
from torch import Tensor

from .table import kernel, typed_like, wide


def _biased(products: Tensor, bias: Tensor | None) -> Tensor:
    return wide(products) if bias is None else wide(products) + bias


def _rounded(model: Tensor, *results: Tensor | None) -> tuple[Tensor | None, ...]:
    return tuple(typed_like(result, model) for result in results)


def _sigmoid_slope(output: Tensor) -> Tensor:
    return output * (1 - output)


def _tanh_slope(output: Tensor) -> Tensor:
    return 1 - output * output


@kernel("_thnn_fused_lstm_cell")
def lstm_cell(
    from_input: Tensor, from_hidden: Tensor, cell: Tensor, bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor | None, ...]:
    admit, keep, candidate, emit = (_biased(from_input, bias) + _biased(from_hidden, hidden_bias)).chunk(4, 1)
    admit, keep, candidate, emit = admit.sigmoid(), keep.sigmoid(), candidate.tanh(), emit.sigmoid()
    new_cell = keep * cell + admit * candidate
    return _rounded(cell, emit * new_cell.tanh(), new_cell, torch.cat((admit, keep, candidate, emit), 1))


@kernel("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    grad_hidden: Tensor | None, grad_cell: Tensor | None, cell: Tensor, new_cell: Tensor, gates: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    admit, keep, candidate, emit = wide(gates).chunk(4, 1)
    squashed = wide(new_cell).tanh()
    grad_hidden = torch.zeros_like(squashed) if grad_hidden is None else wide(grad_hidden)
    grad = _biased(grad_hidden * emit * _tanh_slope(squashed), grad_cell)
    parts = (
        grad * candidate * _sigmoid_slope(admit),
        grad * cell * _sigmoid_slope(keep),
        grad * admit * _tanh_slope(candidate),
        grad_hidden * squashed * _sigmoid_slope(emit),
    )
    grad_gates = torch.cat(parts, 1)
    return _rounded(cell, grad_gates, grad * keep, grad_gates.sum(0) if has_bias else None)


@kernel("_thnn_fused_gru_cell")
def gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    state: Tensor,
    bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor | None, ...]:
    input_reset, input_update, input_new = _biased(from_input, bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = _biased(from_hidden, hidden_bias).chunk(3, 1)
    reset, update = (input_reset + hidden_reset).sigmoid(), (input_update + hidden_update).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    return _rounded(state, new + update * (state - new), torch.cat((reset, update, new, wide(state), hidden_new), 1))


@kernel("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad: Tensor, saved: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, new, state, hidden_new = wide(saved).chunk(5, 1)
    grad_new = grad * (1 - update) * _tanh_slope(new)
    grad_gates = grad_new * hidden_new * _sigmoid_slope(reset), grad * (state - new) * _sigmoid_slope(update)
    grad_input, grad_hidden = torch.cat((*grad_gates, grad_new), 1), torch.cat((*grad_gates, grad_new * reset), 1)
    grad_biases = (grad_input.sum(0), grad_hidden.sum(0)) if has_bias else (None, None)
    return _rounded(grad, grad_input, grad_hidden, grad * update, *grad_biases)

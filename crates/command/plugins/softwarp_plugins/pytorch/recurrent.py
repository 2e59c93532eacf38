"""The fused cells of LSTM and GRU, which the CPU lacks. Each keeps its gates in a workspace for the backward pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    take, forget, new, show = (_biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)).chunk(4, 1)
    take, forget, new, show = take.sigmoid(), forget.sigmoid(), new.tanh(), show.sigmoid()
    cy = forget * cx + take * new
    return show * cy.tanh(), cy, torch.cat([take, forget, new, show], 1)


def _lstm_backward(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    (take, forget, new, show), squashed = workspace.chunk(4, 1), cy.tanh()
    grad_hy = torch.zeros_like(cy) if grad_hy is None else grad_hy
    to_cell = _biased(grad_hy * show * (1 - squashed * squashed), grad_cy)
    to_gates = [
        to_cell * new * take * (1 - take),
        to_cell * cx * forget * (1 - forget),
        to_cell * take * (1 - new * new),
        grad_hy * squashed * show * (1 - show),
    ]
    gates = torch.cat(to_gates, 1)
    return gates, to_cell * forget, gates.sum(0) if has_bias else None


def _gru(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    inputs, hidden = _biased(input_gates, input_bias).chunk(3, 1), _biased(hidden_gates, hidden_bias).chunk(3, 1)
    reset, keep = (inputs[0] + hidden[0]).sigmoid(), (inputs[1] + hidden[1]).sigmoid()
    new = (inputs[2] + reset * hidden[2]).tanh()
    return new + keep * (hx - new), torch.cat([reset, keep, new, hx, hidden[2]], 1)


def _gru_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, keep, new, hx, hidden_new = workspace.chunk(5, 1)
    to_new, to_keep = grad_hy * (1 - keep) * (1 - new * new), grad_hy * (hx - new) * keep * (1 - keep)
    to_reset = to_new * hidden_new * reset * (1 - reset)
    inputs, hidden = torch.cat([to_reset, to_keep, to_new], 1), torch.cat([to_reset, to_keep, to_new * reset], 1)
    return inputs, hidden, grad_hy * keep, *(gates.sum(0) if has_bias else None for gates in (inputs, hidden))


KERNELS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": _lstm,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}

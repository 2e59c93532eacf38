"""The fused kernels behind `scaled_dot_product_attention`: flash, memory-efficient and cuDNN's.

Like them, the backward pass computes the probabilities again, from the log of each row's sum and the dropout's seed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

# Of the scores that are held at once.
_MOST_ELEMENTS = 1 << 22


class _Attention:
    """Its tensors have one dimension for the batch and the heads."""

    def __init__(
        self, query: Tensor, key: Tensor, value: Tensor, options: dict[str, Any], seed: int, diagonal: int
    ) -> None:
        self.heads, self.key_heads = query.shape[:2], key.shape[1]
        self.query, self.key, self.value = map(self.flat, (query, key, value))
        scale, bias = options.get("scale"), options.get("attn_bias")
        self.scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
        self.scores_shape = (*query.shape[:3], key.shape[2])
        self.bias = None if bias is None else bias.expand(self.scores_shape)
        self.hidden = (
            torch.ones(self.scores_shape[2:], dtype=torch.bool, device="cpu").triu(diagonal + 1)
            if options.get("is_causal")
            else None
        )
        self.dropout, self.generator = options.get("dropout_p", 0.0), torch.Generator("cpu").manual_seed(seed)

    def flat(self, tensor: Tensor) -> Tensor:
        """Keys and values may have one head for each group of the query's."""
        if tensor.shape[1] != self.heads[1]:
            tensor = tensor.repeat_interleave(self.heads[1] // tensor.shape[1], 1)
        return tensor.to(torch.float32).flatten(0, 1)

    def by_head(self, tensor: Tensor) -> Tensor:
        return tensor.unflatten(0, self.heads)

    def by_key_head(self, tensor: Tensor) -> Tensor:
        return self.by_head(tensor).unflatten(1, (self.key_heads, -1)).sum(2)

    def parts(self) -> Iterator[tuple[slice, Tensor, Tensor | None]]:
        """For a few heads at a time: which they are, their scores, and the factors that dropout puts on those."""
        count = len(self.query)
        step = max(1, _MOST_ELEMENTS // max(1, math.prod(self.scores_shape[2:])))
        for start in range(0, count, step):
            part = slice(start, min(start + step, count))
            scores = torch.bmm(self.query[part] * self.scale, self.key[part].mT)
            if self.bias is not None:
                heads = torch.arange(part.start, part.stop, device="cpu")
                scores += self.bias[heads // self.heads[1], heads % self.heads[1]]
            if self.hidden is not None:
                scores.masked_fill_(self.hidden, -math.inf)
            kept = (
                torch.empty_like(scores).bernoulli_(1 - self.dropout, generator=self.generator)
                if self.dropout
                else None
            )
            yield part, scores, kept if kept is None or self.dropout == 1 else kept.div_(1 - self.dropout)


def _forward(
    query: Tensor, key: Tensor, value: Tensor, options: dict[str, Any], diagonal: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the output, the log of each row's sum, and the seed."""
    seed = torch.randint(1 << 62, (), device="cpu") if options.get("dropout_p") else torch.tensor(0, device="cpu")
    attention = _Attention(query, key, value, options, int(seed), diagonal)
    output = attention.query.new_empty((*attention.query.shape[:2], value.shape[-1]))
    logs = output.new_empty(output.shape[:2])
    for part, scores, kept in attention.parts():
        # A row that is all masked gives zeros.
        greatest = scores.amax(-1, keepdim=True).nan_to_num_(math.nan, math.inf, 0)
        sums = scores.sub_(greatest).exp_().sum(-1, keepdim=True).clamp_min_(1)
        output[part] = torch.bmm(scores if kept is None else scores.mul_(kept), attention.value[part]).div_(sums)
        logs[part] = sums.log_().add_(greatest).squeeze(-1)
    return attention.by_head(output), attention.by_head(logs), seed


def _backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    philox_seed: Tensor,
    diagonal: int = 0,
    **options: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    seed = int(philox_seed.flatten()[0].view(torch.int64)) if options["dropout_p"] else 0
    attention = _Attention(query, key, value, options, seed, diagonal)
    grad, logs = attention.flat(grad), logsumexp.flatten(2)[..., : query.shape[2]].flatten(0, 1).unsqueeze(-1)
    row_sums = (grad * attention.flat(out)).sum(-1, keepdim=True)
    to_query, to_key, to_value = map(torch.empty_like, (attention.query, attention.key, attention.value))
    wants_bias = attention.bias is not None and options.get("grad_input_mask", [False])[-1]
    to_bias = grad.new_empty(attention.scores_shape).flatten(0, 1) if wants_bias else None
    for part, scores, kept in attention.parts():
        probabilities, to_probabilities = (
            scores.sub_(logs[part]).exp_(),
            torch.bmm(grad[part], attention.value[part].mT),
        )
        to_value[part] = torch.bmm((probabilities if kept is None else probabilities * kept).mT, grad[part])
        to_scores = (
            (to_probabilities if kept is None else to_probabilities.mul_(kept)).sub_(row_sums[part]).mul_(probabilities)
        )
        to_query[part] = torch.bmm(to_scores, attention.key[part]).mul_(attention.scale)
        to_key[part] = torch.bmm(to_scores.mT, attention.query[part]).mul_(attention.scale)
        if to_bias is not None:
            to_bias[part] = to_scores
    bias = None if to_bias is None else attention.by_head(to_bias)
    return attention.by_head(to_query), attention.by_key_head(to_key), attention.by_key_head(to_value), bias


def _flash(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> tuple[Any, ...]:
    """Its causal mask ends in the last row and column. The others' start in the first."""
    output, logs, seed = _forward(query, key, value, options, key.shape[2] - query.shape[2])
    return output, logs, None, None, None, None, seed


def _flash_backward(grad_out: Tensor, query: Tensor, key: Tensor, **rest: Any) -> tuple[Any, ...]:
    return _backward(grad_out, query, key, diagonal=key.shape[2] - query.shape[2], **rest)[:3]


def _cudnn(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> tuple[Any, ...]:
    output, logs, seed = _forward(query, key, value, options)
    return output, logs, None, None, None, None, seed


KERNELS: dict[str, Callable[..., Any]] = {
    "_scaled_dot_product_flash_attention": _flash,
    "_scaled_dot_product_flash_attention_backward": _flash_backward,
    "_scaled_dot_product_efficient_attention": lambda query, key, value, **options: _forward(
        query, key, value, options
    ),
    "_scaled_dot_product_efficient_attention_backward": lambda grad_out_, **rest: _backward(grad_out_, **rest),
    "_scaled_dot_product_cudnn_attention": _cudnn,
    "_scaled_dot_product_cudnn_attention_backward": lambda grad_out, **rest: _backward(grad_out, **rest)[:3],
}

"""Tensors over storage that another owns."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

CPU = torch.device("cpu")


def each(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    """The value with each tensor in it replaced."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, list):
        return [each(function, item) for item in value]
    return tuple(each(function, item) for item in value) if isinstance(value, tuple) else value


def flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from flattened(item)
    else:
        yield value


def storage_at(address: int, device: torch.device, like: torch.Tensor) -> Any:
    """`address` is that of the tensor's first element in it."""
    start = address - like.storage_offset() * like.element_size()
    return torch._C._construct_storage_from_data_pointer(start, device, like.untyped_storage().nbytes())


def over(storage: Any, like: torch.Tensor) -> torch.Tensor:
    tensor = torch.empty(0, dtype=like.dtype, device=storage.device)
    tensor.set_(storage, like.storage_offset(), like.shape, like.stride())
    if like.is_conj():
        torch._C._set_conj(tensor, True)
    if like.is_neg():
        torch._C._set_neg(tensor, True)
    return tensor


def alias(tensor: torch.Tensor) -> torch.Tensor:
    """It does not keep the storage alive."""
    if not tensor.numel():
        return empty_like(tensor, tensor.device)
    return over(storage_at(tensor.data_ptr(), tensor.device, tensor), tensor)


def empty_like(like: torch.Tensor, device: torch.device | str) -> torch.Tensor:
    """With the same strides, whatever they are."""
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)


def has_same_layout(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(a.shape == b.shape and a.stride() == b.stride() and a.is_conj() == b.is_conj())

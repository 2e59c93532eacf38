"""Sparse, nested and quantized tensors, which have kernels of their own.

The first two are made of dense tensors. Their operators copy those to the CPU and back, which is slower and less exact
under `check` and `profile` than a host routine.
"""

from typing import Any

import torch

from . import tensors
from .dispatch import Plain
from .operator import aten, describe

KEYS = ("SparseCUDA", "SparseCsrCUDA", "NestedTensorCUDA", "QuantizedCUDA")
# The dense operators whose names start so give such a tensor.
MAKERS = ("_to_sparse", "_nested_from_padded", "_nested_tensor_from_mask")

# Their kernels only make or take apart such a tensor, or call dense operators.
_KEPT = frozenset(
    "_indices _values indices values crow_indices col_indices ccol_indices row_indices _nnz sparse_dim dense_dim _dimI "
    "_dimV is_coalesced _coalesced_ _sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors "
    "sparse_resize_ sparse_resize_and_clear_ resize_as_sparse_ resize_ copy_ copy_sparse_to_sparse_ clone zero_ empty "
    "empty_like zeros_like _to_copy detach alias is_pinned _pin_memory is_same_size view_as_real view_as_complex "
    "_nested_tensor_size _nested_tensor_strides _nested_tensor_storage_offsets".split()
)


def keeps(name: str) -> bool:
    return name.partition(".")[0] in _KEPT or bool(aten(name).is_view)


def run(name: str, key: str, /, *positional: Any, **named: Any) -> Any:
    if key == "QuantizedCUDA":
        raise NotImplementedError(f"softwarp cannot run aten::{name} on quantized CUDA tensors")
    operator = describe(name)
    with Plain():
        arguments, given = operator.bind(positional, named)
        device = next((tensor.device for tensor in given if tensor.is_cuda), None) or arguments["device"]
        copies = {id(tensor): tensor.cpu() for tensor in given}
        host = {name: tensors.each(lambda tensor: copies[id(tensor)], value) for name, value in arguments.items()}
        results = operator.op(**host | ({"device": tensors.CPU} if "device" in host else {}))
        for tensor in tensors.flattened([arguments.get(name) for name in operator.written]):
            _replace_values(tensor, copies[id(tensor)])
        origins = {id(copies[id(tensor)]): tensor for tensor in given}
        return tensors.each(lambda result: origins[id(result)] if id(result) in origins else result.to(device), results)


def _replace_values(tensor: torch.Tensor, values: torch.Tensor) -> None:
    if tensor.is_sparse:
        tensor.sparse_resize_and_clear_(values.shape, values.sparse_dim(), values.dense_dim())
    elif tensor.layout != torch.strided:
        tensor.resize_as_sparse_(values.to(tensor.device))
    elif not tensor.is_nested:
        tensor.resize_(values.shape)
    tensor.copy_(values)

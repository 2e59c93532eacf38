"""The function that computes each operator on CPU tensors. For most that is the operator itself."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from . import attention, recurrent, scaled, tensors

Kernel = Callable[..., Any]

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
_LACKS_TYPE = re.compile(
    r"(not implemented for '|[Uu]nsupported dtype |support tensors of type: )(Half|BFloat16|ComplexHalf)"
)

# These are computed in FP32 and rounded once, as on a card. The CPU's own kernels for narrow types are many times
# slower, or keep narrow statistics. Each result has the type of the argument named here, or stays FP32 for None.
_IN_FLOAT: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(
        "mm addmm addmm_ bmm baddbmm baddbmm_ addbmm addbmm_ addmv addmv_ _addmm_activation dot convolution "
        "_convolution convolution_backward".split(),
        (),
    ),
    **dict.fromkeys(
        "native_layer_norm native_batch_norm _native_batch_norm_legit _batch_norm_with_update _fused_rms_norm".split(),
        ("input", None, None, None),
    ),
    **dict.fromkeys(
        "native_layer_norm_backward native_batch_norm_backward batch_norm_backward _fused_rms_norm_backward".split(),
        ("input", "weight", "weight"),
    ),
    **{f"grid_sampler_{rank}d{suffix}": () for rank in (2, 3) for suffix in ("", "_backward")},
    "_thnn_fused_lstm_cell": (),
    "_thnn_fused_lstm_cell_backward_impl": (),
    "_thnn_fused_gru_cell": (),
    "_thnn_fused_gru_cell_backward": (),
}

# Compiled code counts on the layouts and types of their results, so their meta kernels give those.
LAID_OUT_BY_META = frozenset(attention.KERNELS)


def _in_float(kernel: Kernel, written: list[str], like: tuple[str | None, ...], /, **arguments: Any) -> Any:
    narrow: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def widened(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype in _WIDER and id(tensor) not in narrow:
            narrow[id(tensor)] = tensor, tensor.to(_WIDER[tensor.dtype])
        return narrow[id(tensor)][1] if id(tensor) in narrow else tensor

    wide = {name: tensors.each(widened, value) for name, value in arguments.items()}
    if not narrow:
        return kernel(**arguments)
    results = kernel(**wide)
    for tensor in tensors.flattened([arguments.get(name) for name in written]):
        if id(tensor) in narrow:
            values = narrow[id(tensor)][1]
            (tensor if tensor.shape == values.shape else tensor.resize_(values.shape)).copy_(values)
    origins = {id(values): tensor for tensor, values in narrow.values()}
    first = next(iter(origins.values())).dtype.to_real()

    def narrowed(result: torch.Tensor, name: str | None = "") -> torch.Tensor:
        if id(result) in origins or name is None or result.dtype not in _WIDER.values():
            return origins.get(id(result), result)
        model = arguments.get(name)
        is_kept = any(result is value for value in arguments.values()) or arguments.get("dtype") is not None
        dtype = model.dtype if model is not None else torch.complex32 if result.is_complex() else first
        return result if is_kept else result.to(dtype)

    if like:
        return tuple(
            None if result is None else narrowed(result, name) for result, name in zip(results, like, strict=False)
        )
    return tensors.each(narrowed, results)


def _with_one_type(kernel: Kernel, base: str, /, **arguments: Any) -> Any:
    """Computing in FP32 must not let through what a card refuses."""
    types = [value.dtype for value in arguments.values() if isinstance(value, torch.Tensor)]
    if other := next((dtype for dtype in types if dtype != types[0]), None):
        raise RuntimeError(f"the operands of aten::{base} must have the same dtype, but got {types[0]} and {other}")
    return kernel(**arguments)


def _in_any_type(kernel: Kernel, written: list[str], /, **arguments: Any) -> Any:
    """CUDA has kernels for some narrow types that the CPU lacks."""
    try:
        return kernel(**arguments)
    except RuntimeError as error:
        if not _LACKS_TYPE.search(str(error)):
            raise
    return _in_float(kernel, written, (), **arguments)


def _softmax(op: Any, /, self: torch.Tensor, dim: int, half_to_float: bool, **out: Any) -> Any:
    return op(self.float() if half_to_float else self, dim, False, **out)


def _softmax_backward(
    op: Any, /, grad_output: torch.Tensor, output: torch.Tensor, dim: int, input_dtype: Any, **out: Any
) -> Any:
    (into,), output = out.values(), output.to(grad_output.dtype)
    if input_dtype == output.dtype:
        return op(grad_output, output, dim, input_dtype, **out)
    return into.resize_(output.shape).copy_(op.overloadpacket(grad_output, output, dim, output.dtype))


def _with_result_type(op: Any, /, out_dtype: torch.dtype, out: torch.Tensor | None = None, **arguments: Any) -> Any:
    wide = {name: tensors.each(torch.Tensor.float, value) for name, value in arguments.items()}
    result = op.overloadpacket.default(**wide).to(out_dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _rms_norm_backward(
    grad_out: torch.Tensor,
    input: torch.Tensor,
    normalized_shape: list[int],
    rstd: torch.Tensor,
    weight: torch.Tensor | None,
    output_mask: list[bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    inner = tuple(range(-len(normalized_shape), 0))
    rstd = rstd.reshape(input.shape[: inner[0]] + (1,) * len(inner))
    normalised, scaled_grad = input * rstd, grad_out if weight is None else grad_out * weight
    grad_input = rstd * (scaled_grad - normalised * (scaled_grad * normalised).mean(inner, keepdim=True))
    grad_weight = (grad_out * normalised).sum_to_size(normalized_shape) if output_mask[1] else None
    return grad_input if output_mask[0] else None, grad_weight


_OWN: dict[str, Kernel] = {
    **attention.KERNELS,
    **recurrent.KERNELS,
    **scaled.KERNELS,
    "_fused_rms_norm_backward": _rms_norm_backward,
}
_AROUND: dict[str, Kernel] = {
    "_softmax.out": _softmax,
    "_log_softmax.out": _softmax,
    "_softmax_backward_data.out": _softmax_backward,
    "_log_softmax_backward_data.out": _softmax_backward,
    **{
        f"{base}.{form}": _with_result_type
        for base in ("mm", "bmm", "addmm", "baddbmm")
        for form in ("dtype", "dtype_out")
    },
}


def kernel_for(name: str, op: Any) -> Kernel | None:
    base = name.partition(".")[0]
    if name in _AROUND:
        return functools.partial(_AROUND[name], op)
    if name not in _OWN and not torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{name}", "CPU"):
        return None
    kernel = _OWN.get(name, op)
    written = [formal.name for formal in op._schema.arguments if formal.is_write or formal.name.startswith("running_")]
    if base not in _IN_FLOAT:
        return functools.partial(_in_any_type, kernel, written)
    kernel = functools.partial(_in_float, kernel, written, _IN_FLOAT[base])
    return kernel if _IN_FLOAT[base] else functools.partial(_with_one_type, kernel, base)

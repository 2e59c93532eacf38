"""Products of fp8 matrices, with a scale for each tensor, row or block. The CPU's kernels have only the first."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_BLOCK = 128
# Of `ScalingType`: the recipes for a tensor, a row, 1 by 128 and 128 by 128.
_RECIPES = (0, 1, 4, 5)


def _dequantised(matrix: Tensor, scale: Tensor) -> Tensor:
    """The depth is the matrix's second dimension, and the scale's."""
    if scale.dtype != torch.float32:
        raise NotImplementedError(f"softwarp cannot run aten::_scaled_mm with scales of {scale.dtype}")
    scale = scale.reshape(1, 1) if scale.numel() == 1 else scale.reshape(len(scale), -1)
    for dimension, size in enumerate(matrix.shape):
        if scale.shape[dimension] not in (1, size):
            scale = scale.repeat_interleave(_BLOCK, dimension).narrow(dimension, 0, size)
    return matrix.float() * scale


def _product(
    self: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    if self.stride(1) != 1 or mat2.stride(0) != 1:
        raise RuntimeError("Only multiplication of row-major and column-major matrices is supported by cuBLASLt")
    result = _dequantised(self, scale_a) @ _dequantised(mat2.T, scale_b.T if scale_b.dim() == 2 else scale_b).T
    result = result if bias is None else result + bias
    dtype = out.dtype if out is not None else out_dtype or self.dtype
    if dtype.itemsize == 1:
        limit = torch.finfo(dtype).max
        result = (result if scale_result is None else result * scale_result).clamp(-limit, limit)
    return result.to(dtype) if out is None else out.resize_(result.shape).copy_(result)


def _product_by_recipe(
    scale_a: list[Tensor],
    recipe_a: list[int],
    swizzle_a: list[int],
    scale_b: list[Tensor],
    recipe_b: list[int],
    swizzle_b: list[int],
    contraction_dim: list[int] | None = None,
    **rest: Any,
) -> Tensor:
    is_plain = len(scale_a) == len(scale_b) == 1 and not any(swizzle_a + swizzle_b) and not contraction_dim
    if not is_plain or not {*recipe_a, *recipe_b} <= {*_RECIPES}:
        raise NotImplementedError(f"softwarp cannot run aten::_scaled_mm_v2 with the recipes {recipe_a} and {recipe_b}")
    # This form has the depth first in the scales of square blocks, and second in B's scales of 1 by 128.
    (a,), (b,) = scale_a, scale_b
    return _product(scale_a=a.T if recipe_a == [5] else a, scale_b=b.T if recipe_b == [4] else b, **rest)


KERNELS: dict[str, Callable[..., Any]] = {
    "_scaled_mm": _product,
    "_scaled_mm.out": _product,
    "_scaled_mm_v2": _product_by_recipe,
    "_scaled_mm_v2.out": _product_by_recipe,
}

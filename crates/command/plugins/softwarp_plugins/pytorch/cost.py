"""The arithmetic of the operators that have much of it. The time of the others follows from their bytes alone."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..runtime import Arithmetic

Arguments = dict[str, Any]
# From the arguments and the results: the multiply-adds.
Products = Callable[[Arguments, Any], float]

_BY_TYPE = {
    torch.float16: Arithmetic.TENSOR_FP16,
    torch.bfloat16: Arithmetic.TENSOR_BF16,
    torch.float64: Arithmetic.TENSOR_FP64,
    torch.complex128: Arithmetic.TENSOR_FP64,
    torch.float8_e4m3fn: Arithmetic.TENSOR_FP8,
    torch.float8_e5m2: Arithmetic.TENSOR_FP8,
    torch.int8: Arithmetic.TENSOR_INT8,
}
# The fused kernels reach about this share of a matrix product's rate. It is a guess.
_ATTENTION_EFFICIENCY = 0.7


def _product(left: str, right: str) -> tuple[str, Products]:
    return left, lambda given, _: given[left].numel() * given[right].shape[-1]


def _convolution(given: Arguments, output: torch.Tensor) -> float:
    return float((given["input"] if given["transposed"] else output).numel() * math.prod(given["weight"].shape[1:]))


def _attention(passes: float) -> tuple[str, Products]:
    def products(given: Arguments, _: Any) -> float:
        query, key, value = given["query"], given["key"], given["value"]
        scores = math.prod(query.shape[:-1]) * key.shape[-2] / (2 if given.get("is_causal") else 1)
        return float(passes * scores * (query.shape[-1] + value.shape[-1]) / _ATTENTION_EFFICIENCY)

    return "query", products


# By operator: the argument whose type counts, and its multiply-adds.
_PRODUCTS: dict[str, tuple[str, Products]] = {
    **dict.fromkeys(("mm", "bmm", "_int_mm", "_scaled_mm", "_scaled_mm_v2", "_grouped_mm"), _product("self", "mat2")),
    **dict.fromkeys(("addmm", "addmm_", "_addmm_activation"), _product("mat1", "mat2")),
    **dict.fromkeys(("baddbmm", "baddbmm_", "addbmm", "addbmm_"), _product("batch1", "batch2")),
    **dict.fromkeys(("convolution", "_convolution"), ("weight", _convolution)),
    "convolution_backward": (
        "weight",
        lambda given, _: _convolution(given, given["grad_output"]) * sum(given["output_mask"][:2]),
    ),
    **{f"_scaled_dot_product_{kind}_attention": _attention(1) for kind in ("flash", "efficient", "cudnn")},
    **{f"_scaled_dot_product_{kind}_attention_backward": _attention(2.5) for kind in ("flash", "efficient", "cudnn")},
}


def _allows_tf32(base: str) -> bool:
    backend = torch.backends.cudnn.conv if "convolution" in base else torch.backends.cuda.matmul
    return bool(backend.fp32_precision == "tf32")


def counter(base: str) -> Callable[[Arguments, Any], tuple[Arithmetic, int]] | None:
    if base not in _PRODUCTS:
        return None
    typed, products = _PRODUCTS[base]

    def count(given: Arguments, results: Any) -> tuple[Arithmetic, int]:
        dtype = given[typed].dtype
        arithmetic = _BY_TYPE.get(dtype) or (Arithmetic.TENSOR_TF32 if _allows_tf32(base) else Arithmetic.FP32)
        return arithmetic, int(products(given, results) * (8 if dtype.is_complex else 2))

    return count

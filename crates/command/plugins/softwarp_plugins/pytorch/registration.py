"""Puts our kernels in the dispatcher."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from . import dispatch, layouts

# Their CUDA kernels only allocate, make views, copy or choose, so they stay.
_KEPT = frozenset(
    "empty empty_strided resize_ set_ as_strided view _reshape_alias view_as_real view_as_complex unfold record_stream "
    "_local_scalar_dense is_set_to _efficientzerotensor _fused_sdp_choice _nested_view_from_buffer "
    "_use_cudnn_ctc_loss _use_miopen_ctc_loss".split()
)
# These have one kernel for all devices, which launches without the dispatcher, or picks an operator of cuDNN's.
_ALSO_REPLACED = "convolution _convolution convolution_backward ldexp.Tensor ldexp.out mode.values".split()

_library = torch.library.Library("aten", "IMPL")


def _registered(key: str) -> list[str]:
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return [name.removeprefix("aten::") for name in names if name.startswith("aten::")]


def _replace(name: str, key: str, kernel: Callable[..., Any]) -> None:
    # `Library.impl` would take a second for them all.
    _library.m.impl(name, key, kernel, False)


def replace_kernels() -> None:
    with warnings.catch_warnings():
        # PyTorch warns of the first kernel that replaces another.
        warnings.simplefilter("ignore")
        for name in dict.fromkeys(_registered("CUDA") + _ALSO_REPLACED):
            if name.startswith(layouts.MAKERS):
                _replace(name, "CUDA", functools.partial(layouts.run, name, "CUDA"))
            elif name.partition(".")[0] not in _KEPT:
                _replace(name, "CUDA", functools.partial(dispatch.run, name))
        _replace("copy_", "CUDA", dispatch.copy)
        for key in layouts.KEYS:
            for name in _registered(key):
                if not layouts.keeps(name):
                    _replace(name, key, functools.partial(layouts.run, name, key))

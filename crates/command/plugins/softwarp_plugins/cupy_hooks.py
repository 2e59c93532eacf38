"""CuPy's modules for CUB, Thrust and `Generator` have NVIDIA's static runtime, and ignore its failures.

Reductions and scans have another path in CuPy. Sorting becomes a host routine, and the rest raises.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NoReturn

import numpy

from . import runtime, script_lines
from .runtime import Operands, Usage


def adapt(cupy: ModuleType) -> None:
    accelerator = cupy._core._accelerator
    for kind in "routine", "reduction", "elementwise":
        getattr(accelerator, f"set_{kind}_accelerators")([])
    cub, thrust = sys.modules["cupy.cuda.cub"], sys.modules["cupy.cuda.thrust"]
    for name in dir(cub):
        if name.startswith(("device_", "cub_")):
            setattr(cub, name, _refusal(f"cupy.cuda.cub.{name}", "leave CUB out of the accelerators"))
    vars(thrust).update(sort=_sort, argsort=_argsort, lexsort=_lexsort)
    for name in "default_rng", "XORWOW", "MRG32k3a", "Philox4x3210":
        setattr(cupy.random, name, _refusal(f"cupy.random.{name}", "cupy.random's functions and RandomState work"))
    if runtime.IS_CHECKED:
        # With no pool, each array has exact bounds and starts undefined.
        cupy.cuda.set_allocator(None)
        runtime.announce_allocator(sys.modules["cupy_backends.cuda.api.runtime"].__file__ or "", caches=False)
    script_lines.report()


def _refusal(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError(f"softwarp cannot run {name}, which has NVIDIA's static runtime; {advice}")

    return refuse


def _array(operands: Operands, usage: Usage, address: int, dtype: Any, shape: Sequence[int]) -> Any:
    count, size = math.prod(shape), numpy.dtype(dtype).itemsize
    host = operands.host_address(usage, address, size, [count], [1])
    return numpy.frombuffer((ctypes.c_char * (count * size)).from_address(host), dtype).reshape(shape)


def _run(name: str, body: Callable[[Operands], None]) -> None:
    cuda = sys.modules["cupy"].cuda
    stream = cuda.get_current_stream()
    is_captured = stream.ptr != 0 and stream.is_capturing()
    if status := runtime.run_routine(cuda.runtime.getDevice(), stream.ptr, name.encode(), body, is_captured):
        raise cuda.runtime.CUDARuntimeError(status)


def _order(values: Any, descending: bool) -> Any:
    """Stable, and with NaN last in both directions."""
    key = values if not descending else -values if values.dtype.kind in "fc" else ~values
    return key.argsort(kind="stable")


def _sort(dtype: Any, data: int, keys: int, shape: Sequence[int], descending: bool = False) -> None:
    def body(operands: Operands) -> None:
        values = _array(operands, Usage.UPDATE, data, dtype, shape)
        values[...] = numpy.take_along_axis(values, _order(values, descending), -1)

    _run("thrust::sort", body)


def _argsort(dtype: Any, indices: int, data: int, keys: int, shape: Sequence[int], descending: bool = False) -> None:
    def body(operands: Operands) -> None:
        order = _order(_array(operands, Usage.READ, data, dtype, shape), descending)
        _array(operands, Usage.WRITE, indices, numpy.intp, shape)[...] = order

    _run("thrust::argsort", body)


def _lexsort(dtype: Any, indices: int, keys: int, key_count: int, length: int) -> None:
    def body(operands: Operands) -> None:
        order = numpy.lexsort(_array(operands, Usage.READ, keys, dtype, (key_count, length)))
        _array(operands, Usage.WRITE, indices, numpy.intp, (length,))[...] = order

    _run("thrust::lexsort", body)

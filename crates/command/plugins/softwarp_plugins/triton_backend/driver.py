"""NVIDIA's driver for Triton, with CPU tensors in place of CUDA's."""

import copy
import sys
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from triton.backends.nvidia import driver as nvidia

from . import device


class _OnDevice:
    """A CPU tensor that gives its device address."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def data_ptr(self) -> int:
        return device.address_of(self.tensor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tensor, name)


def _for_device(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if isinstance(value, tuple):
        return tuple(map(_for_device, value))
    if torch and isinstance(value, torch.Tensor):
        return _OnDevice(value) if value.is_cpu else value
    if torch and isinstance(getattr(value, "base", None), torch.Tensor):
        # A tensor descriptor, or a tensor seen as another type.
        value = copy.copy(value)
        value.base = _for_device(value.base)
    return value


class _Launcher(nvidia.CudaLauncher):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        launch: Callable[..., None] = self.launch

        def launch_on_device(*arguments: Any) -> None:
            *head, scratch, profile_scratch, annotations, signature, values = arguments
            scratches, values = _for_device((scratch, profile_scratch)), _for_device(tuple(values))
            device.run_to_end(lambda: launch(*head, *scratches, annotations, signature, values))

        self.launch: Callable[..., None] = launch_on_device


def _benchmark(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """As `triton.testing.do_bench`. Simulated time repeats, so one run is enough. It is the host's if no kernel ran."""
    for tensor in grad_to_none or ():
        tensor.grad = None
    kernels, host = device.kernel_milliseconds(), time.perf_counter()
    fn()
    milliseconds = device.kernel_milliseconds() - kernels or 1e3 * (time.perf_counter() - host)
    if quantiles is not None:
        return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" else milliseconds


class Driver(nvidia.CudaDriver):
    def __init__(self) -> None:
        import triton.testing

        device.start()
        self.utils = nvidia.CudaUtils()
        self.launcher_cls = _Launcher
        self.get_device_capability = self._get_device_capability
        self.get_current_stream = self._get_current_stream
        self.get_current_device = self._get_current_device
        self.set_current_device = self._set_current_device
        # Its own would repeat a kernel thousands of times.
        triton.testing.do_bench = _benchmark

    @staticmethod
    def is_active() -> bool:
        return True

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> ModuleType:
        return device

    def get_benchmarker(self) -> Callable[..., float | list[float]]:
        return _benchmark

    def get_empty_cache_for_benchmark(self) -> None:
        """`softwarp profile --flush-caches` empties the simulated ones."""

    def clear_cache(self, cache: None) -> None:
        """As above."""

    def allocate_default_profile_scratch(self, size: int, alignment: int, stream: object) -> Any:
        import torch

        return torch.zeros(size, dtype=torch.int8)

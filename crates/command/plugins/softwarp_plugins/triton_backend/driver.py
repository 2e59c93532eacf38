"""NVIDIA's or AMD's driver for Triton, with CPU tensors in place of the GPU's."""

import copy
import os
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..pytorch import has_cuda_build
from ..runtime import IS_AMD
from . import device, vendor

_HAS_CUDA_PYTORCH = has_cuda_build()
# NVIDIA's own driver works with that. Triton loads every backend before it chooses one.
if _HAS_CUDA_PYTORCH and os.environ.get("TRITON_DEFAULT_BACKEND") == "softwarp":
    os.environ["TRITON_DEFAULT_BACKEND"] = "nvidia"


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


class _Launcher(vendor.Launcher):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        launch: Callable[..., None] = self.launch

        def launch_on_device(*arguments: Any) -> None:
            # The scratch buffers are among the others.
            *others, annotations, signature, values = arguments
            moved = [_for_device(other) if hasattr(other, "data_ptr") else other for other in others]
            values = _for_device(tuple(values))
            device.run_to_end(lambda: launch(*moved, annotations, signature, values))

        self.launch: Callable[..., None] = launch_on_device


class Driver(vendor.Driver):
    def __init__(self) -> None:
        device.start()
        self.utils = vendor.Utils()
        self.launcher_cls = _Launcher
        if IS_AMD:
            self.get_current_stream = lambda index: 0
            self.get_current_device, self.set_current_device = device.current_hip_device, device.set_hip_device
        else:
            self.get_device_capability = self._get_device_capability
            self.get_current_stream = self._get_current_stream
            self.get_current_device = self._get_current_device
            self.set_current_device = self._set_current_device

    @staticmethod
    def is_active() -> bool:
        return not _HAS_CUDA_PYTORCH

    def time_once(self, run: Callable[[], None]) -> float:
        """The milliseconds of its kernels, or of the host if none ran."""
        kernels, host = device.kernel_milliseconds(), time.perf_counter()
        run()
        return device.kernel_milliseconds() - kernels or 1e3 * (time.perf_counter() - host)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> ModuleType:
        return device

    def get_empty_cache_for_benchmark(self) -> None:
        """`softwarp profile --flush-caches` empties the simulated ones."""

    def clear_cache(self, cache: None) -> None:
        """As above."""

    def allocate_default_profile_scratch(self, size: int, alignment: int, stream: object) -> Any:
        import torch

        return torch.zeros(size, dtype=torch.int8)

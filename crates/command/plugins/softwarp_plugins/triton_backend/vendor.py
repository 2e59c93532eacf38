"""The classes of Triton's own driver for the GPU. Triton allows only one driver among the names of `driver.py`."""

from ..runtime import IS_AMD

if IS_AMD:
    from triton.backends.amd.driver import HIPDriver as Driver
    from triton.backends.amd.driver import HIPLauncher as Launcher
    from triton.backends.amd.driver import HIPUtils as Utils
else:
    from triton.backends.nvidia.driver import CudaDriver as Driver
    from triton.backends.nvidia.driver import CudaLauncher as Launcher
    from triton.backends.nvidia.driver import CudaUtils as Utils

__all__ = ["Driver", "Launcher", "Utils"]

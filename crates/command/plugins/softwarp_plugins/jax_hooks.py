"""JAX compiles its kernels to PTX, and needs only to be told that there is a GPU and how to build for it."""

import os
from types import ModuleType

_XLA_FLAGS = (
    # Only then does a cubin keep its PTX.
    "--xla_gpu_generate_line_info",
    # It would run each candidate many times.
    "--xla_gpu_autotune_level=0",
    # XLA's own kernels for these have no PTX that the GPU can run, so it has to generate some.
    "--xla_gpu_enable_cub_radix_sort=false",
    "--xla_disable_hlo_passes=topk-specializer",
)


def adapt(hardware_utils: ModuleType) -> None:
    """It comes before JAX starts any backend."""
    vars(hardware_utils)["has_visible_nvidia_gpu"] = lambda: True
    # The user's own flags come later, and win.
    os.environ["XLA_FLAGS"] = " ".join([*_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")]).strip()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

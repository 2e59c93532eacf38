"""Runs, profiles and checks CUDA, HIP and Vulkan programs on a simulated GPU.

>>> report = softwarp.profile("app.cu", gpu="a100")
>>> report.launches[0].cycles
"""

from typing import Any

from ._command import Error, check, profile, run
from ._report import Finding, Launch, Location, Report, load

__all__ = ["Error", "Finding", "Launch", "Location", "Report", "check", "load", "profile", "run"]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext softwarp` calls this."""
    from ._magic import cuda

    shell.register_magic_function(cuda, "cell")

"""Runs PyTorch's CUDA wheels, which hold no PTX.

Each built-in operator's CUDA kernel is replaced by a host routine that runs its CPU kernel over the device's storage.
Tensors, streams, events and graphs stay PyTorch's own, so the user's kernels run as they would on a card.
"""

import importlib.util
import os
import pathlib
import re
from types import ModuleType

# This uses calls of `torch._C` that PyTorch does not keep stable.
TESTED_VERSIONS = ("2.15", "2.16")


def has_cuda_build() -> bool:
    """It does not import PyTorch."""
    spec = importlib.util.find_spec("torch")
    file = pathlib.Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(file and file.exists() and re.search(rb"^cuda\b.*= *['\"]\d", file.read_bytes(), re.MULTILINE))


def adapt(torch: ModuleType) -> None:
    if not torch.version.cuda:
        return
    from .. import runtime, script_lines

    if os.environ.get("SOFTWARP_PYTORCH_KERNELS") == "1":
        script_lines.report()
        return
    is_tested = ".".join(torch.__version__.split(".")[:2]) in TESTED_VERSIONS
    advice = f"softwarp knows the internals of PyTorch {' and '.join(TESTED_VERSIONS)}, and this is {torch.__version__}"
    try:
        from . import allocator, registration, settings

        registration.replace_kernels()
        settings.adapt()
        if runtime.IS_CHECKED:
            allocator.expose_each_tensor()
    except (AttributeError, TypeError, RuntimeError) as error:
        if is_tested:
            raise
        runtime.note(f"{advice}, whose CUDA operators it cannot run ({error}); install one of those")
        return
    if not is_tested:
        runtime.note(f"{advice}; if an operator fails, install one of those")
    script_lines.report()

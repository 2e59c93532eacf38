"""Packages load NVIDIA's libraries from their wheels by path, which would get past the ones that softwarp preloads."""

import functools
import os
from types import ModuleType
from typing import Any


def adapt(ctypes: ModuleType) -> None:
    ours, load = os.environ.get("SOFTWARP_SHIMS", "").split(), ctypes.CDLL.__init__

    @functools.wraps(load)
    def load_ours(library: Any, name: Any, *arguments: Any, **options: Any) -> None:
        file = os.path.basename(os.fsdecode(name)) if isinstance(name, str | bytes | os.PathLike) else ""
        # A file may have more of its version in its name than its soname has.
        soname = next((soname for soname in ours if f"{file}.".startswith(f"{soname}.")), name)
        load(library, soname, *arguments, **options)

    ctypes.CDLL.__init__ = load_ours

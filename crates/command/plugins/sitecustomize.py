"""Python runs this as it starts.

The GPU packages call no entry point early enough, so their imports are watched. So are the files of a sweep's point.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType

# By module: the plugin whose `adapt` gets it once it has been imported.
_PLUGINS = {
    "ctypes": "ctypes_hooks",
    "cuda.bindings.cyruntime": "bindings_hooks",
    "cupy": "cupy_hooks",
    "jax._src.hardware_utils": "jax_hooks",
    "numba.cuda.dispatcher": "numba_hooks",
    "torch": "pytorch",
    "torch._inductor.runtime.triton_heuristics": "inductor_hooks",
    "torch.utils.cpp_extension": "extension_hooks",
    "triton.testing": "triton_hooks",
}


class _Watcher:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _PLUGINS:
            return None
        # A program may only ask whether the module exists, so this stays for the import that follows.
        finders = (finder for finder in sys.meta_path if finder is not _Watcher)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                importlib.import_module(f"softwarp_plugins.{_PLUGINS[name]}").adapt(module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _Watcher)
if _list_file := os.environ.get("SOFTWARP_LOADED_FILES"):
    from softwarp_plugins import loaded_files

    loaded_files.report_at_exit(_list_file)
_run_the_one_that_this_hides()

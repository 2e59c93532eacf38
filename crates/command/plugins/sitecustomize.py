"""Python runs this as it starts.

Numba calls no entry point before it compiles a kernel, so its import is watched. So are the files of a sweep's point.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType


class _Watcher:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "numba.cuda.dispatcher":
            return None
        sys.meta_path.remove(_Watcher)
        spec = importlib.util.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                from softwarp_plugins import numba_hooks

                execute(module)
                numba_hooks.adapt(module)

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

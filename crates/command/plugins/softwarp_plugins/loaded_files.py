"""Tells a sweep which files this process has imported or read, so that it notices when one changes."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from typing import Any

# It goes before the path of a module that was replaced after its import.
REPLACED_MARK = "!"


def report_at_exit(list_file: str) -> None:
    imported: set[str] = set()
    read: set[str] = set()
    written: set[str] = set()
    versions: dict[str, int | None] = {}
    start = os.getcwd()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import":
            imported.add(arguments[0].partition(".")[0])
        elif event == "exec" and os.path.isabs(file := getattr(arguments[0], "co_filename", "")):
            versions[file] = _change_time(file)
        elif event == "open" and not isinstance(arguments[0], int):
            # An error here would become that of the program's own call.
            with contextlib.suppress(OSError, TypeError, ValueError):
                path = os.path.abspath(os.fsdecode(arguments[0]))
                if arguments[2] & (os.O_ACCMODE | os.O_TRUNC) == os.O_RDONLY and path not in written:
                    read.add(path)
                elif arguments[2] & (os.O_TRUNC | os.O_EXCL):
                    written.add(path)

    def report() -> None:
        # The list is gone if this process has outlived its point.
        if not os.path.exists(list_file):
            return
        folders = [os.path.abspath(folder) for folder in [*sys.path[:1], *_python_path()]]
        paths = _modules() | _hiding(set(imported), folders) | _within(set(read), [start, *folders[:1]])
        replaced = {file for file, then in list(versions.items()) if then and _change_time(file) not in (then, None)}
        paths |= {REPLACED_MARK + file for file in replaced - written}
        with open(list_file, "ab", buffering=0) as output:
            output.write(b"".join(os.fsencode(path) + b"\0" for path in paths))

    sys.addaudithook(watch)
    atexit.register(report)


def _change_time(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns
    except (OSError, ValueError):
        return None


def _python_path() -> list[str]:
    return [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _modules() -> set[str]:
    """Asking a lazy module for an attribute would load it, so its dictionary is read."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]
    files = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    return {os.path.abspath(file) for file in files if isinstance(file, str)}


def _hiding(names: set[str], folders: list[str]) -> set[str]:
    """Where a new module would be found before one that was imported, or sought in vain."""
    stems = [os.path.join(folder, name) for folder in folders for name in names]
    return {path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py") if not os.path.exists(path)}


def _within(paths: set[str], folders: list[str]) -> set[str]:
    """The project's own files, without bytecode and what hidden folders such as caches hold."""

    def is_own(path: str, folder: str) -> bool:
        parts = os.path.relpath(path, folder).split(os.sep)
        return folder != os.sep and not any(part.startswith(".") or part == "__pycache__" for part in parts)

    return {path for path in paths if not os.path.isdir(path) and any(is_own(path, folder) for folder in folders)}

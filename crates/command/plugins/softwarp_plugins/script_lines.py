"""Gives findings and profiles the line of the user's script, in place of a framework's own."""

import atexit
import ctypes
import functools
import os
import sys
import sysconfig
import threading
from types import FrameType
from typing import Any

from .runtime import IS_CHECKED, IS_PROFILED, library

_FOREIGN_FOLDERS = (os.path.dirname(__file__), sysconfig.get_path("stdlib"))


@functools.cache
def _users_file(name: str) -> bytes | None:
    """Being cached, the name lasts for the library to read."""
    is_installed = "site-packages" in name or "dist-packages" in name or name.startswith(_FOREIGN_FOLDERS)
    is_generated = name.startswith(("<", os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "<"))
    return None if is_installed or is_generated else os.fsencode(os.path.abspath(name))


def _innermost(frame: FrameType | None) -> FrameType | None:
    while frame and not _users_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_char_p))
def _line(file: Any) -> int:
    # A framework's own threads work for the main one.
    frame = _innermost(sys._getframe()) or _innermost(sys._current_frames().get(threading.main_thread().ident or 0))
    if not frame:
        return 0
    file[0] = _users_file(frame.f_code.co_filename)
    return frame.f_lineno or 0


def report() -> None:
    if not (IS_CHECKED or IS_PROFILED):
        return
    names = "PyGILState_Ensure", "PyGILState_Release", "PyErr_Fetch", "PyErr_Restore"
    functions = (ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p) for name in names)
    library.softwarp_set_script_line(_line, (ctypes.c_void_p * len(names))(*functions))
    atexit.register(library.softwarp_set_script_line, None, None)

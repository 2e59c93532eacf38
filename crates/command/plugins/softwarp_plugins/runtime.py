"""What plugins ask of softwarp's library. `crates/libraries/src/frameworks.rs` has the other side."""

import array
import ctypes
import enum
import itertools
import json
import os
import traceback
from collections.abc import Callable, Sequence

library = ctypes.CDLL(None)
_settings = json.loads(os.environ.get("SOFTWARP_SETTINGS", "{}"))
IS_CHECKED = _settings.get("checking") is not None
SEEKS_NAN = IS_CHECKED and _settings["checking"]["first_nan"]
IS_AMD = _settings.get("gpu", {}).get("amd") is not None
IS_PROFILED = _settings.get("profiling") is not None


class Usage(enum.IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2
    # A read or an update of only the elements that an index selects.
    GATHER = 3
    SCATTER = 4


class Arithmetic(enum.IntEnum):
    FP32 = 0
    FP64 = 1
    TENSOR_FP64 = 2
    TENSOR_TF32 = 3
    TENSOR_FP16 = 4
    TENSOR_BF16 = 5
    TENSOR_FP8 = 6
    TENSOR_INT8 = 7


class Floats(enum.IntEnum):
    """The type in which `--first-nan` reads an operand."""

    NONE = 0
    F16 = 1
    BF16 = 2
    F32 = 3
    F64 = 4


class BadOperand(Exception):
    """The library has reported it as a fault."""


class Operands:
    """One run of a host routine. Under `check`, a repeat tries other values in its operands' undefined bytes."""

    def __init__(self, handle: int, is_repeat: bool) -> None:
        self.handle, self.is_repeat = handle, is_repeat

    def host_address(
        self,
        usage: Usage,
        address: int,
        size: int,
        shape: Sequence[int],
        strides: Sequence[int],
        floats: Floats = Floats.NONE,
    ) -> int:
        dimensions = array.array("Q", (*shape, *strides)).tobytes()
        found: int | None = library.softwarp_operand(self.handle, usage, address, size, len(shape), dimensions, floats)
        if found is None:
            raise BadOperand
        return found

    def count(self, arithmetic: Arithmetic, operations: int) -> None:
        library.softwarp_count(self.handle, arithmetic, operations)


_POINTER, _NUMBER = ctypes.c_void_p, ctypes.c_uint64
_Body = ctypes.CFUNCTYPE(ctypes.c_bool, _NUMBER, _POINTER, ctypes.c_bool)
library.softwarp_run_routine.argtypes = [ctypes.c_uint32, _POINTER, ctypes.c_char_p, _Body, _NUMBER]
library.softwarp_operand.argtypes = [_POINTER, _NUMBER, _NUMBER, _NUMBER, _NUMBER, ctypes.c_char_p, _NUMBER]
library.softwarp_operand.restype = _POINTER
library.softwarp_count.argtypes = [_POINTER, _NUMBER, _NUMBER]
library.cudaGetErrorString.restype = ctypes.c_char_p

# By number: a routine's body, and where its exception goes unless a graph runs it.
_routines: dict[int, tuple[Callable[[Operands], None], list[BaseException] | None]] = {}
_numbers = itertools.count()


@_Body
def _run_body(number: int, handle: int, is_repeat: bool) -> bool:
    body, raised = _routines[number]
    try:
        body(Operands(handle, is_repeat))
    except BaseException as error:
        if is_repeat:
            return False
        if raised is not None:
            raised.append(error)
        elif not isinstance(error, BadOperand):
            traceback.print_exc()
        return False
    return True


def run_routine(device: int, stream: int, name: bytes, body: Callable[[Operands], None], is_captured: bool) -> int:
    """Runs `body` at its turn in the stream, or at each launch of the graph. Gives CUDA's status."""
    number, raised = next(_numbers), list[BaseException]()
    _routines[number] = body, None if is_captured else raised
    try:
        status: int = library.softwarp_run_routine(device, stream, name, _run_body, number)
    finally:
        if not is_captured:
            del _routines[number]
    if raised:
        raise raised.pop()
    return status


def error_text(status: int) -> str:
    return str(library.cudaGetErrorString(status).decode())


def note(text: str) -> None:
    """Tells the user, once."""
    library.softwarp_note(text.encode())


def announce_allocator(file: str, caches: bool = True) -> None:
    """For a loaded library, by the end of its path. Under `check`, what it never frees is no leak.

    If `caches` is false its cache has been turned off, so its frees order nothing, as they would not on a card.
    """
    library.softwarp_announce_allocator(file.encode(), ctypes.c_bool(caches))

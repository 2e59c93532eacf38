"""The simulated device as Triton needs it: host storage as device memory, and a clock of the kernels' time."""

import ctypes
import functools
import weakref
from collections.abc import Callable
from typing import Any

from ..runtime import IS_AMD

_library = ctypes.CDLL(None)
_HIP_NAMES = {
    "cuInit": "hipInit",
    "cuEventCreate": "hipEventCreateWithFlags",
    "cuEventRecord": "hipEventRecord",
    "cuEventElapsedTime": "hipEventElapsedTime",
    "cuCtxSynchronize": "hipDeviceSynchronize",
    "cudaFree": "hipFree",
    "cudaGetErrorString": "hipGetErrorString",
    "softwarp_map_host": "softwarp_hip_map_host",
}
# By the address and the size of the host's storage.
_mapped: dict[tuple[int, int], int] = {}
_kernel_milliseconds = 0.0


def _function(name: str) -> Any:
    return getattr(_library, _HIP_NAMES.get(name, name) if IS_AMD else name)


def _call(name: str, *arguments: object) -> None:
    status = _function(name)(*arguments)
    if status != 0:
        describe = _function("cudaGetErrorString")
        describe.restype = ctypes.c_char_p
        raise RuntimeError(f"Triton Error [{'HIP' if IS_AMD else 'CUDA'}]: {describe(status).decode()}")


def start() -> None:
    _call("cuInit", 0)


def current_hip_device() -> int:
    index = ctypes.c_int()
    _call("hipGetDevice", ctypes.byref(index))
    return index.value


def set_hip_device(index: int) -> None:
    _call("hipSetDevice", index)


def address_of(tensor: Any) -> int:
    """Where kernels find a CPU tensor. They work on its own storage, which is timed as device memory."""
    storage = tensor.untyped_storage()
    start, size = key = storage.data_ptr(), storage.nbytes()
    if size == 0:
        return 0
    if key not in _mapped:
        address = ctypes.c_uint64()
        _call("softwarp_map_host", ctypes.byref(address), ctypes.c_uint64(start), ctypes.c_uint64(size))
        _mapped[key] = address.value
        weakref.finalize(storage, _unmap, key).atexit = False
    return int(_mapped[key] + tensor.data_ptr() - start)


def _unmap(key: tuple[int, int]) -> None:
    # The runtime's call, since any thread may drop a tensor. After a fault it fails, and no kernel runs any more.
    _function("cudaFree")(ctypes.c_uint64(_mapped.pop(key)))


@functools.cache
def _events() -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    events = ctypes.c_void_p(), ctypes.c_void_p()
    for event in events:
        _call("cuEventCreate", ctypes.byref(event), 0)
    return events


def run_to_end(launch: Callable[[], None]) -> None:
    """The host reads its tensors without asking, so a launch has to end before it goes on."""
    global _kernel_milliseconds
    (start, end), elapsed = _events(), ctypes.c_float()
    _call("cuEventRecord", start, None)
    launch()
    _call("cuEventRecord", end, None)
    _call("cuCtxSynchronize")
    _call("cuEventElapsedTime", ctypes.byref(elapsed), start, end)
    _kernel_milliseconds += elapsed.value


def kernel_milliseconds() -> float:
    """Of all launches so far. Under `softwarp profile` it is simulated time."""
    return _kernel_milliseconds


class Event:
    """As `torch.cuda.Event`, on the clock of the kernels' time."""

    def __init__(self, enable_timing: bool = False) -> None:
        self.milliseconds = 0.0

    def record(self, stream: object = None) -> None:
        self.milliseconds = _kernel_milliseconds

    def elapsed_time(self, end: "Event") -> float:
        return end.milliseconds - self.milliseconds


def synchronize(device: object = None) -> None:
    _call("cuCtxSynchronize")

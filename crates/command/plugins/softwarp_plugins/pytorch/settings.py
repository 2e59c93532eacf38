"""The parts of PyTorch that reach CUDA's kernels without the dispatcher."""

import ctypes
import functools
import importlib
from collections.abc import Sequence

import torch

from .. import runtime

_SPIN = b"""
.version 7.0
.target sm_70
.address_size 64
.entry spin_kernel(.param .u64 cycles) {
    .reg .u64 end, now;
    .reg .pred waits;
    ld.param.u64 end, [cycles];
    mov.u64 now, %clock64;
    add.u64 end, end, now;
again:
    mov.u64 now, %clock64;
    setp.lt.u64 waits, now, end;
    @waits bra again;
}
"""


def adapt() -> None:
    _keep_cudnn_off()
    _keep_nccl_out()
    torch._C._cuda_sleep = _sleep
    # TorchScript's fuser would compile its kernels to machine code alone. Their operators then run one by one.
    if allow_fusion := getattr(torch._C, "_jit_override_can_fuse_on_gpu", None):
        allow_fusion(False)
    # A thread of autograd's own would take turns with the script's, and bring a second pool of the CPU's threads.
    torch._C._set_multithreading_enabled(False)


def _keep_cudnn_off() -> None:
    """Its operators all have another form. A script may set the flag and read it back, to no other effect."""
    torch._C._set_cudnn_enabled(False)
    wanted = [True]

    def want(value: bool) -> None:
        wanted[0] = value

    torch._C._set_cudnn_enabled = want
    type(torch.backends.cudnn).enabled = torch.backends.ContextProp(lambda: wanted[0], want)


def _keep_nccl_out() -> None:
    """`DataParallel` then copies between the devices."""

    def broadcast(tensors: Sequence[torch.Tensor], devices: Sequence[int], _: int = 0) -> list[list[torch.Tensor]]:
        return [[tensor.detach().to(device) for tensor in tensors] for device in devices]

    importlib.import_module("torch.cuda.nccl").is_available = lambda tensors: False  # type: ignore[attr-defined]
    torch._C._broadcast_coalesced = broadcast
    torch._C._broadcast = lambda tensor, devices: [copy for (copy,) in broadcast([tensor], devices)]


def _call(name: str, *arguments: object) -> None:
    if status := getattr(runtime.library, name)(*arguments):
        raise RuntimeError(f"CUDA error: {runtime.error_text(status)}")


@functools.cache
def _spin_kernel() -> ctypes.c_void_p:
    library, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    _call("cudaLibraryLoadData", ctypes.byref(library), _SPIN, None, None, 0, None, None, 0)
    _call("cudaLibraryGetKernel", ctypes.byref(kernel), library, b"spin_kernel")
    return kernel


def _sleep(cycles: int) -> None:
    """`torch.cuda._sleep`, with which scripts hold a stream back."""
    stream, count = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), ctypes.c_uint64(max(0, cycles))
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(count))
    _call("cuLaunchKernel", _spin_kernel(), 1, 1, 1, 1, 1, 1, 0, stream, parameters, None)

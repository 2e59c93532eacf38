"""Our CUDA kernel for every operator: it checks the devices, and submits a call to the current stream."""

from typing import Any

import torch

from .. import runtime
from .call import Call
from .operator import Operator, describe

_KEYS = torch._C.DispatchKey
# The dispatcher has done these for the CUDA operator, and must not do them for the CPU's.
_DONE = torch._C.DispatchKeySet(_KEYS.AutocastCPU).add(_KEYS.AutocastCUDA).add(_KEYS.Python)
_Error = getattr(torch, "AcceleratorError", RuntimeError)


class Plain:
    """Within it, calls go to the kernels of their device, whatever modes the script has entered."""

    def __enter__(self) -> None:
        self.guards = (
            torch._C.DisableTorchFunction(),
            torch._C._AutoDispatchBelowADInplaceOrView(),
            torch._C._ExcludeDispatchKeyGuard(_DONE),
        )
        for guard in self.guards:
            guard.__enter__()

    def __exit__(self, *error: object) -> None:
        for guard in reversed(self.guards):
            guard.__exit__(*error)


def run(name: str, /, *positional: Any, **named: Any) -> Any:
    operator = describe(name)
    with Plain():
        arguments, given = operator.bind(positional, named)
        for formal in operator.wrapped:
            if isinstance(number := arguments.get(formal), int | float | complex):
                arguments[formal] = _wrapped(number, given[0])
        if operator.has_structured_form:
            return operator.op._op_dk(_KEYS.CompositeExplicitAutogradNonFunctional, **arguments)
        if not operator.kernel:
            raise NotImplementedError(f"softwarp cannot run aten::{name}, which exists only as NVIDIA's machine code")
        return submit(Call(operator, arguments, _common_device(operator, arguments, given)))


def _wrapped(number: complex, beside: torch.Tensor) -> torch.Tensor:
    widest = torch.complex128 if isinstance(number, complex) else torch.float64 if isinstance(number, float) else None
    return torch.tensor(number, dtype=widest, device="cpu").to(torch.result_type(beside, number))


def submit(call: Call) -> Any:
    index = call.device.index
    stream = torch._C._cuda_getCurrentRawStream(index)
    is_captured = index == torch._C._cuda_getDevice() and torch._C._cuda_isCurrentStreamCapturing()
    results = call.prepare_for_capture() if is_captured else None

    def body(operands: runtime.Operands) -> None:
        # A graph's launch is not within `run`.
        with Plain():
            call.run(operands)

    try:
        status = runtime.run_routine(index, stream, call.operator.label, body if is_captured else call.run, is_captured)
    except runtime.BadOperand:
        raise _Error(f"CUDA error: an operand of aten::{call.operator.base} is not in valid memory") from None
    if status:
        raise _Error(f"CUDA error: {runtime.error_text(status)}")
    return results if is_captured else call.results


def _common_device(operator: Operator, arguments: dict[str, Any], given: list[torch.Tensor]) -> torch.device:
    device = next((tensor.device for tensor in given if tensor.is_cuda), None)
    if device is None:
        index = arguments["device"].index
        return torch.device("cuda", torch._C._cuda_getDevice() if index is None else index)
    for tensor in given:
        if tensor.device == device or tensor.is_cpu and operator.mixes_devices:
            continue
        is_written = any(tensor is arguments.get(name) for name in operator.written)
        is_scalar = tensor.dim() == 0 or operator.base == "cat" and tensor.shape == (0,)
        if not tensor.is_cpu or is_written or not is_scalar:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{device} and {tensor.device}! (when checking the arguments of aten::{operator.base})"
            )
    return device


def copy(to: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
    """PyTorch's own kernel copies between devices with no launch, once both sides have one type and layout."""
    with Plain():
        if not isinstance(source, torch.Tensor):
            return to.fill_(source)
        if source.device == to.device:
            return submit(Call(describe("copy_"), {"self": to, "src": source}, to.device))
        if source.is_cuda and to.is_cuda:
            source = source.expand_as(to).resolve_conj().resolve_neg().to(to.dtype).contiguous()
            if not to.is_contiguous() or to.is_conj() or to.is_neg():
                return to.copy_(source.to(to.device))
        return torch.ops.aten.copy_.default._op_dk(_KEYS.CompositeExplicitAutograd, to, source, non_blocking)

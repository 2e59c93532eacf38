"""One call of an operator, as a host routine."""

import math
from typing import Any

import torch

from ..runtime import SEEKS_NAN, Floats, Operands, Usage
from . import tensors
from .operator import Operator
from .tensors import CPU

_NOT_MADE = object()
_FLOATS = {
    torch.float16: Floats.F16,
    torch.bfloat16: Floats.BF16,
    torch.float32: Floats.F32,
    torch.complex64: Floats.F32,
    torch.float64: Floats.F64,
    torch.complex128: Floats.F64,
}


class Call:
    """It runs again at each launch of a graph that captured it, and when `check` repeats it."""

    def __init__(self, operator: Operator, arguments: dict[str, Any], device: torch.device) -> None:
        self.operator, self.arguments, self.device = operator, arguments, device
        self.results: Any = _NOT_MADE
        self.seed = 0

    def prepare_for_capture(self) -> Any:
        """Gives the results. The call then keeps no tensor alive, since the graph's pool reuses their memory."""
        results = self._results_by_meta()

        def borrowed(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in made:
                made[id(tensor)] = tensors.alias(tensor) if tensor.is_cuda else tensor.clone()
            return made[id(tensor)]

        made: dict[int, torch.Tensor] = {}
        self.results = tensors.each(borrowed, results)
        self.arguments = {name: tensors.each(borrowed, value) for name, value in self.arguments.items()}
        return results

    def _results_by_meta(self) -> Any:
        """Allocates the results with no need of the operands' values."""
        operator, origins = self.operator, {}
        written = [self.arguments[name] for name in operator.outs or operator.written[:1]]
        if not operator.has_new_results and all(self.arguments[name].numel() for name in operator.outs):
            count = len(operator.op._schema.returns)
            return None if count == 0 else written[0] if count == 1 else tuple(written)

        def meta(tensor: torch.Tensor) -> torch.Tensor:
            made = tensors.empty_like(tensor, "meta") if tensor.is_cuda else tensor
            origins[id(made)] = tensor
            return made

        def allocated(made: torch.Tensor) -> torch.Tensor:
            if id(made) not in origins:
                return tensors.empty_like(made, self.device)
            return _laid_out(origins[id(made)], made)

        arguments = {name: tensors.each(meta, value) for name, value in self.arguments.items() if name != "generator"}
        arguments |= {"device": "meta"} if "device" in arguments else {}
        try:
            results = operator.op(**arguments)
        except NotImplementedError as error:
            raise RuntimeError(f"aten::{operator.name} cannot be captured in a CUDA graph: {error}") from None
        return tensors.each(allocated, results)

    def run(self, operands: Operands) -> None:
        # A mask's infinity is given, and not made.
        seeks_nan = SEEKS_NAN and all(map(_is_finite_on_host, tensors.flattened([*self.arguments.values()])))
        operator, views = self.operator, Views(operands, _FLOATS if seeks_nan else {})
        if operator.has_meta_layout and self.results is _NOT_MADE:
            self.results = self._results_by_meta()
        host = {name: views.of_each(value, operator.usages[name]) for name, value in self.arguments.items()}
        if "device" in host:
            host["device"] = CPU
        try:
            results = self._compute(host, operands)
        except RuntimeError as error:
            if "not resizable" not in str(error) or not operator.outs:
                raise
            # An `out` tensor that is too small grows, which the device's storage cannot do for the host.
            host |= {name: views.replaced_by_empty(host[name]) for name in operator.outs}
            results = self._compute(host, operands)
        for name in operator.written:
            tensors.each(views.write_back, host.get(name))
        if self.results is _NOT_MADE:
            self.results = tensors.each(lambda result: views.on_device(result, self.device), results)
        else:
            views.store_all(self.results, results, has_few=operator.has_meta_layout)
        if operator.count:
            operands.count(*operator.count(host, results))

    def _compute(self, host: dict[str, Any], operands: Operands) -> Any:
        kernel = self.operator.kernel
        assert kernel
        if not self.operator.is_random or host.get("dropout_p", 0 if self.operator.has_meta_layout else 1) == 0:
            return kernel(**host)
        if not operands.is_repeat:
            # As on a card, the CUDA generator's seed and offset decide the values.
            generator = self.arguments.get("generator") or torch.cuda.default_generators[self.device.index]
            if generator.device.type != "cuda":
                raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
            self.seed = hash((generator.initial_seed(), generator.get_offset()))
            generator.set_offset(generator.get_offset() + 4)
        if "generator" in self.operator.names:
            return kernel(**host | {"generator": torch.Generator(CPU).manual_seed(self.seed)})
        state = torch.default_generator.get_state()
        torch.default_generator.manual_seed(self.seed)
        try:
            return kernel(**host)
        finally:
            torch.default_generator.set_state(state)


def _is_finite_on_host(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.is_cuda or value.dtype not in _FLOATS or bool(value.isfinite().all())
    return not isinstance(value, float) or math.isfinite(value)


def _laid_out(tensor: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    if tensor.shape != like.shape:
        dense = torch.empty_like(like, device="meta")
        tensor.resize_(dense.shape).as_strided_(dense.shape, dense.stride())
    return tensor


class Views:
    """The CPU tensors over the device's storage, for one run."""

    def __init__(self, operands: Operands, floats: dict[torch.dtype, Floats]) -> None:
        self.operands, self.floats = operands, floats
        # Views of one storage share one, so that the CPU's kernels still see where they overlap.
        self.storages: dict[int, Any] = {}
        self.views: dict[int, torch.Tensor] = {}
        # By the view's identity: its tensor, the view, and where that started.
        self.origins: dict[int, tuple[torch.Tensor, torch.Tensor, int]] = {}

    def of_each(self, value: Any, usage: Usage) -> Any:
        return tensors.each(lambda tensor: self.of(tensor, usage), value)

    def of(self, tensor: torch.Tensor, usage: Usage) -> torch.Tensor:
        if not tensor.is_cuda:
            return tensor
        address = 0
        if tensor.numel():
            size, shape, strides = tensor.element_size(), tensor.shape, tensor.stride()
            floats = self.floats.get(tensor.dtype, Floats.NONE)
            address = self.operands.host_address(usage, tensor.data_ptr(), size, shape, strides, floats)
        view = self.views.get(id(tensor))
        if view is None:
            view = tensors.over(self._storage(address, tensor), tensor) if address else tensors.empty_like(tensor, CPU)
            self.views[id(tensor)], self.origins[id(view)] = view, (tensor, view, address)
        return view

    def _storage(self, address: int, tensor: torch.Tensor) -> Any:
        start = address - tensor.storage_offset() * tensor.element_size()
        known = self.storages.get(start)
        if known is None or known.nbytes() < tensor.untyped_storage().nbytes():
            known = self.storages[start] = tensors.storage_at(address, CPU, tensor)
        return known

    def replaced_by_empty(self, view: torch.Tensor) -> torch.Tensor:
        empty = view.new_empty(0)
        self.origins[id(empty)] = self.origins[id(view)][0], empty, 0
        return empty

    def write_back(self, view: torch.Tensor) -> None:
        """For an operand that the kernel may have resized, or given other storage."""
        if id(view) in self.origins:
            tensor, _, address = self.origins[id(view)]
            if not tensors.has_same_layout(tensor, view) or view.numel() and view.data_ptr() != address:
                values = view.clone()
                self._store(_laid_out(tensor, values), values)

    def _store(self, tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        self.views.pop(id(tensor), None)
        view = self.of(tensor, Usage.WRITE)
        # The CPU gives no values for some results that nothing reads.
        view.copy_(values) if values.numel() else view.zero_()
        return tensor

    def on_device(self, result: torch.Tensor, device: torch.device) -> torch.Tensor:
        if id(result) in self.origins:
            return self.origins[id(result)][0]
        return self._store(torch.empty_like(result, device=device), result)

    def store_all(self, results: Any, values: Any, has_few: bool) -> None:
        """Into results that have been made already. If `has_few`, those that the kernel leaves out are zero."""
        pairs = list(zip(tensors.flattened(results), tensors.flattened(values), strict=not has_few))
        pairs += [(result, None) for result in list(tensors.flattened(results))[len(pairs) :]]
        for result, value in pairs:
            if not isinstance(result, torch.Tensor):
                if value is not None and not isinstance(value, torch.Tensor) and result != value:
                    raise RuntimeError("an operator's result for the host has changed")
            elif value is None:
                self.of(result, Usage.WRITE).zero_()
            elif id(value) not in self.origins:
                self._store(result, _padded(value, result) if has_few else value)


def _padded(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """CUDA's kernels pad the last dimension of some results, or add one."""
    if values.numel() == like.numel():
        return values.reshape(like.shape)
    if like.numel() == 0 or values.dim() == 0:
        return values.new_zeros(like.shape) + (values if values.dim() == 0 else 0)
    return torch.nn.functional.pad(values, (0, like.shape[-1] - values.shape[-1]))

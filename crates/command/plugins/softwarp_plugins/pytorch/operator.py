"""What has to be known of an operator to run it on the host."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..runtime import Usage
from . import cost, host_kernels, tensors

# These overwrite their first argument without reading it.
_OVERWRITES = frozenset(
    "copy_ fill_ zero_ normal_ uniform_ random_ bernoulli_ exponential_ geometric_ cauchy_ log_normal_ "
    "_foreach_zero_ _foreach_copy_".split()
)
# These touch only the elements of their first argument that an index selects.
_INDEXES = frozenset(
    "index index_select gather take _embedding_bag _embedding_bag_forward_only nll_loss_forward nll_loss_backward "
    "_index_put_impl_ index_copy_ index_add_ index_fill_ index_reduce_ put_ scatter_ scatter_add_ scatter_reduce_ "
    "embedding_renorm_".split()
)
# These take some CPU tensors along with CUDA's.
_MIXES_DEVICES = ("index", "_index_put_impl_", "_ctc_loss", "_ctc_loss_backward")
_MIXING_PREFIXES = ("_foreach_", "_nested_")


def aten(name: str) -> Any:
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


class Operator:
    def __init__(self, name: str) -> None:
        self.name = name
        self.base = name.partition(".")[0]
        self.label = f"aten::{self.base}".encode()
        self.op = aten(name)
        formals = self.op._schema.arguments
        self.names: list[str] = [formal.name for formal in formals]
        self.outs: list[str] = [formal.name for formal in formals if formal.is_out]
        self.usages = {formal.name: self._usage(formal, formal is formals[0]) for formal in formals}
        self.written = [name for name, usage in self.usages.items() if usage not in (Usage.READ, Usage.GATHER)]
        self.has_new_results = any(not result.alias_info for result in self.op._schema.returns)
        # The dispatcher unwraps the numbers that it passes as tensors, and few operators take them back.
        takes_numbers = torch._C._should_allow_numbers_as_tensors(self.base)
        self.wrapped = [formal.name for formal in formals if str(formal.type) == "Tensor" and not takes_numbers]
        self.mixes_devices = self.base in _MIXES_DEVICES or self.base.startswith(_MIXING_PREFIXES)
        self.count = cost.counter(self.base)
        self.kernel: Callable[..., Any] | None = host_kernels.kernel_for(self.name, self.op)
        self.is_random = torch.Tag.nondeterministic_seeded in self.op.tags
        self.has_meta_layout = self.base in host_kernels.LAID_OUT_BY_META
        # Its kernel for any device allocates the results, and calls the `out` form. So no result has to be copied.
        self.has_structured_form = (
            self.has_new_results
            and not self.has_meta_layout
            and self.has_kernel("CompositeExplicitAutogradNonFunctional")
        )

    def bind(self, positional: tuple[Any, ...], named: dict[str, Any]) -> tuple[dict[str, Any], list[torch.Tensor]]:
        """Gives the arguments by name, and the tensors among them."""
        arguments = dict(zip(self.names, positional, strict=False), **named)
        values = tensors.flattened([*arguments.values()])
        return arguments, [value for value in values if isinstance(value, torch.Tensor)]

    def has_kernel(self, key: str) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{self.name}", key))

    def _usage(self, formal: Any, is_first: bool) -> Usage:
        is_indexed = is_first and self.base in _INDEXES
        if formal.is_out or is_first and self.base in _OVERWRITES:
            return Usage.WRITE
        # Batch normalisation changes its statistics, though its schema does not say so.
        if formal.is_write or self.base == "native_batch_norm" and formal.name.startswith("running_"):
            return Usage.SCATTER if is_indexed else Usage.UPDATE
        return Usage.GATHER if is_indexed else Usage.READ


describe = functools.cache(Operator)

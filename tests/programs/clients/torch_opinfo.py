"""Compares "cuda" with the CPU over PyTorch's own table of operators, with gradients.

Arguments: the dtype, how many samples of each operator, and then any operators' names.
"""

import itertools
import sys
import traceback
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

warnings.simplefilter("ignore")
dtype, samples, names = getattr(torch, sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
TOLERANCE = {torch.float16: 2e-2, torch.complex32: 2e-2, torch.bfloat16: 1e-1}.get(dtype, 1e-3)
# The CPU lacks many operators for a narrow type, so it then computes in a wider one.
WIDER = (
    {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
    if TOLERANCE > 1e-3
    else {}
)


def on_cpu(value):
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or not value.numel():
            return value.detach().to("cpu", WIDER.get(value.dtype, value.dtype)).requires_grad_(value.requires_grad)
        # Some operators look at the storage around a view.
        whole = (
            torch.empty(0, dtype=value.dtype)
            .set_(value.untyped_storage().cpu())
            .to(WIDER.get(value.dtype, value.dtype))
        )
        whole = whole.as_strided(value.shape, value.stride(), value.storage_offset())
        return (whole.conj() if value.is_conj() else whole).requires_grad_(value.requires_grad)
    if isinstance(value, torch.dtype):
        return WIDER.get(value, value)
    return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


class Seeds(torch.utils._python_dispatch.TorchDispatchMode):
    """Notices an operator that draws random numbers."""

    is_random = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.is_random |= torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name()
        return op(*args, **kwargs or {})


def results(op, given):
    first, args, kwargs = given
    outputs = [leaf for leaf in tree_leaves(op(first, *args, **kwargs)) if leaf is not None]
    inputs = [leaf for leaf in tree_leaves(given) if getattr(leaf, "requires_grad", False)]
    losses = [leaf.to_dense().abs().sum() for leaf in outputs if getattr(leaf, "requires_grad", False)]
    return outputs + list(torch.autograd.grad(losses, inputs, allow_unused=True) if losses else ())


def compare(op):
    """Says whether the values were compared, and not only the shapes and types."""
    has_values, has_gradients = (
        "empty" not in op.name,
        op.supports_autograd and dtype in op.supported_backward_dtypes("cuda"),
    )
    for sample in itertools.islice(op.sample_inputs("cuda", dtype, requires_grad=has_gradients), samples):
        given = sample.input, sample.args, sample.kwargs
        with Seeds() as seeds:
            results(op, tree_map(on_cpu, given))
        want, got = results(op, tree_map(on_cpu, given)), results(op, given)
        if seeds.is_random or sample.kwargs.get("dropout_p") or not has_values:
            has_values = False
            got, want = tree_map(
                lambda leaf: (tuple(leaf.shape), WIDER.get(leaf.dtype, leaf.dtype)) if torch.is_tensor(leaf) else None,
                (got, want),
            )
            assert got == want, (got, want)
        else:
            torch.testing.assert_close(
                got, want, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True, check_device=False, check_dtype=not WIDER
            )
    return has_values


chosen = [op for op in op_db if dtype in op.supported_dtypes("cuda") and (not names or op.full_name in names)]
failed, by_shape = [], 0
for op in chosen:
    try:
        by_shape += not compare(op)
    except Exception as error:
        failed.append(op.full_name)
        print(f"{op.full_name}: {type(error).__name__}: {' '.join(str(error).split())[:200]}", flush=True)
        if names:
            traceback.print_exc()
agreeing = len(chosen) - len(failed)
verdict = "PASS" if agreeing >= (1 if names else 0.98) * len(chosen) >= max(1, len(names)) else "FAIL"
print(f"{verdict}: {agreeing} of {len(chosen)} agree, {by_shape} of them random or empty and so only in shape and type")

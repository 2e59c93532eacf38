"""Inductor's tuner saves a kernel's outputs on the host, unwritten or not, which `check` would take for a use."""

from types import ModuleType

from . import runtime


def adapt(heuristics: ModuleType) -> None:
    if runtime.IS_CHECKED:
        # It then clones them on the device.
        heuristics.CachingAutotuner.copy_args_to_cpu_if_needed = lambda *arguments, **named: {}

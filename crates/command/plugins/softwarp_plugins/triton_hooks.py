"""Triton's benchmarks, which would repeat a kernel thousands of times. Simulated time repeats, so once is enough."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from . import runtime


def adapt(testing: ModuleType) -> None:
    testing.do_bench = do_bench  # type: ignore[attr-defined]
    testing.do_bench_cudagraph = lambda fn, rep=0, *others, **named: do_bench(fn, 0, rep, *others, **named)  # type: ignore[attr-defined]


def do_bench(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    from triton.runtime import driver

    def run() -> None:
        for tensor in grad_to_none or ():
            tensor.grad = None
        fn()

    milliseconds = getattr(driver.active, "time_once", _time_on_cuda)(run)
    if quantiles is not None:
        return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" else milliseconds


def _time_on_cuda(run: Callable[[], None]) -> float:
    import torch

    # The first run compiles and tunes.
    run()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    if runtime.IS_PROFILED:
        # As Triton does, it times with a cold L2.
        size = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
        torch.zeros(2 * size, dtype=torch.int8, device="cuda")
    start.record()
    run()
    end.record()
    torch.cuda.synchronize()
    return float(start.elapsed_time(end))

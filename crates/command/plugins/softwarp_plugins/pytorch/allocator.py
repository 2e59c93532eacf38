"""Under `check`, gives each tensor an allocation of its own, so that its bounds are exact and it starts undefined."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from .. import runtime


def expose_each_tensor() -> None:
    is_native = torch._C._cuda_getAllocatorBackend() == "native"
    runtime.announce_allocator("/libc10_cuda.so", caches=not is_native)
    # This one has the allocator of pinned memory.
    runtime.announce_allocator("/libtorch_cuda.so")
    if not is_native:
        return
    cache = torch._C._cuda_cudaCachingAllocator_enable
    cache(False)
    # Inductor then leaves CUDA graphs out, so it must not find code that it compiled with them.
    if folder := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(folder, "check")

    # A graph's tensors have to come from its pool, which outlasts them.
    capturing: set[int] = set()

    def following(method: Callable[..., None], note: Callable[[int], None]) -> Callable[..., None]:
        @functools.wraps(method)
        def follow(graph: Any, *arguments: Any, **options: Any) -> None:
            note(id(graph))
            cache(bool(capturing))
            method(graph, *arguments, **options)

        return follow

    graph = torch.cuda.CUDAGraph
    for name, note in ("capture_begin", capturing.add), ("capture_end", capturing.discard), ("capture_end_pre", capturing.discard):
        if hasattr(graph, name):
            setattr(graph, name, following(getattr(graph, name), note))

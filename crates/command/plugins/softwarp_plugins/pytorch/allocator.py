"""Under `check`, gives each tensor an allocation of its own, so that its bounds are exact and it starts undefined."""

import os

import torch

from .. import runtime


def expose_each_tensor() -> None:
    is_native = torch._C._cuda_getAllocatorBackend() == "native"
    runtime.announce_allocator("/libc10_cuda.so", caches=not is_native)
    # This one has the allocator of pinned memory.
    runtime.announce_allocator("/libtorch_cuda.so")
    if not is_native:
        return
    torch._C._cuda_cudaCachingAllocator_enable(False)
    # Inductor then leaves CUDA graphs out, so it must not find code that it compiled with them.
    if folder := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(folder, "check")

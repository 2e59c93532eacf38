"""Triton wants a compiler from every backend, and only one for each target. The vendor's does the work."""

from triton.backends.nvidia import compiler as nvidia


class Unused(nvidia.CUDABackend):
    @staticmethod
    def supports_target(target: object) -> bool:
        return False

"""Builds PyTorch's C++ extensions with line information, so that reports can name their lines."""

from types import ModuleType


def adapt(cpp_extension: ModuleType) -> None:
    cpp_extension.COMMON_NVCC_FLAGS.append("-lineinfo")

"""Our changes to Numba."""

import contextlib
import functools
from types import ModuleType
from typing import Any


def adapt(dispatcher: ModuleType) -> None:
    _add_lines(dispatcher._Kernel)
    _let_lines_link_with_cpp()
    _keep_cached_kernels_apart()


def _keep_cached_kernels_apart() -> None:
    """Those that were cached for a card have no PTX."""
    from numba.cuda.codegen import JITCUDACodegen

    describe = JITCUDACodegen.magic_tuple
    JITCUDACodegen.magic_tuple = lambda codegen: (*describe(codegen), "softwarp")


def _add_lines(kernel_class: Any) -> None:
    """So that reports can name Python lines."""
    from numba.cuda import config

    compile_kernel = kernel_class.__init__

    @functools.wraps(compile_kernel)
    def with_lines(*arguments: Any, **options: Any) -> None:
        # With lines, Numba cannot link its memory management, and cannot describe some types.
        if not (options.get("debug") or options.get("lineinfo") or getattr(config, "CUDA_ENABLE_NRT", False)):
            with contextlib.suppress(ArithmeticError):
                compile_kernel(*arguments, **{**options, "lineinfo": True})
                return
        compile_kernel(*arguments, **options)

    kernel_class.__init__ = with_lines


def _let_lines_link_with_cpp() -> None:
    """Link-time optimisation refuses modules that differ in how they treat another version of debug information."""
    from llvmlite import ir
    from numba.cuda.debuginfo import DIBuilder

    set_flags = DIBuilder._set_module_flags

    def as_nvrtc_does(builder: Any) -> None:
        def strict(flag: Any) -> Any:
            is_version = getattr(flag.operands[1], "string", None) == "Debug Info Version"
            return builder.module.add_metadata([ir.IntType(32)(1), *flag.operands[1:]]) if is_version else flag

        set_flags(builder)
        flags = builder.module.get_named_metadata("llvm.module.flags").operands
        flags[:] = dict.fromkeys(map(strict, flags))

    DIBuilder._set_module_flags = as_nvrtc_does

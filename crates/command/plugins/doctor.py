"""Prints what `softwarp doctor` says of this environment, and of a script. It imports none of the packages."""

from __future__ import annotations

import ast
import importlib.metadata
import importlib.util
import json
import pathlib
import sys

from softwarp_plugins.pytorch import TESTED_VERSIONS, has_cuda_build

# By module: the package that brings it, if it has another name.
PACKAGES = {"numba": "numba-cuda", "cuda": "cuda-core", "cupy": "cupy-cuda13x", "jax": "'jax[cuda13]'"}
WORKING = (
    "cuda-core",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "jax-cuda13-plugin",
    "numba-cuda",
    "pycuda",
    "tinygrad",
    "triton",
)
CLOSED = {"warp": "Warp", "cudf": "cuDF", "tensorrt": "TensorRT"}


def version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def imports(script: pathlib.Path) -> set[str]:
    """Those at the top level, which nothing can catch or pass by."""
    modules = set()
    for node in ast.parse(script.read_bytes(), str(script)).body:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules |= {f"{node.module}.{alias.name}" for alias in node.names}
    return modules | {module.split(".")[0] for module in modules}


def release(package: str) -> str:
    return ".".join((version(package) or "").split(".")[:2])


def torch_remark() -> tuple[str, str]:
    name = f"torch {version('torch')}"
    if not has_cuda_build():
        return "note", f'{name} is built for the CPU only, where Triton takes its tensors; "cuda" needs PyPI\'s build'
    if release("torch") not in TESTED_VERSIONS:
        return "note", f"{name} may not work: softwarp knows the internals of {' and '.join(TESTED_VERSIONS)}"
    return "ok", f"{name} works"


def remarks(has_nvcc: bool, script: pathlib.Path | None) -> list[tuple[str, str]]:
    try:
        wanted = imports(script) if script else set()
    except SyntaxError as error:
        return [("problem", f"{script} is not valid Python: {error}")]
    sys.path[:1] = [str(script.parent)] if script else []
    found = [("ok", f"{package} {version(package)} works") for package in WORKING if version(package)]
    if version("torch"):
        found.append(torch_remark())
    for module in sorted(wanted):
        if module in CLOSED:
            found.append(("problem", f"it imports {CLOSED[module]}, which only NVIDIA's own driver and cards can run"))
        elif "." not in module and not importlib.util.find_spec(module):
            found.append(
                ("problem", f"it imports {module}, which is missing: pip install {PACKAGES.get(module, module)}")
            )
    for module, name in CLOSED.items():
        if module not in wanted and importlib.util.find_spec(module):
            found.append(("note", f"{name} is installed, and cannot run"))
    if version("numba") and not version("numba-cuda"):
        found.append(("problem" if "numba.cuda" in wanted else "note", "Numba needs: pip install 'numba-cuda[cu13]'"))
    if version("pycuda") and not has_nvcc:
        found.append(("problem" if "pycuda" in wanted else "note", "PyCUDA needs nvcc: softwarp toolkit install"))
    if version("nvidia-cuda-nvcc") and release("nvidia-cuda-nvcc") != (runtime := release("nvidia-cuda-runtime")):
        # Installing PyTorch afterwards replaces the runtime alone.
        cure = f"pip install 'cuda-toolkit[nvcc,cccl]=={runtime}.*'"
        found.append(("note", f"pip's nvcc and headers are of two releases, which Thrust and CUB refuse: {cure}"))
    return found or [("note", f"none of these is installed: torch, {', '.join(WORKING)}")]


print(json.dumps(remarks(sys.argv[1] == "nvcc", pathlib.Path(sys.argv[2]) if sys.argv[2:] else None)))

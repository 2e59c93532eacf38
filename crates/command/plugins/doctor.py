"""Prints what `softwarp doctor` says of this environment, and of a script. It imports none of the packages."""

from __future__ import annotations

import ast
import importlib.metadata
import importlib.util
import json
import pathlib
import re
import sys

# By module: the package that brings it.
WORKING = {"numba": "numba-cuda", "triton": "triton", "tinygrad": "tinygrad", "pycuda": "pycuda", "cuda": "cuda-core"}
CLOSED = {"cupy": "CuPy", "warp": "Warp", "cudf": "cuDF", "tensorrt": "TensorRT"}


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


def torch_has_cuda() -> bool:
    spec = importlib.util.find_spec("torch")
    file = pathlib.Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(file and file.exists() and re.search(r"^cuda\b.*= *['\"]\d", file.read_text(), re.MULTILINE))


def remarks(has_nvcc: bool, script: pathlib.Path | None) -> list[tuple[str, str]]:
    try:
        wanted = imports(script) if script else set()
    except SyntaxError as error:
        return [("problem", f"{script} is not valid Python: {error}")]
    sys.path[:1] = [str(script.parent)] if script else []
    found = [("ok", f"{package} {version(package)} works") for package in WORKING.values() if version(package)]
    for module in sorted(wanted):
        if module in CLOSED:
            found.append(("problem", f"it imports {CLOSED[module]}, which only NVIDIA's own driver and cards can run"))
        elif "." not in module and not importlib.util.find_spec(module):
            found.append(
                ("problem", f"it imports {module}, which is missing: pip install {WORKING.get(module, module)}")
            )
    for module, name in CLOSED.items():
        if module not in wanted and importlib.util.find_spec(module):
            found.append(("note", f"{name} is installed, and cannot run"))
    if version("numba") and not version("numba-cuda"):
        found.append(("problem" if "numba.cuda" in wanted else "note", "Numba needs: pip install 'numba-cuda[cu13]'"))
    if version("pycuda") and not has_nvcc:
        found.append(("problem" if "pycuda" in wanted else "note", "PyCUDA needs nvcc: softwarp toolkit install"))
    if torch_has_cuda():
        found.append(
            ("note", "PyTorch's own CUDA kernels cannot run: keep tensors on the CPU, where Triton takes them")
        )
    return found or [("note", f"none of these is installed: {', '.join(WORKING.values())}")]


print(json.dumps(remarks(sys.argv[1] == "nvcc", pathlib.Path(sys.argv[2]) if sys.argv[2:] else None)))

"""`cuda.bindings` has NVIDIA's static runtime, which cannot work here.

Other Cython modules, CuPy's among them, call it through a table of pointers. This points those at softwarp's runtime.
"""

import ctypes
import importlib.metadata
import os
from types import ModuleType

# CUDA 12's headers rename these with macros.
_RENAMED_IN_12 = ("cudaGetDeviceProperties", "cudaStreamGetCaptureInfo")


def adapt(cyruntime: ModuleType) -> None:
    major = importlib.metadata.version("cuda-bindings").split(".")[0]
    runtime, set_pointer = ctypes.CDLL(f"libcudart.so.{major}"), ctypes.PyDLL(None).PyCapsule_SetPointer
    set_pointer.argtypes = [ctypes.py_object, ctypes.c_void_p]
    is_per_thread = os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0") not in ("", "0")
    for name, capsule in cyruntime.__pyx_capi__.items():
        name = "cudaRuntimeGetVersion" if name == "getLocalRuntimeVersion" else name
        name += "_v2" if major == "12" and name in _RENAMED_IN_12 else ""
        forms = (f"{name}_ptsz", f"{name}_ptds", name) if is_per_thread else (name,)
        if ours := next((form for form in forms if hasattr(runtime, form)), None):
            set_pointer(capsule, getattr(runtime, ours))

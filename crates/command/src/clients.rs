//! What Python's GPU packages need in order to run unchanged: our plugins, and caches of their own.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::cache::Cache;
use crate::cache::tree::{self, Content, Tree};
use crate::error::{IoContext, Result};
use crate::libraries::{Libraries, current, join};

macro_rules! carried {
    ($($path:literal)*) => {
        [$(($path, include_str!(concat!("../plugins/", $path)))),*]
    };
}

const PLUGINS: [(&str, &str); 34] = carried!(
    "sitecustomize.py"
    "softwarp_plugins-0.dist-info/METADATA"
    "softwarp_plugins-0.dist-info/entry_points.txt"
    "softwarp_plugins/__init__.py"
    "softwarp_plugins/bindings_hooks.py"
    "softwarp_plugins/ctypes_hooks.py"
    "softwarp_plugins/cupy_hooks.py"
    "softwarp_plugins/extension_hooks.py"
    "softwarp_plugins/inductor_hooks.py"
    "softwarp_plugins/jax_hooks.py"
    "softwarp_plugins/loaded_files.py"
    "softwarp_plugins/numba_hooks.py"
    "softwarp_plugins/pytorch/__init__.py"
    "softwarp_plugins/pytorch/allocator.py"
    "softwarp_plugins/pytorch/attention.py"
    "softwarp_plugins/pytorch/call.py"
    "softwarp_plugins/pytorch/cost.py"
    "softwarp_plugins/pytorch/dispatch.py"
    "softwarp_plugins/pytorch/host_kernels.py"
    "softwarp_plugins/pytorch/layouts.py"
    "softwarp_plugins/pytorch/operator.py"
    "softwarp_plugins/pytorch/recurrent.py"
    "softwarp_plugins/pytorch/registration.py"
    "softwarp_plugins/pytorch/scaled.py"
    "softwarp_plugins/pytorch/settings.py"
    "softwarp_plugins/pytorch/tensors.py"
    "softwarp_plugins/runtime.py"
    "softwarp_plugins/script_lines.py"
    "softwarp_plugins/triton_backend/__init__.py"
    "softwarp_plugins/triton_backend/compiler.py"
    "softwarp_plugins/triton_backend/device.py"
    "softwarp_plugins/triton_backend/driver.py"
    "softwarp_plugins/triton_backend/vendor.py"
    "softwarp_plugins/triton_hooks.py"
);

/// Each client gets a cache of its own: its usual one may hold cubins without PTX, and autotuning
/// results from the simulator must not be used on a real card.
const CACHES: [(&str, &str); 5] = [
    ("CUPY_CACHE_DIR", "cupy"),
    ("PYCUDA_CACHE_DIR", "pycuda"),
    ("TORCHINDUCTOR_CACHE_DIR", "inductor"),
    ("TORCH_EXTENSIONS_DIR", "torch-extensions"),
    ("TRITON_CACHE_DIR", "triton"),
];

const DEFAULTS: [(&str, &str); 5] = [
    // Our driver for CPU tensors. It stands aside under CUDA PyTorch.
    ("TRITON_DEFAULT_BACKEND", "softwarp"),
    // Inductor's own benchmark repeats a kernel a hundred times. This makes it use Triton's, which our plugin shortens.
    ("TORCHINDUCTOR_USE_EXPERIMENTAL_BENCHMARKER", "0"),
    // PyTorch would put kernels in other languages in front of some operators.
    ("TORCH_DISABLE_NATIVE_AOT", "1"),
    ("TORCH_DISABLE_NATIVE_JIT", "1"),
    // Transformers would replace a model's layers with kernels that it downloads, ready built for a card.
    ("USE_HUB_KERNELS", "NO"),
];

pub fn offer_to(command: &mut Command, cache: &Cache) -> Result<()> {
    let plugins = cache.entry("plugins", PLUGINS);
    tree::ensure(&plugins, || Ok(plugin_files())).cannot_write(&plugins)?;
    command.env("PYTHONPATH", join([plugins.into()].into_iter().chain(current(command, "PYTHONPATH"))));
    command.env("SOFTWARP_SHIMS", Vec::from_iter(Libraries::sonames()).join(" "));
    let caches = CACHES.map(|(variable, name)| (variable, cache.folder.join("clients").join(name).into_os_string()));
    // PyCUDA does not make its folder. If that fails here, the client reports it.
    caches.iter().for_each(|(_, folder)| drop(fs::create_dir_all(folder)));
    let (defaults, driver) = (DEFAULTS.map(|(variable, value)| (variable, value.into())), cache.libraries.driver_dir());
    for (variable, default) in caches.into_iter().chain(defaults).chain([("TRITON_LIBCUDA_PATH", driver.into())]) {
        command.env(variable, current(command, variable).unwrap_or(default));
    }
    Ok(())
}

fn plugin_files() -> Tree {
    let mut files = Tree::new();
    for (path, text) in PLUGINS {
        files.insert(path.into(), Content::Bytes(text.as_bytes().into()));
        if path.ends_with(".py") {
            // A file in the place of this folder keeps Python from caching bytecode, which nothing would repair if damaged.
            files.insert(Path::new(path).with_file_name("__pycache__"), Content::Bytes(Vec::new().into()));
        }
    }
    files
}

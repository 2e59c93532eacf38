//! What cargo has told the rustc in which the macro runs.

use std::env;
use std::path::{self, PathBuf};

use crate::Result;

/// The rest of each value of `option` that starts with `prefix`.
fn values(option: &str, prefix: &str) -> Vec<String> {
    let arguments: Vec<String> = env::args().collect();
    let pairs = arguments.windows(2).filter(|pair| pair[0] == option);
    pairs.filter_map(|pair| pair[1].strip_prefix(prefix)).map(str::to_owned).collect()
}

/// The shared library of a dependency whose crate types are `cdylib` and `rlib`, which rustc writes side by side.
/// `None` if only its metadata was built.
pub fn cdylib(name: &str) -> Result<Option<PathBuf>> {
    let files = values("--extern", &format!("{name}="));
    if files.is_empty() {
        return Err(format!("rustc was not given `--extern {name}`").into());
    }
    let rlib = files.iter().find(|file| file.ends_with(".rlib"));
    Ok(rlib.map(path::absolute).transpose()?.map(|rlib| rlib.with_extension("so")))
}

/// The C compiler that links for the target.
pub fn linker() -> String {
    values("-C", "linker=").pop().unwrap_or("cc".into())
}

pub fn out_dir() -> Result<PathBuf> {
    Ok(values("--out-dir", "").pop().ok_or("rustc was not given `--out-dir`")?.into())
}

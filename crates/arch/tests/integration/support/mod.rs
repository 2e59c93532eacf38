//! Loads descriptions as a user gives them.

use std::fs;
use std::path::Path;

use softwarp_arch::{Description, Gpu};

/// Writes the files, and loads the first. Errors have the folder taken out.
pub fn load_files(files: &[(&str, &[u8])]) -> Result<Gpu, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let prefix = format!("{}/", folder.path().display());
    Gpu::load(folder.path().join(files[0].0)).map_err(|error| error.to_string().replace(&prefix, ""))
}

pub fn load(text: &str) -> Result<Gpu, String> {
    load_files(&[("my.toml", text.as_bytes())])
}

pub fn set(key: &str, value: &str) -> Result<Gpu, String> {
    let mut description = Description::load(Path::new("h100")).unwrap();
    description
        .set(key, value, "--set".to_owned())
        .and_then(|()| description.finish())
        .map_err(|error| error.to_string())
}

//! A folder that build systems take for a CUDA toolkit.
//!
//! ```text
//! bin/nvcc             a script that runs `softwarp nvcc`
//! bin/ncu and others   likewise, for the stand-ins
//! lib64/libcu*         links to our runtime, driver and libraries
//! linker/g++           a script that adds a run path to lib64
//! everything else      links to NVIDIA's toolkit
//! ```

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Compiler, NVCC_VARIABLE};
use crate::cache::Cache;
use crate::cache::tree::{self, Content, Tree, quoted};
use crate::error::{IoContext, Result};
use crate::libraries::Libraries;
use crate::stamp::Stamp;
use crate::stand_ins;

pub const LIBRARY_FOLDER: &str = "lib64";
pub const LINKER_FOLDER: &str = "linker";
/// The PATH without that folder, on which the real `g++` is.
pub const FORMER_PATH_VARIABLE: &str = "SOFTWARP_FORMER_PATH";

/// Raise it with any change to what the folder holds.
const LAYOUT: u32 = 5;

/// The tools that belong to the toolkit. The folder that holds them may be a whole system's.
const TOOLS: [&str; 9] =
    ["__nvcc_device_query", "bin2c", "crt", "cudafe++", "cuobjdump", "fatbinary", "nvdisasm", "nvlink", "ptxas"];

/// A folder never changes once it is made, since build folders remember it.
pub fn make(cache: &Cache, compiler: &Compiler) -> Result<PathBuf> {
    let softwarp = std::env::current_exe().cannot("find softwarp itself")?;
    let libraries: Vec<_> = compiler.library_folders.iter().map(|folder| Stamp::of(folder)).collect();
    let root = cache.entry("cuda", (LAYOUT, compiler, libraries, &softwarp, cache.libraries.preload()));
    let files = || {
        let mut files = links(cache, compiler)?;
        files.extend(scripts(&root, compiler, &softwarp)?);
        files.extend(stand_ins::scripts(&softwarp)?);
        Ok(files)
    };
    tree::ensure(&root, files).cannot_write(&root).map(|()| root)
}

fn links(cache: &Cache, compiler: &Compiler) -> io::Result<Tree> {
    let (mut files, lib) = (Tree::new(), Path::new(LIBRARY_FOLDER));
    if let Some(tools) = compiler.binary.path.parent() {
        link_entries(&mut files, tools, Path::new("bin"), |name| TOOLS.contains(&name))?;
    }
    link_entries(&mut files, &cache.libraries.link_dir(compiler.major), lib, |_| true)?;
    link_entries(&mut files, &cache.libraries.driver_dir(), lib, |_| true)?;
    for folder in &compiler.library_folders {
        link_entries(&mut files, folder, lib, is_nvidias_to_keep)?;
    }

    // A wheel cannot hold the link that `-lnvrtc` needs.
    let nvrtc = format!("libnvrtc.so.{}", compiler.major);
    if files.contains_key(&lib.join(&nvrtc)) {
        files.entry(lib.join("libnvrtc.so")).or_insert(Content::Link(nvrtc.into()));
    }

    // The runtime finds the preload library one folder above itself.
    let preload = cache.libraries.preload();
    files.insert(preload.file_name().unwrap_or_default().into(), Content::Link(preload.clone()));
    files.insert("lib".into(), Content::Link(lib.into()));
    files.insert("include".into(), Content::Link(compiler.include_folder.clone()));
    files.extend(compiler.nvvm_folder.clone().map(|folder| ("nvvm".into(), Content::Link(folder))));
    Ok(files)
}

fn is_nvidias_to_keep(name: &str) -> bool {
    let is_nvidias = name == "stubs" || ["libcu", "libnp", "libnv"].iter().any(|prefix| name.starts_with(prefix));
    is_nvidias && !Libraries::replace(name)
}

/// Links the wanted entries of `from` into `to`, but for names that are taken.
fn link_entries(files: &mut Tree, from: &Path, to: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name.to_str().is_some_and(&wanted) {
            files.entry(to.join(&name)).or_insert(Content::Link(from.join(&name)));
        }
    }
    Ok(())
}

fn scripts(root: &Path, compiler: &Compiler, softwarp: &Path) -> io::Result<Tree> {
    let nvcc = [NVCC_VARIABLE.as_bytes(), b"=", &quoted(&compiler.path)?, b" exec ", &quoted(softwarp)?, b" nvcc"];
    let linker = format!("PATH=${{{FORMER_PATH_VARIABLE}:-$PATH}}\nexec g++ -Xlinker -rpath -Xlinker ");
    let linker = [linker.into_bytes(), quoted(root.join(LIBRARY_FOLDER))?];
    Ok(Tree::from([
        ("bin/nvcc".into(), Content::script(&nvcc.concat())),
        (Path::new(LINKER_FOLDER).join("g++"), Content::script(&linker.concat())),
    ]))
}

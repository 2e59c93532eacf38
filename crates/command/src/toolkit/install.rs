//! `softwarp toolkit install`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::cache::{self, Cache};
use crate::error::{Error, FAILED, IoContext, Result, print, tell};

/// Part of the folder's name, so it must change whenever the wheels' versions do.
const RELEASE: &str = "13.5";
const WHEELS: [&str; 10] = [
    "nvidia-cuda-nvcc==13.5.37",
    "nvidia-nvvm==13.5.79",
    "nvidia-cuda-crt==13.5.79",
    "nvidia-cuda-runtime==13.5.76",
    "nvidia-cuda-nvrtc==13.5.79",
    "nvidia-nvtx==13.5.76",
    "nvidia-cuda-cccl==13.3.5.0.6",
    "nvidia-cuda-profiler-api==13.5.76",
    "nvidia-cuda-cuobjdump==13.5.76",
    "nvidia-cuda-nvdisasm==13.5.76",
];
/// softwarp has libraries of its own in their place, so only their headers are kept.
const LIBRARY_WHEELS: [&str; 9] = [
    "nvidia-cublas==13.11.0.59",
    "nvidia-curand==10.4.5.76",
    "nvidia-cufft==12.5.0.65",
    "nvidia-nvml-dev==13.5.79",
    "nvidia-cusparse==12.9.8.2",
    "nvidia-cusolver==12.4.2.4",
    "nvidia-cuda-cupti==13.5.76",
    "nvidia-cudnn-cu13==9.29.0.40",
    "nvidia-nccl-cu13==2.32.7",
];
/// Takes the folder of headers, and then the wheels.
const EXTRACT_HEADERS: &str = "
import sys, zipfile
for wheel in map(zipfile.ZipFile, sys.argv[2:]):
    for entry in wheel.infolist():
        entry.filename = entry.filename.partition('/include/')[2]
        if entry.filename:
            wheel.extract(entry, sys.argv[1])
";
/// Where the wheels put the toolkit.
const INNER: &str = "nvidia/cu13";
const ESSENTIALS: [&str; 9] = [
    "bin/nvcc",
    "bin/ptxas",
    "nvvm/bin/cicc",
    "include/cuda_runtime.h",
    "include/cublas_v2.h",
    "include/cudnn.h",
    "include/nccl.h",
    "include/nvrtc.h",
    "include/nvtx3/nvToolsExt.h",
];

/// The installed toolkit's folder, whether or not it exists.
pub fn root(cache: &Cache) -> PathBuf {
    toolkits(cache).join(RELEASE).join(INNER)
}

/// Where pip may have put the same wheels, if it installed this command: in its environment, or its `--target`.
pub fn beside_command() -> Vec<PathBuf> {
    let Some(prefix) = std::env::current_exe().ok().and_then(|path| Some(path.ancestors().nth(2)?.to_owned())) else {
        return Vec::new();
    };
    let libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let pythons = libraries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    let mut folders: Vec<_> =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name))).collect();
    folders.sort();
    folders.into_iter().chain([prefix]).map(|folder| folder.join(INNER)).collect()
}

fn toolkits(cache: &Cache) -> PathBuf {
    cache.folder.join("toolkits")
}

/// Prints the folder of the toolkit, for scripts; the rest goes to standard error.
pub fn main() -> Result<u8> {
    let cache = Cache::open()?;
    let (parent, root) = (toolkits(&cache), root(&cache));
    let _lock = cache::lock(&parent).cannot_write(&parent)?;
    if missing_from(&root).is_none() && damaged_file(&cache).is_none() {
        tell(format_args!("CUDA {RELEASE} is already installed"));
    } else {
        tell(format_args!(
            "fetching the compiler and headers of CUDA {RELEASE} with pip; they come under NVIDIA's own licence"
        ));
        let work = cache::workspace(&parent)?;
        fetch(work.path())?;
        put_in_place(work.path(), &parent.join(RELEASE))?;
        tell(format_args!("CUDA {RELEASE} is installed"));
    }
    print(format!("{}\n", root.display()))?;
    Ok(0)
}

/// Replaces a damaged installation, and keeps any other files that the user has put in its folder.
fn put_in_place(fresh: &Path, folder: &Path) -> Result<()> {
    let mut names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    if let Some(name) = names.find(|name| !fresh.join(name).exists()) {
        let stranger = folder.join(name);
        return Err(Error::new(FAILED, format!("nothing was installed: move {} out of the way", stranger.display())));
    }
    let _ = fs::remove_dir_all(folder);
    fs::rename(fresh, folder).cannot_write(folder)
}

/// What to tell the user, if a file of the installed toolkit does not have the size that pip recorded.
pub fn damage(cache: &Cache) -> Option<String> {
    damaged_file(cache).map(|file| format!("{} is damaged; `softwarp toolkit install` replaces it", file.display()))
}

fn damaged_file(cache: &Cache) -> Option<PathBuf> {
    let folder = toolkits(cache).join(RELEASE);
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false);
    let records = fs::read_dir(&folder).ok()?.flatten().map(|entry| entry.path().join("RECORD"));
    let rows = records.filter_map(|record| reader.from_path(record).ok()).flat_map(csv::Reader::into_deserialize);
    let mut files = rows.flatten().filter(|(path, _hash, _bytes): &(PathBuf, String, u64)| path.starts_with(INNER));
    let is_whole = |path: &Path, bytes| fs::metadata(folder.join(path)).is_ok_and(|file| file.len() == bytes);
    files.find(|(path, _, bytes)| !is_whole(path, *bytes)).map(|(path, ..)| folder.join(path))
}

fn fetch(target: &Path) -> Result<()> {
    let failed = |why: &str| Err(Error::new(FAILED, format!("nothing was installed: {why}")));
    match Command::new("python3").args(["-m", "pip", "--version"]).output() {
        Err(_) => return failed("this needs Python 3 with pip, and there is no `python3` on the PATH"),
        Ok(output) if !output.status.success() => return failed("`python3` has no pip (Debian calls it python3-pip)"),
        Ok(_) => {}
    }
    let (root, downloads) = (target.join(INNER), cache::workspace(target)?);
    // pip's cache would keep gigabytes, of which a few headers are wanted.
    let download = ["download", "--no-cache-dir", "--dest"];
    if !pip(&["install", "--target"], target, &WHEELS)? || !pip(&download, downloads.path(), &LIBRARY_WHEELS)? {
        return failed("pip could not fetch NVIDIA's wheels; its reason is above");
    }
    let wheels = fs::read_dir(downloads.path()).cannot("list the wheels")?.flatten().map(|entry| entry.path());
    let mut extract = Command::new("python3");
    if !extract
        .args(["-c", EXTRACT_HEADERS])
        .arg(root.join("include"))
        .args(wheels)
        .status()
        .cannot("start Python")?
        .success()
    {
        return failed("the headers could not be taken from NVIDIA's wheels; the reason is above");
    }
    if let Some(file) = missing_from(&root) {
        return failed(&format!("NVIDIA's wheels did not bring {file}"));
    }
    // A wheel cannot hold a link, and without these `nvcc -cudart shared` and `-lnvrtc` fail.
    ["libcudart.so", "libnvrtc.so"].iter().try_for_each(|name| {
        let link = root.join("lib").join(name);
        symlink(format!("{name}.13"), &link).cannot_write(&link)
    })
}

/// Whether it succeeded.
fn pip(command: &[&str], folder: &Path, wheels: &[&str]) -> Result<bool> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip"]).args(command).arg(folder).args(["--no-deps", "--only-binary=:all:"]).args(wheels);
    // These settings guard the system's packages, which these commands leave alone.
    pip.envs([("PIP_USER", "0"), ("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_ROOT_USER_ACTION", "ignore")]);
    Ok(pip.stdout(io::stderr()).status().cannot("start pip")?.success())
}

fn missing_from(root: &Path) -> Option<&'static str> {
    ESSENTIALS.into_iter().find(|file| !root.join(file).is_file())
}

#[test]
fn the_python_package_asks_for_the_same_wheels() {
    let project: toml::Table = include_str!("../../../../pyproject.toml").parse().unwrap();
    // The first is NVIDIA's own list of the compiler and the runtime, which must be of one release.
    let others =
        WHEELS[7..].iter().chain(&LIBRARY_WHEELS).map(|wheel| format!("{}.*", wheel.split('.').next().unwrap()));
    let asked = project["project"]["optional-dependencies"]["cuda"].as_array().unwrap();
    assert_eq!(asked[1..], others.map(toml::Value::from).collect::<Vec<_>>());
}

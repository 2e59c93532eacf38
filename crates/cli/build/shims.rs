//! Generates the shims: libraries with a vendor's name and symbol versions, that jump into the core.
//!
//! A Rust `cdylib` cannot version its symbols, so these are C.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use object::Object;

use crate::{Result, run};

const CUDART_SYMBOLS: &str = include_str!("../../cuda/symbols.txt");
const DRIVER_SYMBOLS: [&str; 3] = ["cuDriverGetVersion", "cuGetExportTable", "cuInit"];

pub fn build_cudart(major: u32, core: &Path, shim: &Path) -> Result<()> {
    let defined = exports(core)?;
    let mut source = String::from("int softwarp_cudart_unsupported(const char *name);\n");
    for name in cudart_symbols(major) {
        match implementation(name, major, &defined) {
            Some(target) => source += &jump(name, &target)?,
            None => writeln!(source, "int {name}(void) {{ return softwarp_cudart_unsupported(\"{name}\"); }}")?,
        }
    }
    link(&format!("libcudart.so.{major}"), &source, core, shim)
}

pub fn build_driver(core: &Path, shim: &Path) -> Result<()> {
    let jumps = DRIVER_SYMBOLS.map(|name| jump(name, &format!("softwarp_{name}")));
    link("libcuda.so.1", &jumps.into_iter().collect::<Result<String>>()?, core, shim)
}

fn cudart_symbols(major: u32) -> impl Iterator<Item = &'static str> {
    let mut wanted = false;
    CUDART_SYMBOLS.lines().filter(move |line| {
        if let Some(versions) = line.strip_prefix('[') {
            wanted = versions.trim_end_matches(']').split(' ').any(|version| version.parse() == Ok(major));
            return false;
        }
        wanted && !line.is_empty() && !line.starts_with('#')
    })
}

/// The core's function for `name`, by the naming rules in `crates/cuda/src/export.rs`.
fn implementation(name: &str, major: u32, defined: &HashSet<String>) -> Option<String> {
    let (name, variant) = match name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")) {
        Some(name) => (name, "_per_thread"),
        None => (name, ""),
    };
    [format!("softwarp_{name}_in{major}{variant}"), format!("softwarp_{name}{variant}")]
        .into_iter()
        .find(|candidate| defined.contains(candidate))
}

fn exports(library: &Path) -> Result<HashSet<String>> {
    let bytes = fs::read(library)?;
    let exports = object::File::parse(&*bytes)?.exports()?;
    Ok(exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect())
}

/// Defines `name` as a landing pad and a jump, which passes on whatever arguments there are.
fn jump(name: &str, target: &str) -> Result<String> {
    let body = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => format!("endbr64; jmp {target}@PLT"),
        "aarch64" => format!("hint 34; b {target}"),
        other => return Err(format!("softwarp runs on x86-64 and AArch64, and not on {other}").into()),
    };
    let code = format!(".text; .globl {name}; .type {name}, %function; .p2align 4; {name}: {body}");
    Ok(format!("__asm__(\"{code}; .size {name}, . - {name}\");\n"))
}

fn link(soname: &str, source: &str, core: &Path, shim: &Path) -> Result<()> {
    let folder = shim.parent().ok_or("the shim has no folder")?;
    let (source_name, versions_name) = (format!("{soname}.c"), format!("{soname}.map"));
    fs::write(folder.join(&source_name), source)?;
    fs::write(folder.join(&versions_name), format!("{soname} {{ global: *; }};\n"))?;
    run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .current_dir(folder)
        .args(["-shared", "-fPIC", "-O1", "-nostdlib", "-fno-stack-protector", "-s", &source_name])
        .arg(core)
        .arg(format!("-Wl,-soname,{soname},--version-script,{versions_name},--no-undefined"))
        // Lazy binding keeps a preloaded shim cheap for the processes that never call it.
        .arg("-Wl,-z,lazy,-rpath,$ORIGIN/..")
        .arg("-o")
        .arg(shim))
}

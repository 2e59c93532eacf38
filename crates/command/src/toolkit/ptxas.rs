//! Asks NVIDIA's assembler how many registers kernels take. Its answers are cached.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use softwarp_arch::Gpu;

use super::{Compiler, on_path};
use crate::cache::{self, Cache};
use crate::nvcc::Architectures;
use crate::stamp::Stamp;

pub struct Ptxas {
    binary: Stamp,
    /// What `-arch=native` would build for.
    native: u32,
    cache: Cache,
}

impl Ptxas {
    pub fn of(compiler: &Compiler, gpu: &Gpu, cache: &Cache) -> Option<Self> {
        // Debian's package keeps it apart from the real nvcc.
        let mut paths = [compiler.binary.path.with_file_name("ptxas")].into_iter().chain(on_path("ptxas"));
        let (major, minor) = gpu.compute_capability;
        let native = Architectures { known: &compiler.architectures, simulated: 10 * major + minor }.native();
        Some(Self { binary: paths.find_map(|path| Stamp::of(&path))?, native, cache: cache.clone() })
    }

    /// For each kernel, of which the first matters most. `scratch` is a folder for its input. An error is the reason, in a line.
    pub fn registers(&self, ptx: &str, symbols: &[&str], scratch: &Path) -> Vec<Result<u32, String>> {
        match self.registers_of_all(ptx, symbols, scratch) {
            Ok(counts) => counts.into_iter().map(Ok).collect(),
            // Another kernel may be at fault.
            Err(_) if symbols.len() > 1 => self.registers(ptx, &symbols[..1], scratch),
            Err(why) => vec![Err(why)],
        }
    }

    fn registers_of_all(&self, ptx: &str, symbols: &[&str], scratch: &Path) -> Result<Vec<u32>, String> {
        let flags = flags(ptx, self.native);
        let entry = self.cache.entry("registers", (&self.binary, &flags, symbols, ptx));
        if let Some(counts) = cache::load(&entry) {
            return Ok(counts);
        }
        let assemble = |ptx: &str| self.assemble(ptx, symbols, &flags, scratch).map_err(|error| error.to_string());
        let mut said = assemble(ptx)?;
        // Most kernels from a newer compiler use nothing that is new.
        if let Some(older) = with_known_version(ptx, &said) {
            said = assemble(&older)?;
        }
        let used = registers_used(&said);
        let counts: Option<Vec<u32>> = symbols.iter().map(|symbol| used.get(symbol).copied()).collect();
        let counts = counts.ok_or_else(|| complaint(&said))?;
        // Without the entry it is asked again next time.
        let _ = cache::store(&entry, &counts);
        Ok(counts)
    }

    /// What it prints on standard error.
    fn assemble(&self, ptx: &str, symbols: &[&str], flags: &[String], scratch: &Path) -> io::Result<String> {
        let folder = tempfile::tempdir_in(scratch)?;
        fs::write(folder.path().join("kernel.ptx"), ptx)?;
        // The names may be too long for a command line.
        fs::write(folder.path().join("entries"), format!("-e {}\n", symbols.join(",")))?;
        let mut command = Command::new(&self.binary.path);
        command.args(flags).args(["-v", "-optf", "entries", "kernel.ptx", "-o", "kernel.cubin"]).current_dir(&folder);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let output = crate::execution::spawn(&mut command)?.wait_with_output()?;
        Ok(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// What follows the first use of a directive, up to any comment.
fn directive<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.trim_start().strip_prefix(name)?.split("//").next()).map(str::trim)
}

fn flags(ptx: &str, native: u32) -> Vec<String> {
    let targets: Vec<_> = directive(ptx, ".target").unwrap_or_default().split(',').map(str::trim).collect();
    let own = targets.iter().find_map(|target| target.strip_prefix("sm_"));
    // PTX for `sm_90a`, or for a newer GPU, assembles only for that.
    let own = own.filter(|own| !own.parse().is_ok_and(|own: u32| own <= native));
    let architecture = format!("-arch=sm_{}", own.map_or(native.to_string(), str::to_owned));
    [architecture].into_iter().chain(targets.contains(&"debug").then(|| "-g".to_owned())).collect()
}

fn with_known_version(ptx: &str, said: &str) -> Option<String> {
    let known = said.split_once("current version is '")?.1.split('\'').next()?;
    let own = directive(ptx, ".version")?;
    let at = own.as_ptr().addr() - ptx.as_ptr().addr();
    Some([&ptx[..at], known, &ptx[at + own.len()..]].concat())
}

fn registers_used(said: &str) -> HashMap<&str, u32> {
    let count = |line: &str| line.split_once(": Used ")?.1.split_once(" registers")?.0.parse().ok();
    let parts = said.split("Compiling entry function '").skip(1);
    parts.filter_map(|part| Some((part.split_once('\'')?.0, part.lines().find_map(count)?))).collect()
}

fn complaint(said: &str) -> String {
    let line = said.lines().find(|line| line.contains("error") || line.contains("fatal"));
    line.map_or("it gave no count", |line| line.split_once(": ").map_or(line, |(_, why)| why)).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_the_gpus_unless_the_ptx_rules_that_out() {
        let for_h100 = |target: &str| flags(&format!("// .target sm_1\n\t.target {target}\n"), 90).join(" ");
        assert_eq!(for_h100("sm_52"), "-arch=sm_90");
        assert_eq!(for_h100("sm_90a // wgmma"), "-arch=sm_90a");
        assert_eq!(for_h100("sm_100"), "-arch=sm_100");
        assert_eq!(for_h100("sm_75, debug"), "-arch=sm_90 -g");
    }

    #[test]
    fn a_newer_version_is_lowered_to_the_one_that_it_knows() {
        let said = "ptxas kernel.ptx, line 2; fatal   : Unsupported .version 9.5; current version is '8.8'\n";
        assert_eq!(with_known_version("// 9.5\n.version 9.5\n", said).unwrap(), "// 9.5\n.version 8.8\n");
        assert_eq!(with_known_version(".version 9.5\n", "ptxas info    : Used 10 registers"), None);
        assert_eq!(complaint(said), "Unsupported .version 9.5; current version is '8.8'");
    }
}

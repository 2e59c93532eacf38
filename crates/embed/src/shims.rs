//! Generates the shims: libraries with a vendor's name and symbol versions, that jump into the preload library.
//!
//! A Rust `cdylib` cannot version its symbols, so these are C.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::apis::{self, Api};
use crate::{File, Result, read, rustc, stdout_of};

/// `JUMP` defines a symbol as a landing pad and a jump, which passes on whatever arguments there are. `REFUSE` passes
/// the call's name in place of the first. They are assembly since there are thousands, which C would be slow to compile.
const PRELUDE: &str = r#"
#if defined __x86_64__
#define PAD "endbr64; "
#define TO(target) "jmp " #target "@PLT"
#define NAME "lea 1f(%rip), %rdi; "
#elif defined __aarch64__
#define PAD "hint 34; "
#define TO(target) "b " #target
#define NAME "adrp x0, 1f; add x0, x0, :lo12:1f; "
#else
#error softwarp runs only on x86-64 and AArch64
#endif
#define FUNCTION(name, code) ".text; .globl " #name "; .type " #name ", %function; .p2align 4; " \
    #name ": " PAD code "; .size " #name ", . - " #name
#define JUMP(name, target) __asm__(FUNCTION(name, TO(target)));
#define REFUSE(name, call, target) __asm__(FUNCTION(name, NAME TO(target)) "; .section .rodata; 1: .asciz \"" #call "\"");
"#;

/// By symbol version.
type Symbols<'a> = BTreeMap<&'a str, Vec<&'a str>>;

struct Shim {
    soname: String,
    needed_soname: Option<String>,
    source: String,
    version_script: String,
    /// A line for each symbol: its call's name, and whether that is supported.
    calls: String,
}

/// Each shim as `FOLDER/SONAME`, in the order in which to load them, and its list of calls as `calls/SONAME.txt`.
pub fn build(preload: &Path) -> Result<Vec<File>> {
    let exports = stdout_of(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(preload))?;
    let exports: &HashSet<_> = &exports.lines().filter_map(|line| line.rsplit(' ').next()).collect();
    let work = rustc::out_dir()?.join("shims");
    fs::create_dir_all(&work)?;

    let others = apis::OTHERS
        .iter()
        .flat_map(|api| api.majors.iter().map(move |&(major, folder)| (folder, api.listed_shim(major, exports))));
    let mut files = Vec::new();
    for (folder, shim) in [(apis::DRIVER.majors[0].1, driver(exports))].into_iter().chain(others) {
        files.push((format!("{folder}/{}", shim.soname), read(&shim.link(preload, &work)?)?));
        files.push((format!("calls/{}.txt", shim.soname), shim.calls.into_bytes()));
    }
    Ok(files)
}

impl Api {
    fn listed_shim(&self, major: u32, exports: &HashSet<&str>) -> Shim {
        let soname = self.soname(major);
        let symbols = self.symbols(major, &soname);
        let versions = symbols.iter().filter(|_| self.is_versioned);
        let versions = versions.map(|(version, names)| format!("{version} {{ global: {}; }};\n", names.join("; ")));
        Shim { version_script: versions.collect(), ..self.shim(symbols.values().flatten().copied(), major, exports) }
    }

    fn shim<'a>(&self, symbols: impl Iterator<Item = &'a str>, major: u32, exports: &HashSet<&str>) -> Shim {
        let refuse = format!("softwarp_{}_unsupported", self.name.replace('-', "_"));
        let (mut source, mut calls) = (PRELUDE.to_owned(), String::new());
        for symbol in symbols {
            // The naming rules are in `crates/capi/src/export.rs`.
            let per_thread = self.per_thread_suffixes.iter().find_map(|suffix| symbol.strip_suffix(suffix));
            let (name, variant) = per_thread.map_or((unmangled(symbol), ""), |name| (name, "_per_thread"));
            let candidates = [format!("softwarp_{name}_in{major}{variant}"), format!("softwarp_{name}{variant}")];
            let target = candidates.iter().find(|candidate| exports.contains(candidate.as_str()));
            _ = match target {
                Some(target) => writeln!(source, "JUMP({symbol}, {target})"),
                None => writeln!(source, "REFUSE({symbol}, {name}, {refuse})"),
            };
            _ = writeln!(calls, "{name} {}", target.is_some());
        }
        let needed_soname = self.needs.map(|name| Api { name, ..*self }.soname(major));
        Shim { soname: self.soname(major), needed_soname, source, version_script: String::new(), calls }
    }

    fn soname(&self, major: u32) -> String {
        format!("lib{}.so.{major}", self.name)
    }

    fn symbols<'a>(&self, major: u32, soname: &'a str) -> Symbols<'a> {
        let (mut symbols, mut version) = (Symbols::new(), None);
        for line in self.symbols.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some((majors, named)) = line.strip_prefix('[').and_then(|heading| heading.split_once(']')) {
                let is_wanted = majors.split(' ').any(|number| number.parse() == Ok(major));
                version = is_wanted.then_some(if named.is_empty() { soname } else { named.trim() });
            } else if let Some(version) = version {
                symbols.entry(version).or_default().extend(line.split(' '));
            }
        }
        symbols
    }
}

/// Its symbols have no versions, so it can also stand in front of NVIDIA's run-time compilers.
fn driver(exports: &HashSet<&str>) -> Shim {
    let mut symbols = Vec::new();
    for line in apis::DRIVER.symbols.lines().filter(|line| line.starts_with("cu")) {
        let words: Vec<_> = line.split(' ').collect();
        let suffix = words.last().copied().filter(|word| word.starts_with('_'));
        for form in 1..words.len() - usize::from(suffix.is_some()) {
            let name = if form == 1 { words[0].to_owned() } else { format!("{}_v{form}", words[0]) };
            symbols.extend(suffix.map(|suffix| format!("{name}{suffix}")).into_iter().chain([name]));
        }
    }
    let mut shim = apis::DRIVER.shim(symbols.iter().map(String::as_str), 1, exports);
    shim.source += "JUMP(nvrtcCompileProgram, softwarp_nvrtcCompileProgram)\n";
    let by_release =
        [12, 13].into_iter().flat_map(|major| (0..10).map(move |minor| format!("__nvJitLinkCreate_{major}_{minor}")));
    for name in by_release.chain(["nvJitLinkCreate".to_owned()]) {
        _ = writeln!(shim.source, "JUMP({name}, softwarp_nvJitLinkCreate)");
    }
    shim
}

/// The name of a C++ function that is in no namespace. Any other symbol stays as it is.
fn unmangled(symbol: &str) -> &str {
    let name = || {
        let (length, rest) = symbol[2..].split_at(symbol.strip_prefix("_Z")?.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    };
    name().unwrap_or(symbol)
}

impl Shim {
    fn link(&self, preload: &Path, folder: &Path) -> Result<PathBuf> {
        let soname = &self.soname;
        let (source, version_script) = (format!("{soname}.c"), format!("{soname}.map"));
        fs::write(folder.join(&source), &self.source)?;
        fs::write(folder.join(&version_script), &self.version_script)?;
        let mut linker = Command::new(rustc::linker());
        linker
            .current_dir(folder)
            .args(["-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-s", &source, "-o", soname])
            .arg(preload)
            .args(self.needed_soname.iter().flat_map(|needed| ["-Wl,--no-as-needed,-rpath,$ORIGIN", needed]))
            .arg(format!("-Wl,-soname,{soname},--no-undefined"))
            .args((!self.version_script.is_empty()).then(|| format!("-Wl,--version-script,{version_script}")))
            // Lazy binding keeps a preloaded shim cheap for the processes that never call it.
            .arg("-Wl,-z,lazy")
            // Unlike DT_RUNPATH, DT_RPATH comes before LD_LIBRARY_PATH, on which cargo puts its own copy of the library.
            .arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN/..");
        stdout_of(&mut linker).map(|_| folder.join(soname))
    }
}

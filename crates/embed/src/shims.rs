//! Generates the shims: libraries with a vendor's name and symbol versions, that jump into the preload library.
//!
//! A Rust `cdylib` cannot version its symbols, so these are C.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{File, Result, read, rustc, stdout_of};

/// `JUMP` defines a symbol as a landing pad and a jump, which passes on whatever arguments there are.
const PRELUDE: &str = r#"
#if defined __x86_64__
#define TO(target) "endbr64; jmp " #target "@PLT"
#elif defined __aarch64__
#define TO(target) "hint 34; b " #target
#else
#error softwarp runs only on x86-64 and AArch64
#endif
#define JUMP(name, target) __asm__(".text; .globl " #name "; .type " #name ", %function; .p2align 4; " \
    #name ": " TO(target) "; .size " #name ", . - " #name);
"#;

const DRIVER_SYMBOLS: &str = include_str!("../../cuda/driver_symbols.txt");

struct Api {
    name: &'static str,
    /// Names under headings: `[MAJOR...] VERSION`, where the symbol version is the library's own name if left out.
    symbols: &'static str,
    per_thread_suffixes: &'static [&'static str],
}

const CUDART: Api =
    Api { name: "cudart", symbols: include_str!("../../cuda/symbols.txt"), per_thread_suffixes: &["_ptsz", "_ptds"] };
const AMDHIP: Api =
    Api { name: "amdhip64", symbols: include_str!("../../hip/symbols.txt"), per_thread_suffixes: &["_spt"] };

/// By symbol version.
type Symbols<'a> = BTreeMap<&'a str, Vec<&'a str>>;

struct Shim {
    soname: String,
    source: String,
    version_script: String,
    /// A line for each symbol: its call's name, and whether that is supported.
    calls: String,
}

/// Each shim under its soname, and its list of calls as `calls/SONAME.txt`.
pub fn build(preload: &Path) -> Result<Vec<File>> {
    let exports = stdout_of(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(preload))?;
    let exports: HashSet<_> = exports.lines().filter_map(|line| line.rsplit(' ').next()).collect();
    let folder = rustc::out_dir()?.join("shims");
    fs::create_dir_all(&folder)?;

    let runtimes = [(CUDART, 12), (CUDART, 13), (AMDHIP, 5), (AMDHIP, 6)];
    let mut files = Vec::new();
    for shim in runtimes.map(|(api, major)| api.versioned_shim(major, &exports)).into_iter().chain([driver(&exports)]) {
        files.push((shim.soname.clone(), read(&shim.link(preload, &folder)?)?));
        files.push((format!("calls/{}.txt", shim.soname), shim.calls.into_bytes()));
    }
    Ok(files)
}

impl Api {
    fn versioned_shim(&self, major: u32, exports: &HashSet<&str>) -> Shim {
        let soname = self.soname(major);
        let symbols = self.symbols(major, &soname);
        let versions =
            symbols.iter().map(|(version, names)| format!("{version} {{ global: {}; }};\n", names.join("; ")));
        Shim { version_script: versions.collect(), ..self.shim(symbols.values().flatten().copied(), major, exports) }
    }

    fn shim<'a>(&self, symbols: impl Iterator<Item = &'a str>, major: u32, exports: &HashSet<&str>) -> Shim {
        let refuse = format!("softwarp_{}_unsupported", self.name);
        let (mut source, mut calls) = (format!("{PRELUDE}int {refuse}(const char *name);\n"), String::new());
        for symbol in symbols {
            // The naming rules are in `crates/capi/src/export.rs`.
            let per_thread = self.per_thread_suffixes.iter().find_map(|suffix| symbol.strip_suffix(suffix));
            let (name, variant) = per_thread.map_or((unmangled(symbol), ""), |name| (name, "_per_thread"));
            let candidates = [format!("softwarp_{name}_in{major}{variant}"), format!("softwarp_{name}{variant}")];
            let target = candidates.iter().find(|candidate| exports.contains(candidate.as_str()));
            _ = match target {
                Some(target) => writeln!(source, "JUMP({symbol}, {target})"),
                None => writeln!(source, "int {symbol}(void) {{ return {refuse}(\"{name}\"); }}"),
            };
            _ = writeln!(calls, "{name} {}", target.is_some());
        }
        Shim { soname: self.soname(major), source, version_script: String::new(), calls }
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
                symbols.entry(version).or_default().push(line);
            }
        }
        symbols
    }
}

/// Its symbols have no versions, so it can also stand in front of NVIDIA's run-time compilers.
fn driver(exports: &HashSet<&str>) -> Shim {
    let mut symbols = Vec::new();
    for line in DRIVER_SYMBOLS.lines().filter(|line| line.starts_with("cu")) {
        let words: Vec<_> = line.split(' ').collect();
        let suffix = words.last().copied().filter(|word| word.starts_with('_'));
        for form in 1..words.len() - usize::from(suffix.is_some()) {
            let name = if form == 1 { words[0].to_owned() } else { format!("{}_v{form}", words[0]) };
            symbols.extend(suffix.map(|suffix| format!("{name}{suffix}")).into_iter().chain([name]));
        }
    }
    let mut shim = Api { name: "cuda", ..CUDART }.shim(symbols.iter().map(String::as_str), 1, exports);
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
            .arg(format!("-Wl,-soname,{soname},--no-undefined"))
            .args((!self.version_script.is_empty()).then(|| format!("-Wl,--version-script,{version_script}")))
            // Lazy binding keeps a preloaded shim cheap for the processes that never call it.
            .arg("-Wl,-z,lazy")
            // Unlike DT_RUNPATH, DT_RPATH comes before LD_LIBRARY_PATH, on which cargo puts its own copy of the library.
            .arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN/..");
        stdout_of(&mut linker).map(|_| folder.join(soname))
    }
}

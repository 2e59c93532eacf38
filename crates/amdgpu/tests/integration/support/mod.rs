//! Debian's `hipcc`, and the LLVM tools that come with it. A test that uses them has `hipcc` in its name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use softwarp_amdgpu::{Processor, WaveSize};

fn tools() -> PathBuf {
    std::env::var_os("SOFTWARP_TEST_TOOLS")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools"), PathBuf::from)
}

/// One of the tools that `scripts/test` links to.
pub fn tool(name: &str) -> Command {
    let path = tools().join("hip").join(name);
    Command::new(
        fs::read_link(&path).unwrap_or_else(|_| panic!("{} is missing; scripts/test installs it", path.display())),
    )
}

/// Whether it takes conda-forge's LLVM 21. A test that uses that has `hipcc_rocm6` in its name.
pub fn is_recent(processor: Processor) -> bool {
    processor.is_cdna() || processor.is_rdna3()
}

fn llvm(name: &str, processor: Processor, wave: WaveSize) -> Command {
    let command = if is_recent(processor) { Command::new(tools().join("clang/bin").join(name)) } else { tool(name) };
    aimed_at(command, processor, wave)
}

fn aimed_at(mut command: Command, processor: Processor, wave: WaveSize) -> Command {
    let halves = if processor.is_rdna3() { ",+real-true16" } else { "" };
    command.args([format!("--mcpu={processor}"), format!("--mattr={}{halves}", wave_feature(wave))]);
    command
}

pub fn output(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// Its standard output.
pub fn run(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = output(command);
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("tests/programs")
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// For what Debian's `hipcc` has no libraries for.
fn clang() -> Command {
    let (mut command, libraries) =
        (Command::new(tools().join("clang/bin/clang++")), tools().join("rocm6/lib/amdgcn/bitcode"));
    command.args(["--no-offload-new-driver", "--rocm-path=/usr", "-idirafter", "/usr/include"]);
    command.args(["-include", "../for-clang/rocm6.h"]).arg(format!("--rocm-device-lib-path={}", libraries.display()));
    command.arg("-B").arg(tools().join("rocm6/bin")).env("LD_LIBRARY_PATH", tools().join("clang/lib"));
    command
}

/// What `hipcc` makes of a file of `tests/programs/hip`, kept by the content of all that it may include.
pub fn build(source: &str, flags: &[&str]) -> PathBuf {
    let mut command = if flags.iter().any(|flag| flag.ends_with("=gfx942") || flag.ends_with("=gfx1100")) {
        clang()
    } else {
        tool("hipcc")
    };
    // Without HIP_PLATFORM, hipcc hands over to any nvcc that it finds.
    command.env("HIP_PLATFORM", "amd").env_remove("HIPCC_COMPILE_FLAGS_APPEND").env_remove("HIPCC_LINK_FLAGS_APPEND");
    command.current_dir(programs().join("hip")).args(["-std=c++17", "-w", source]).args(flags);

    let files = ["hip", "workloads"].into_iter().flat_map(|folder| fs::read_dir(programs().join(folder)).unwrap());
    let files = files.map(|file| file.unwrap().path()).filter(|path| path.is_file());
    let texts: BTreeMap<_, _> = files.map(|path| (fs::read(&path).unwrap(), path)).collect();
    let mut hasher = DefaultHasher::new();
    (format!("{command:?}"), fs::read(command.get_program()).unwrap(), texts).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hip/{:016x}", hasher.finish()));
    let built = folder.join("built");

    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join(".lock")).unwrap();
    lock.lock().unwrap();
    if !built.exists() {
        let unfinished = folder.join(".unfinished");
        run(command.arg("-o").arg(&unfinished));
        fs::rename(unfinished, &built).unwrap();
    }
    built
}

/// A bare code object.
pub fn device_code(source: &str, target: &str, flags: &[&str]) -> PathBuf {
    build(
        source,
        &[&["--cuda-device-only", "-c", "--no-gpu-bundle-output", &format!("--offload-arch={target}")], flags].concat(),
    )
}

fn wave_feature(wave: WaveSize) -> &'static str {
    match wave {
        WaveSize::Wave32 => "+wavefrontsize32,-wavefrontsize64",
        WaveSize::Wave64 => "-wavefrontsize32,+wavefrontsize64",
    }
}

pub fn assembler(processor: Processor, wave: WaveSize) -> Command {
    let mut command = llvm("llvm-mc", processor, wave);
    command.arg("-triple=amdgcn-amd-amdhsa");
    command
}

/// A code object from assembly text.
pub fn link(text: &str, processor: Processor, wave: WaveSize) -> Vec<u8> {
    let folder = scratch();
    let [source, object, linked] = ["code.s", "code.o", "code.co"].map(|name| folder.path().join(name));
    fs::write(&source, text).unwrap();
    run(assembler(processor, wave).arg("-filetype=obj").arg(source).arg("-o").arg(&object));
    run(tool("ld.lld").arg("-shared").arg(object).arg("-o").arg(&linked));
    fs::read(linked).unwrap()
}

/// `layout.hip`, with line tables.
pub fn layout(version: u8) -> PathBuf {
    let target = if version == 4 { "gfx906:xnack-" } else { "gfx1030" };
    device_code("layout.hip", target, &["-O2", "-gline-tables-only", &format!("-mcode-object-version={version}")])
}

/// The bundle in a real program.
pub fn host_bundle() -> Vec<u8> {
    use object::{Object, ObjectSection};
    let targets = ["gfx803", "gfx906:xnack-", "gfx906:xnack+", "gfx1030"].map(|id| format!("--offload-arch={id}"));
    let program = fs::read(build("layout.hip", &targets.each_ref().map(String::as_str))).unwrap();
    object::File::parse(&*program).unwrap().section_by_name(".hip_fatbin").unwrap().data().unwrap().to_vec()
}

/// As clang 18 and later write it with `--offload-compress`, but for the hash, which only names it in caches.
pub fn compress(bundle: &[u8], version: u16, zstd: bool) -> Vec<u8> {
    let mut data = Vec::new();
    if zstd {
        data = ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest);
    } else {
        flate2::read::ZlibEncoder::new(bundle, flate2::Compression::fast()).read_to_end(&mut data).unwrap();
    }
    let width = if version == 3 { 8 } else { 4 };
    let sizes = [16 + 2 * width + data.len(), bundle.len()].map(|size| size.to_le_bytes()[..width].to_vec());
    let sizes = sizes[usize::from(version == 1)..].concat();
    [&b"CCOB"[..], &version.to_le_bytes(), &u16::from(zstd).to_le_bytes(), &sizes, &[0; 8], &data].concat()
}

pub struct Listed {
    pub text: String,
    pub words: Vec<u32>,
}

/// What `llvm-objdump` shows at each address.
pub fn disassemble(file: &Path, processor: Processor, wave: WaveSize) -> BTreeMap<u64, Listed> {
    listed(llvm("llvm-objdump", processor, wave), file)
}

/// Triton's compiler puts a constant in the sources that an instruction does not use, which LLVM 21 cannot read.
pub fn disassemble_with_llvm_22(file: &Path, processor: Processor, wave: WaveSize) -> BTreeMap<u64, Listed> {
    listed(aimed_at(Command::new(tools().join("llvm22/bin/llvm-objdump")), processor, wave), file)
}

fn listed(mut objdump: Command, file: &Path) -> BTreeMap<u64, Listed> {
    let listing = run(objdump.arg("-dz").arg(file));
    let parse = |line: &str| {
        let (text, comment) = line.split_once("// ")?;
        let (address, words) = comment.split_once(':')?;
        let words = words.split_whitespace().map_while(|word| u32::from_str_radix(word, 16).ok()).collect();
        // LLVM 21 notes a register that an assembler would not take there.
        let text: String = text
            .split("/*Invalid")
            .map(|part| part.split_once("*/").filter(|_| part.starts_with(" reg")).map_or(part, |it| it.1))
            .collect();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some((u64::from_str_radix(address, 16).ok()?, Listed { text, words }))
    };
    listing.lines().filter_map(parse).collect()
}

pub fn expect_none(complaints: &[String]) {
    assert!(
        complaints.is_empty(),
        "{} failed:\n{}",
        complaints.len(),
        complaints[..complaints.len().min(40)].join("\n")
    );
}

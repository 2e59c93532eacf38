//! What NVIDIA's compiler makes of a program, and the same figures for a machine form.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use softwarp_ir::Space;
use softwarp_machine::MachineKernel;

/// Runs one of the tools that `scripts/test` installs. Gives what it printed.
fn tool(name: &str, arguments: &[&str]) -> String {
    let tools = std::env::var_os("SOFTWARP_TEST_TOOLS");
    let folder =
        tools.map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools"), PathBuf::from).join("cuda13/bin");
    assert!(folder.join(name).exists(), "{name} is missing from {}; scripts/test installs it", folder.display());
    let output = Command::new(folder.join(name)).args(arguments).env("NVDISASM_PATH", &folder).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{name} failed: {printed}");
    printed
}

/// Compiles a source, given from the root of the repository. Gives the path of its PTX.
pub fn nvcc(source: &str, options: &[&str]) -> String {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(source);
    let name = source.file_stem().unwrap().display();
    let ptx = format!("{}/machine-{name}{}.ptx", env!("CARGO_TARGET_TMPDIR"), options.concat());
    tool("nvcc", &[&["-std=c++17", "-w", "-ptx", source.to_str().unwrap(), "-o", &ptx], options].concat());
    ptx
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub global_accesses: usize,
    pub instructions: usize,
}

/// Both are static counts, without the ways that only unusual operands take.
#[derive(Debug)]
pub struct Figures {
    pub whole: Size,
    /// Of the loops that hold no other, that with the most global accesses, and then the longest.
    /// Without a loop, it is the whole.
    pub hottest: Size,
    pub registers: u32,
}

impl Figures {
    fn new(parts: &[Size], loops: &[(usize, usize)], registers: u32) -> Self {
        let sum = |parts: &[Size]| Size {
            global_accesses: parts.iter().map(|part| part.global_accesses).sum(),
            instructions: parts.iter().map(|part| part.instructions).sum(),
        };
        let holds =
            |outer: &(usize, usize), inner: &(usize, usize)| outer != inner && outer.0 <= inner.0 && inner.1 <= outer.1;
        let innermost = loops.iter().filter(|outer| !loops.iter().any(|inner| holds(outer, inner)));
        let hottest = innermost.map(|&(first, last)| sum(&parts[first..=last])).max();
        Self { whole: sum(parts), hottest: hottest.unwrap_or(sum(parts)), registers }
    }

    pub fn of(form: &MachineKernel) -> Self {
        let size = |block: Vec<(_, Option<&softwarp_ir::Inst>)>| {
            let spaces = block.iter().filter_map(|(_, inst)| Some((*inst)?.op.access()?.space));
            let global_accesses = spaces.filter(|space| matches!(space, Space::Global | Space::Generic)).count();
            Size { global_accesses, instructions: block.len() }
        };
        Self::new(&super::listing(form).into_iter().map(size).collect::<Vec<_>>(), &super::loops(form), form.registers)
    }
}

pub fn assemble(ptx: &str, sm: u32) -> BTreeMap<String, Figures> {
    let cubin = format!("{ptx}.{sm}.cubin");
    let log = tool("ptxas", &["-v", &format!("-arch=sm_{sm}"), ptx, "-o", &cubin]);
    let read = |listing: &str| {
        let name = listing.split_whitespace().next().unwrap();
        let used = log.split(&format!("function '{name}'")).nth(1)?.split("Used ").nth(1)?;
        Some((name.to_owned(), figures(listing, used.split(' ').next()?.parse().ok()?)))
    };
    tool("cuobjdump", &["-sass", &cubin]).split("Function : ").skip(1).filter_map(read).collect()
}

fn figures(listing: &str, registers: u32) -> Figures {
    let lines: Vec<&str> =
        listing.lines().filter_map(|line| Some(line.split_once("*/")?.1.split_once(';')?.0.trim())).collect();
    let opcode = |at: usize| lines[at].split([' ', '.']).find(|word| !word.starts_with('@')).unwrap_or("");
    let target = |at: usize, by: &str| {
        let address = lines[at].rsplit_once("0x").filter(|_| opcode(at) == by)?.1;
        Some(usize::from_str_radix(address, 16).ok()? / 16)
    };
    // The kernel ends at its first subroutine or path for lanes that are apart, or at the jump to itself that pads it.
    let aside = |at: usize| target(at, "BRA").filter(|to| *to == at || lines[at].contains("BRA.DIV"));
    let ends =
        (0..lines.len()).filter_map(|at| target(at, "CALL").filter(|_| !lines[at].starts_with('@')).or(aside(at)));
    let end = ends.filter(|end| *end > 0).min().unwrap_or(lines.len());
    let size = |at: usize| Size {
        global_accesses: ["LDG", "STG", "LD", "ST", "ATOMG", "ATOM", "RED", "REDG"].contains(&opcode(at)).into(),
        instructions: 1,
    };
    let (mut parts, mut loops): (Vec<Size>, Vec<_>) = ((0..end).map(size).collect(), Vec::new());
    for (at, to) in (0..end).filter_map(|at| Some((at, target(at, "BRA")?))) {
        if to <= at {
            loops.push((to, at));
        } else if to - at < 12 && (at..to).any(|skipped| opcode(skipped) == "CALL") {
            parts[at + 1..to].fill(Size { global_accesses: 0, instructions: 0 });
        }
    }
    Figures::new(&parts, &loops, registers)
}

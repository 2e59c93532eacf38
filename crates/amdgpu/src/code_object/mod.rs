//! Code objects of versions 4 to 6: ELF shared objects that hold kernels, their data and their descriptions.
//!
//! Every address here is an offset into the loaded [`Image`].

mod descriptor;
mod image;
mod lines;
mod metadata;
mod symbols;

use std::collections::{HashMap, HashSet};

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};

pub use descriptor::{Descriptor, FloatMode, InitialSgpr, WorkGroupMode};
pub use image::{Image, LoadSegment};
pub use lines::Lines;
pub use metadata::{Argument, ArgumentKind, KernelMetadata, PrintfFormat};
pub use symbols::Symbol;

use crate::error::{Result, malformed};
use crate::isa::Decoder;
use crate::{Error, Processor, Target};

type Elf<'a> = ElfFile64<'a, LE>;

const NT_AMDGPU_METADATA: u32 = 32;

#[derive(Debug)]
pub struct CodeObject<'a> {
    /// From 4 to 6.
    pub version: u8,
    pub target: Target,
    pub image: Image<'a>,
    pub kernels: Vec<Kernel>,
    /// Those that are not kernels, by address.
    pub functions: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    /// For buffered `printf`. HIP's usual one sends its format with each call instead.
    pub printf_formats: Vec<PrintfFormat>,
    /// Indices of the kernels and of the variables. Of those with one name, the first counts.
    by_name: [HashMap<String, usize>; 2],
    elf: Elf<'a>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name, and where its instructions are.
    pub code: Symbol,
    /// What a dispatch packet calls the kernel object.
    pub descriptor_address: u64,
    pub descriptor: Descriptor,
    pub metadata: KernelMetadata,
    /// For its code, and that of the functions that it calls.
    pub decoder: Decoder,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (elf, version) = open(bytes)?;
        let metadata = metadata::parse(note(&elf)?)?;
        let id = metadata.target_id()?;
        let target = Target::parse(id).ok_or_else(|| {
            let (id, known) = (id.escape_debug(), crate::error::list(&Processor::ALL));
            Error::Unsupported(format!("it is for {id}, and softwarp supports {known}: rebuild with --offload-arch"))
        })?;
        if elf.elf_header().e_flags(LE) & 0xff != target.processor.machine_number() {
            return Err(malformed(format!("its metadata is for {target}, and its header is not")));
        }
        let image = Image::read(&elf)?;
        let (mut functions, mut variables) = symbols::read(&elf, &image)?;

        let descriptors: HashMap<_, _> = variables.iter().map(|symbol| (&*symbol.name, symbol.address)).collect();
        let printf_formats = metadata.printf_formats()?;
        let kernels = (metadata.kernels.into_iter())
            .map(|metadata| kernel(metadata, &descriptors, &functions, &image, target.processor))
            .collect::<Result<Vec<_>>>()?;
        let taken: HashSet<_> =
            kernels.iter().flat_map(|kernel| [kernel.code.address, kernel.descriptor_address]).collect();
        functions.retain(|symbol| !taken.contains(&symbol.address));
        variables.retain(|symbol| !taken.contains(&symbol.address));
        let by_name = [
            kernels.iter().enumerate().rev().map(|(index, kernel)| (kernel.code.name.clone(), index)).collect(),
            variables.iter().enumerate().rev().map(|(index, variable)| (variable.name.clone(), index)).collect(),
        ];
        Ok(Self { version, target, image, kernels, functions, variables, printf_formats, by_name, elf })
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.get(*self.by_name[0].get(name)?)
    }

    pub fn variable(&self, name: &str) -> Option<&Symbol> {
        self.variables.get(*self.by_name[1].get(name)?)
    }

    /// The instructions of a kernel or a function.
    pub fn code(&self, function: &Symbol) -> Result<&'a [u8]> {
        let bytes = self.image.code_from(function.address).and_then(|code| code.get(..function.bytes as usize));
        bytes.ok_or_else(|| malformed(format!("{:?} lies outside the code", function.name)))
    }

    /// Reads the debugging information, which is there only if the program was built with it.
    pub fn lines(&self) -> Result<Lines<'a>> {
        Lines::read(&self.elf)
    }
}

fn kernel(
    metadata: KernelMetadata,
    descriptors: &HashMap<&str, u64>,
    functions: &[Symbol],
    image: &Image,
    processor: Processor,
) -> Result<Kernel> {
    let wrong = |problem: &str| malformed(format!("the kernel {:?} {problem}", metadata.name));
    let &descriptor_address = descriptors.get(&*metadata.symbol).ok_or_else(|| wrong("has no descriptor"))?;
    let bytes = image.bytes_from(descriptor_address).and_then(<[u8]>::first_chunk);
    let descriptor = Descriptor::parse(bytes.ok_or_else(|| wrong("has its descriptor outside the file"))?, processor);
    let descriptor = descriptor.map_err(wrong)?;
    let decoder = Decoder::new(processor, descriptor.wave).ok_or_else(|| wrong("asks for a wave of 32 on GCN"))?;
    if descriptor.wave.lanes() != metadata.wave_lanes {
        return Err(wrong("has two sizes of wave"));
    }
    metadata.check_arguments().map_err(wrong)?;

    let address = descriptor_address.wrapping_add_signed(descriptor.entry_offset);
    let function = functions.binary_search_by_key(&address, |function| function.address);
    let bytes = functions[function.map_err(|_| wrong("does not start at a function"))?].bytes;
    let code = Symbol { name: metadata.name.clone(), address, bytes };
    Ok(Kernel { code, descriptor_address, descriptor, metadata, decoder })
}

/// The file, and its version as a code object.
fn open(bytes: &[u8]) -> Result<(Elf<'_>, u8)> {
    const ELFOSABI_AMDGPU_HSA: u8 = 64;

    if bytes.starts_with(b"BC\xc0\xde") {
        return Err(Error::Unsupported("LLVM bitcode: link the program, or rebuild without -fgpu-rdc".into()));
    }
    let elf = Elf::parse(bytes).map_err(malformed)?;
    let header = elf.elf_header();
    if header.e_machine(LE) != elf::EM_AMDGPU || header.e_ident.os_abi != ELFOSABI_AMDGPU_HSA {
        return Err(malformed("the ELF file is not one for AMD's compute runtime"));
    }
    if header.e_type(LE) != elf::ET_DYN {
        return Err(Error::Unsupported("an object file that has not been linked".into()));
    }
    match u32::from(header.e_ident.abi_version) + 2 {
        version @ 4..=6 => Ok((elf, version as u8)),
        version => Err(Error::Unsupported(format!(
            "code object version {version}; softwarp reads 4 to 6: rebuild with -mcode-object-version=5"
        ))),
    }
}

fn note<'a>(elf: &Elf<'a>) -> Result<&'a [u8]> {
    for segment in elf.elf_program_headers() {
        for note in segment.notes(LE, elf.data()).map_err(malformed)?.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                return Ok(note.desc());
            }
        }
    }
    Err(malformed("it has no metadata"))
}

pub(crate) fn target_id(bytes: &[u8]) -> Result<String> {
    Ok(metadata::parse(note(&open(bytes)?.0)?)?.target_id()?.escape_debug().to_string())
}

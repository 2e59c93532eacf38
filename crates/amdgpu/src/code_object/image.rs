//! What a loader puts in device memory.

use object::read::elf::{ProgramHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::Elf;
use crate::error::{Result, malformed};
use crate::{Error, limits};

const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// Code reaches its data by offsets from itself, so the whole image goes into one allocation.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// With the gaps and the uninitialised variables, which are zeros.
    pub bytes: u64,
    pub alignment: u64,
    /// By address.
    pub segments: Vec<LoadSegment<'a>>,
    relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct LoadSegment<'a> {
    pub address: u64,
    /// Zeros follow `data`, up to this size.
    pub bytes: u64,
    pub data: &'a [u8],
    pub writable: bool,
    pub executable: bool,
}

/// Some bytes of the loaded address of `target` go at `address`.
#[derive(Clone, Debug)]
struct Relocation {
    address: u64,
    target: u64,
    part: std::ops::Range<usize>,
}

impl<'a> Image<'a> {
    pub(super) fn read(elf: &Elf<'a>) -> Result<Self> {
        let mut image = Self { bytes: 0, alignment: 1, segments: Vec::new(), relocations: Vec::new() };
        for header in elf.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD) {
            let data =
                header.data(LE, elf.data()).map_err(|()| malformed("a segment runs past the end of the file"))?;
            let (address, bytes, flags) = (header.p_vaddr(LE), header.p_memsz(LE), header.p_flags(LE));
            if address < image.bytes || bytes < data.len() as u64 {
                return Err(malformed(format!("the segment at {address:#x} overlaps another, or its own end")));
            }
            image.bytes = address.saturating_add(bytes);
            image.alignment = image.alignment.max(header.p_align(LE));
            let (writable, executable) = (flags & elf::PF_W != 0, flags & elf::PF_X != 0);
            image.segments.push(LoadSegment { address, bytes, data, writable, executable });
        }
        if image.bytes.max(image.alignment) > limits::IMAGE_BYTES || !image.alignment.is_power_of_two() {
            return Err(malformed(format!(
                "an image cannot have {} bytes aligned to {}",
                image.bytes, image.alignment
            )));
        }
        image.read_relocations(elf)?;
        Ok(image)
    }

    fn read_relocations(&mut self, elf: &Elf<'a>) -> Result<()> {
        let loaded = |section: &&elf::SectionHeader64<LE>| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0;
        let mut tables = (elf.elf_section_table().iter().filter(loaded))
            .filter(|section| matches!(section.sh_type(LE), elf::SHT_RELA | elf::SHT_REL | elf::SHT_RELR));
        let Some(table) = tables.next() else { return Ok(()) };
        let (Some((entries, _)), None) = (table.rela(LE, elf.data()).map_err(malformed)?, tables.next()) else {
            return Err(Error::Unsupported("relocations other than one RELA table".into()));
        };
        for entry in entries {
            let kind = entry.r_type(LE, false);
            let part = match kind {
                R_AMDGPU_NONE => continue,
                R_AMDGPU_ABS32_LO => 0..4,
                R_AMDGPU_ABS32_HI => 4..8,
                R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64 => 0..8,
                _ => return Err(Error::Unsupported(format!("relocation type {kind}"))),
            };
            let start = if kind == R_AMDGPU_RELATIVE64 { 0 } else { symbol_address(elf, entry.r_sym(LE, false))? };
            let address = entry.r_offset(LE);
            if !self.holds(address, part.len() as u64) {
                return Err(malformed(format!("the relocation at {address:#x} lies outside the image")));
            }
            // The decoder reads the file's bytes, and would miss the change.
            if self.code_from(address).is_some() {
                return Err(Error::Unsupported(format!("a relocation in the code, at {address:#x}")));
            }
            self.relocations.push(Relocation { address, target: start.wrapping_add_signed(entry.r_addend(LE)), part });
        }
        Ok(())
    }

    /// Loads the image at `base`, which must read as zeros beforehand. `write` takes an offset and the bytes for it.
    pub fn load(&self, base: u64, mut write: impl FnMut(u64, &[u8])) {
        self.segments.iter().for_each(|segment| write(segment.address, segment.data));
        for Relocation { address, target, part } in &self.relocations {
            write(*address, &base.wrapping_add(*target).to_le_bytes()[part.clone()]);
        }
    }

    fn segment_from(&self, address: u64) -> Option<&LoadSegment<'a>> {
        self.segments[..self.segments.partition_point(|segment| segment.address <= address)].last()
    }

    pub(super) fn holds(&self, address: u64, bytes: u64) -> bool {
        let end = address.saturating_add(bytes);
        self.segment_from(address).is_some_and(|segment| end <= segment.address + segment.bytes)
    }

    /// The file's bytes from an address to the end of its segment, without relocations.
    pub fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let segment = self.segment_from(address)?;
        segment.data.get((address - segment.address) as usize..)
    }

    /// The same, if they are code.
    pub fn code_from(&self, address: u64) -> Option<&'a [u8]> {
        self.segment_from(address).filter(|segment| segment.executable).and(self.bytes_from(address))
    }
}

fn symbol_address(elf: &Elf, index: u32) -> Result<u64> {
    let table = elf.elf_dynamic_symbol_table();
    let symbol = table.symbol(SymbolIndex(index as usize)).map_err(malformed)?;
    if symbol.is_undefined(LE) || symbol.st_shndx(LE) == elf::SHN_ABS {
        let name = String::from_utf8_lossy(table.symbol_name(LE, symbol).map_err(malformed)?);
        return Err(Error::Unsupported(format!("it refers to {name:?}, which it does not hold")));
    }
    Ok(symbol.st_value(LE))
}

//! Device code: what a compiler has embedded in the program, and what the program loads itself.

use std::slice;

use softwarp_runtime::device::{Device, DeviceError, Instances, Module};

use crate::abi::{Address, In};
use crate::closed;
use crate::mappings::{bytes_in_segment_from, bytes_mapped_from};
use crate::registry::Image;
use crate::status::{Result, ensure};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

const WRAPPER_MAGIC: u32 = 0x4662_43B1;
/// The version of a wrapper that the device linker made.
const LINKED: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: usize,
    /// In a linked image, the fatbins that went into it, ended by a null.
    parts: In<usize>,
}

pub struct Fatbins {
    /// Their addresses, which stay valid until the image is unregistered. None if it is malformed.
    fatbins: Vec<usize>,
    instances: Instances,
}

impl Fatbins {
    pub fn of(wrapper: In<Wrapper>) -> Self {
        let Some(wrapper) = wrapper.get().ok().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC) else {
            return Self { fatbins: Vec::new(), instances: Instances::default() };
        };
        // The linked fatbin has no PTX, but its parts have.
        let parts: Vec<usize> = match wrapper.version {
            LINKED => (0..).map_while(|index| wrapper.parts.at(index).ok().filter(|&part| part != 0)).collect(),
            _ => Vec::new(),
        };
        let fatbins = if parts.is_empty() && wrapper.fatbin != 0 { vec![wrapper.fatbin] } else { parts };
        Self { fatbins, instances: Instances::default() }
    }
}

impl Image for Fatbins {
    unsafe fn load(&self, device: &Device) -> Result<Module> {
        if self.fatbins.is_empty() {
            return Err(DeviceError::Malformed("the program registered something that is no fatbin".into()).into());
        }
        // SAFETY: the caller's promise.
        let loaded = device.load_images(&unsafe { self.bytes() }?, &self.instances);
        Ok(loaded.map_err(|error| closed::owner_of_code(self.fatbins[0]).map_or(error, DeviceError::NoPtx))?)
    }
}

impl Fatbins {
    /// # Safety
    ///
    /// The fatbins must be mapped.
    unsafe fn bytes(&self) -> Result<Vec<&[u8]>> {
        let bytes = |&address: &usize| {
            // SAFETY: a fatbin starts with a header of this size.
            let stated = softwarp_runtime::device::fatbin_length(unsafe { &*(address as *const [u8; 16]) })?;
            let length = stated.min(bytes_in_segment_from(address).unwrap_or(stated));
            // SAFETY: the caller's promise, and a damaged length cannot reach past the segment that holds it.
            Ok(unsafe { slice::from_raw_parts(address as *const u8, length) })
        };
        self.fatbins.iter().map(bytes).collect()
    }
}

/// Copies of PTX, fatbins or cubins that make one module.
pub struct Loaded(Vec<Vec<u8>>, Instances);

impl Loaded {
    pub fn new(parts: Vec<Vec<u8>>) -> Self {
        Self(parts, Instances::default())
    }

    pub fn copied_from(image: In<u8>) -> Result<Self> {
        ensure(!image.is_null())?;
        // SAFETY: the program lends this memory for the call.
        let prefix = unsafe { prefixes(image.bytes(0)?.as_ptr() as Address) };
        let length = match prefix(4) {
            Some(magic) if magic == WRAPPER_MAGIC.to_le_bytes() => {
                let fatbins = Fatbins::of(image.cast());
                // SAFETY: as above.
                return Ok(Self::new(unsafe { fatbins.bytes() }?.into_iter().map(Vec::from).collect()));
            }
            Some(ELF_MAGIC) => elf_length(prefix),
            Some([0x50, 0xed, 0x55, 0xba]) => {
                prefix(16).and_then(|header| softwarp_runtime::device::fatbin_length(header.first_chunk()?).ok())
            }
            _ => (1..).map_while(prefix).position(|text| text.ends_with(&[0])),
        };
        let bytes =
            length.and_then(prefix).ok_or_else(|| DeviceError::Malformed("the device code is cut short".into()))?;
        Ok(Self::new(vec![bytes.to_vec()]))
    }
}

impl Image for Loaded {
    unsafe fn load(&self, device: &Device) -> Result<Module> {
        Ok(device.load_images(&self.0.iter().map(Vec::as_slice).collect::<Vec<_>>(), &self.1)?)
    }
}

/// Gives so many bytes from `address` on, unless they reach past the mapping, as a damaged length may.
///
/// # Safety
///
/// That mapping must last for `'a`.
pub unsafe fn prefixes<'a>(address: Address) -> impl Fn(usize) -> Option<&'a [u8]> + Copy {
    let mapped = || bytes_mapped_from(address, "r").unwrap_or(0) as usize;
    let room = bytes_in_segment_from(address as usize).unwrap_or_else(mapped);
    // SAFETY: the bytes are mapped.
    move |count| (count <= room).then(|| unsafe { slice::from_raw_parts(address as *const u8, count) })
}

/// Where the last table, or the last section, ends.
pub fn elf_length<'a>(prefix: impl Fn(usize) -> Option<&'a [u8]>) -> Option<usize> {
    use std::mem::offset_of;

    use libc::{Elf64_Ehdr as File, Elf64_Phdr as Segment, Elf64_Shdr as Section};
    const NO_BITS: usize = 8;
    const FIRST_OF_PROCESSORS: usize = 0x7000_0000;

    let number = |at: usize, width: usize| {
        Some(prefix(at.checked_add(width)?)?[at..].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    };
    let (table, count) = (number(offset_of!(File, e_shoff), 8)?, number(offset_of!(File, e_shnum), 2)?);
    let table_end = table.checked_add(count * size_of::<Section>())?;
    let segments = number(offset_of!(File, e_phnum), 2)? * size_of::<Segment>();
    let tables_end = table_end.max(number(offset_of!(File, e_phoff), 8)?.checked_add(segments)?);
    (table..table_end).step_by(size_of::<Section>()).try_fold(tables_end, |end, section| {
        let start = number(section + offset_of!(Section, sh_offset), 8)?;
        // A cubin has kinds of its own that take no room.
        let is_stored = !matches!(number(section + offset_of!(Section, sh_type), 4)?, NO_BITS | FIRST_OF_PROCESSORS..);
        let bytes = if is_stored { number(section + offset_of!(Section, sh_size), 8)? } else { 0 };
        Some(end.max(start.checked_add(bytes)?))
    })
}

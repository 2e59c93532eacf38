//! Finds the end of device code of which a program gives only the address.

#![allow(unsafe_code, reason = "it reads the program's memory")]

use std::slice;

use crate::platform::Address;
use crate::process::{bytes_in_segment_from, bytes_mapped_from};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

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
        // A processor has kinds of section of its own that take no room.
        let is_stored = !matches!(number(section + offset_of!(Section, sh_type), 4)?, NO_BITS | FIRST_OF_PROCESSORS..);
        let bytes = if is_stored { number(section + offset_of!(Section, sh_size), 8)? } else { 0 };
        Some(end.max(start.checked_add(bytes)?))
    })
}

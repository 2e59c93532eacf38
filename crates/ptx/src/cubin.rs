//! What a cubin says about its kernels. Its machine code is never read.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};

/// The format of a `.nv.info` record whose second half is the length of what follows.
const SIZED: u8 = 4;
/// The record that `cuobjdump -elf` shows as `EIATTR_REGCOUNT`: a symbol, and its count.
const REGISTER_COUNT: u8 = 0x2f;

/// The registers that `ptxas` gave each kernel's threads, or `None` if the cubin cannot be read.
pub fn register_counts(cubin: &[u8]) -> Option<HashMap<String, u32>> {
    let file = object::File::parse(cubin).ok()?;
    let (mut rest, mut counts) = (file.section_by_name(".nv.info")?.data().ok()?, HashMap::new());
    while let Some((&[format, attribute, low, high], after)) = rest.split_first_chunk() {
        let value;
        (value, rest) =
            after.split_at_checked(if format == SIZED { u16::from_le_bytes([low, high]).into() } else { 0 })?;
        if let (REGISTER_COUNT, &[symbol, count]) = (attribute, value.as_chunks().0) {
            let symbol = file.symbol_by_index(SymbolIndex(u32::from_le_bytes(symbol) as usize)).ok()?;
            counts.insert(symbol.name().ok()?.to_owned(), u32::from_le_bytes(count));
        }
    }
    Some(counts)
}

//! What a multicast address points to: each granule starts with a list of where its copies are, in words of 64 bits.

pub const GRANULE: u64 = 2 << 20;

/// Entries are stored exclusive-or this, so that other memory read as a list leads to an illegal address.
pub const SCRAMBLE: u64 = 0x0bad << 48;
/// Set in the last entry.
pub const LAST: u64 = 1;

/// A list of no copies leads to an illegal address too.
pub fn list(copies: &[u64]) -> Vec<u8> {
    let entries =
        copies.iter().enumerate().map(|(index, copy)| if index + 1 == copies.len() { copy | LAST } else { *copy });
    entries.map(|entry| entry ^ SCRAMBLE).chain([0]).flat_map(u64::to_le_bytes).collect()
}

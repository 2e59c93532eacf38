//! What `nvcc -G` says of a kernel's source.

mod location;
mod read;

pub use read::read;

type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

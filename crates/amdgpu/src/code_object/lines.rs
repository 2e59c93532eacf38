//! Source locations, from DWARF.

use std::collections::HashMap;
use std::sync::Arc;

use gimli::{EndianSlice, LittleEndian};
use object::{CompressionFormat, Object, ObjectSection};
use softwarp_ir::SourceLocation;

use super::Elf;
use crate::error::{Result, malformed};
use crate::{Error, limits};

pub struct Lines<'a> {
    context: addr2line::Context<EndianSlice<'a, LittleEndian>>,
    files: HashMap<String, Arc<str>>,
}

fn damaged(error: gimli::Error) -> Error {
    malformed(format!("in its debugging information: {error}"))
}

impl<'a> Lines<'a> {
    pub(super) fn read(elf: &Elf<'a>) -> Result<Self> {
        let dwarf = gimli::Dwarf::load(|id| {
            let data = elf.section_by_name(id.name()).map(|section| section.compressed_data());
            match data.transpose().map_err(malformed)? {
                Some(data) if data.format != CompressionFormat::None => {
                    Err(Error::Unsupported("compressed debugging information: rebuild without -gz".into()))
                }
                data => Ok(EndianSlice::new(data.map_or(&[], |data| data.data), LittleEndian)),
            }
        })?;
        Ok(Self { context: addr2line::Context::from_dwarf(dwarf).map_err(damaged)?, files: HashMap::new() })
    }

    /// Where an instruction was written, and the calls that it was inlined into. Locations with no line are left out.
    pub fn locate(&mut self, address: u64) -> Result<Option<Arc<SourceLocation>>> {
        let mut frames = self.context.find_frames(address).skip_all_loads().map_err(damaged)?;
        let mut places = Vec::new();
        while let Some(frame) = frames.next().map_err(damaged)? {
            if let Some(addr2line::Location { file: Some(file), line: Some(line @ 1..), column }) = frame.location {
                places.push((file, line, column.unwrap_or(0)));
            }
        }
        places.truncate(limits::INLINING);
        Ok(places.into_iter().rev().fold(None, |inlined_at, (file, line, column)| {
            let file = self.files.entry(file.into()).or_insert_with(|| file.into()).clone();
            Some(Arc::new(SourceLocation { file, line, column, inlined_at }))
        }))
    }
}

//! The container in which nvcc embeds a program's device code.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::Read;

use crate::{Reach, Target, cubin, limits};

pub(crate) const MAGIC: u64 = 0xba55_ed50;
const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const KIND_LTO: u64 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// CUDA 13 builds for nothing older.
pub(crate) const OLDEST_TARGET: u32 = 75;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the device code has no PTX: it holds {}", describe(cubins, *lto))]
    NoPtx {
        /// The architectures that it has machine code for: 90 for `sm_90`.
        cubins: Vec<u32>,
        lto: bool,
    },
    #[error("the device code has PTX only for {}, which a GPU of sm_{gpu} cannot run", Vec::from_iter(available.iter().map(Target::to_string)).join(", "))]
    OtherTarget { available: Vec<Target>, gpu: u32 },
    #[error("the device code is a cubin that has only machine code")]
    BareCubin,
    #[error("malformed fatbin at byte {offset}: {message}")]
    Malformed { offset: usize, message: String },
}

fn describe(cubins: &[u32], lto: bool) -> String {
    let mut text = String::new();
    for arch in cubins {
        let _ = write!(text, "{}sm_{arch}", if text.is_empty() { "machine code for " } else { ", " });
    }
    match (text.is_empty(), lto) {
        (true, false) => "no code".into(),
        (true, true) => "LTO IR".into(),
        (false, true) => text + " and LTO IR",
        (false, false) => text,
    }
}

fn malformed(offset: usize, message: impl Into<String>) -> Error {
    Error::Malformed { offset, message: message.into() }
}

fn field(header: &[u8], offset: usize, bytes: usize) -> u64 {
    header[offset..offset + bytes].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The size of the fatbin that starts with `header`, the header included.
pub fn length(header: &[u8; 16]) -> Result<usize, Error> {
    if field(header, 0, 4) != MAGIC {
        return Err(malformed(0, format!("expected the magic number {MAGIC:#x}, found {:#x}", field(header, 0, 4))));
    }
    if field(header, 4, 2) != 1 {
        return Err(malformed(4, format!("unknown version {}", field(header, 4, 2))));
    }
    if field(header, 6, 2) != HEADER_BYTES as u64 {
        return Err(malformed(6, format!("a header of {} bytes, not {HEADER_BYTES}", field(header, 6, 2))));
    }
    match field(header, 8, 8) {
        size if size > limits::FATBIN_BYTES => {
            Err(malformed(8, format!("{size} bytes is past the limit of {}", limits::FATBIN_BYTES)))
        }
        size => Ok(HEADER_BYTES + size as usize),
    }
}

/// The PTX that a driver would choose for a GPU: the newest that it can run. Failing that, a GPU that
/// current compilers have dropped takes the oldest there is, and any other what a cubin has kept.
pub fn extract_ptx(image: &[u8], compute_capability: (u32, u32)) -> Result<String, Error> {
    let gpu = compute_capability.0 * 10 + compute_capability.1;
    let entries = entries(image)?;
    let of_kind = |kind| entries.iter().filter(move |entry| entry.kind == kind);
    let best = of_kind(KIND_PTX).filter(|entry| entry.runs_on(gpu)).max_by_key(|entry| entry.target());
    let oldest = of_kind(KIND_PTX).min_by_key(|entry| entry.target());
    if let Some(entry) = best.or(oldest.filter(|_| gpu < OLDEST_TARGET)) {
        return entry.text();
    }
    let cubins = of_kind(KIND_CUBIN).filter(|entry| entry.runs_on(gpu));
    let kept = cubins.filter_map(|entry| Some((entry.arch, cubin::ptx(&entry.bytes().ok()?)?)));
    if let Some((_, texts)) = kept.filter(|(_, texts)| !texts.is_empty()).max_by_key(|(arch, _)| *arch) {
        return crate::link(&texts).map_err(|error| malformed(0, error.to_string()));
    }
    let available: Vec<_> = of_kind(KIND_PTX).map(Entry::target).collect();
    if available.is_empty() {
        let cubins = of_kind(KIND_CUBIN).map(|entry| entry.arch).collect();
        return Err(Error::NoPtx { cubins, lto: of_kind(KIND_LTO).next().is_some() });
    }
    Err(Error::OtherTarget { available, gpu })
}

/// Whether it is the part of a linked program that came from `libcudadevrt.a`.
pub fn is_device_runtime(image: &[u8]) -> bool {
    let entries = entries(image).unwrap_or_default();
    let text = entries.iter().find(|entry| entry.kind == KIND_PTX).and_then(|entry| entry.text().ok());
    text.is_some_and(|text| crate::device_runtime::is_nvidias(&text))
}

/// The registers of each kernel's threads, from the machine code that the GPU would run. It is
/// empty if there is none that can be read, since the PTX runs without it.
pub fn register_counts(image: &[u8], (major, minor): (u32, u32)) -> HashMap<String, u32> {
    let fits =
        |entry: &Entry| entry.kind == KIND_CUBIN && entry.arch / 10 == major && entry.runs_on(major * 10 + minor);
    let best = entries(image).unwrap_or_default().into_iter().filter(fits).max_by_key(|entry| entry.arch);
    best.and_then(|entry| cubin::register_counts(&entry.bytes().ok()?)).unwrap_or_default()
}

struct Entry<'a> {
    offset: usize,
    kind: u64,
    arch: u32,
    flags: u64,
    compressed_bytes: u64,
    full_bytes: u64,
    payload: &'a [u8],
}

fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let header = image.first_chunk().ok_or_else(|| malformed(image.len(), "the header is cut short"))?;
    let length = length(header)?;
    let image = image.get(..length).ok_or_else(|| malformed(image.len(), format!("cut short of {length} bytes")))?;
    let mut entries = Vec::new();
    let mut offset = HEADER_BYTES;
    while offset < image.len() {
        let rest = &image[offset..];
        if rest.len() < ENTRY_HEADER_BYTES {
            return Err(malformed(offset, "an entry's header is cut short"));
        }
        let header_bytes = field(rest, 4, 4) as usize;
        if !(ENTRY_HEADER_BYTES..=rest.len()).contains(&header_bytes) {
            return Err(malformed(offset + 4, format!("an entry's header cannot have {header_bytes} bytes")));
        }
        let payload = rest[header_bytes..]
            .get(..field(rest, 8, 8) as usize)
            .ok_or_else(|| malformed(offset + 8, "an entry runs past the end"))?;
        entries.push(Entry {
            offset,
            kind: field(rest, 0, 2),
            arch: field(rest, 28, 4) as u32,
            flags: field(rest, 40, 8),
            compressed_bytes: field(rest, 16, 4),
            full_bytes: field(rest, 56, 8),
            payload,
        });
        offset += header_bytes + payload.len();
    }
    Ok(entries)
}

impl Entry<'_> {
    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    fn runs_on(&self, gpu: u32) -> bool {
        self.target().runs_on(gpu)
    }

    fn target(&self) -> Target {
        let variants = [(FLAG_EXACT, Reach::Exact), (FLAG_FAMILY, Reach::Family)];
        let reach = variants.into_iter().find(|(flag, _)| self.has(*flag)).map_or(Reach::Later, |(_, reach)| reach);
        Target { number: self.arch, reach }
    }

    fn bytes(&self) -> Result<Vec<u8>, Error> {
        if self.has(FLAG_LZ4 | FLAG_ZSTD) { self.decompress() } else { Ok(self.payload.to_vec()) }
    }

    fn text(&self) -> Result<String, Error> {
        let mut bytes = self.bytes()?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        // Only comments and file names may be other than ASCII, and those in any encoding.
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    fn decompress(&self) -> Result<Vec<u8>, Error> {
        /// LZ4 spends at least one byte on every 255.
        const LZ4_BEST_RATIO: usize = 255;

        let input = (self.payload.get(..self.compressed_bytes as usize))
            .ok_or_else(|| malformed(self.offset + 16, "the compressed data runs past its entry"))?;
        if self.full_bytes > limits::TEXT_BYTES as u64 {
            let message = format!("{} bytes of PTX is past the limit of {}", self.full_bytes, limits::TEXT_BYTES);
            return Err(malformed(self.offset + 56, message));
        }
        let corrupt = |error: &dyn std::error::Error| malformed(self.offset, format!("cannot decompress: {error}"));
        let expected = self.full_bytes as usize;
        let mut bytes = Vec::new();
        if self.has(FLAG_ZSTD) {
            let decoder = ruzstd::decoding::StreamingDecoder::new(input).map_err(|error| corrupt(&error))?;
            decoder.take(self.full_bytes + 1).read_to_end(&mut bytes).map_err(|error| corrupt(&error))?;
        } else {
            let room = expected.min(input.len() * LZ4_BEST_RATIO);
            bytes = lz4_flex::block::decompress(input, room).map_err(|error| corrupt(&error))?;
        }
        if bytes.len() != expected {
            return Err(malformed(self.offset + 56, format!("the entry does not decompress to {expected} bytes")));
        }
        Ok(bytes)
    }
}

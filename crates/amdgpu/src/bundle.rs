//! The container in which clang embeds a program's device code, with a code object for each target.

use std::borrow::Cow;
use std::io::Read;

use crate::error::Result;
use crate::{Error, Target, limits};

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const ELF_MAGIC: &[u8] = b"\x7fELF";
const TRIPLE: &str = "amdgcn-amd-amdhsa-";

const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

fn malformed(offset: usize, message: impl Into<String>) -> Error {
    Error::MalformedBundle { offset, message: message.into() }
}

/// Reads a header from front to back. `prefix` gives that many of the bundle's first bytes, if it has them.
struct Header<F> {
    prefix: F,
    offset: usize,
}

impl<'a, F: Fn(usize) -> Option<&'a [u8]>> Header<F> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let bytes =
            (self.prefix)(self.offset + count).ok_or_else(|| malformed(self.offset, "the header is cut short"))?;
        self.offset += count;
        Ok(&bytes[self.offset - count..])
    }

    fn number(&mut self, width: usize, what: &str, limit: u64) -> Result<u64> {
        match self.bytes(width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)) {
            value if value > limit => {
                Err(malformed(self.offset - width, format!("{what} is {value}, past the limit of {limit}")))
            }
            value => Ok(value),
        }
    }

    fn size(&mut self, width: usize, what: &str) -> Result<usize> {
        self.number(width, what, limits::BUNDLE_BYTES).map(|size| size as usize)
    }

    fn read(mut self) -> Result<Contents> {
        const ID_BYTES: u64 = 1 << 10;

        let magic = self.bytes(COMPRESSED_MAGIC.len())?;
        if magic == COMPRESSED_MAGIC {
            return self.compressed().map(Contents::Compressed);
        }
        if !PLAIN_MAGIC.starts_with(magic) || !PLAIN_MAGIC.ends_with(self.bytes(PLAIN_MAGIC.len() - magic.len())?) {
            return Err(malformed(0, "it does not start as a bundle does"));
        }
        let mut entries = Vec::new();
        for _ in 0..self.number(8, "the count of entries", limits::BUNDLE_ENTRIES)? {
            let (start, size) = (self.size(8, "an entry's offset")?, self.size(8, "an entry's size")?);
            let id_bytes = self.number(8, "the length of an entry's name", ID_BYTES)?;
            let id = String::from_utf8_lossy(self.bytes(id_bytes as usize)?).into_owned();
            entries.push(Entry { id, bytes: start..start + size });
        }
        let length = entries.iter().map(|entry| entry.bytes.end).fold(self.offset, usize::max);
        Ok(Contents::Plain { entries, length })
    }

    fn compressed(&mut self) -> Result<Compressed> {
        const HASH_BYTES: usize = 8;

        let (version, method) = (self.number(2, "the version", u64::MAX)?, self.number(2, "the method", u64::MAX)?);
        if !(1..=3).contains(&version) {
            return Err(Error::Unsupported(format!("version {version} of the compressed bundle")));
        }
        let width = if version == 3 { 8 } else { 4 };
        let length = (version > 1).then(|| self.size(width, "the size")).transpose()?;
        let full_bytes = self.size(width, "the uncompressed size")?;
        self.bytes(HASH_BYTES)?;
        Ok(Compressed { method, start: self.offset, length, full_bytes })
    }
}

enum Contents {
    Plain { entries: Vec<Entry>, length: usize },
    Compressed(Compressed),
}

struct Entry {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx906:xnack-`.
    id: String,
    bytes: std::ops::Range<usize>,
}

impl Entry {
    fn target_id(&self) -> Option<&str> {
        let rest = self.id.split_once('-')?.1.strip_prefix(TRIPLE)?;
        // Older compilers leave out the triple's empty last part.
        Some(rest.strip_prefix('-').unwrap_or(rest))
    }
}

struct Compressed {
    method: u64,
    start: usize,
    /// The size of the whole bundle. Version 1 does not give it.
    length: Option<usize>,
    full_bytes: usize,
}

impl Compressed {
    fn expand(&self, image: &[u8]) -> Result<Vec<u8>> {
        let input = (image.get(self.start..self.length.unwrap_or(image.len())))
            .ok_or_else(|| malformed(self.start, "the compressed data does not fit its size"))?;
        let corrupt = |error: &dyn std::error::Error| malformed(self.start, format!("cannot decompress: {error}"));
        let decoder: Box<dyn Read> = match self.method {
            ZLIB => Box::new(flate2::read::ZlibDecoder::new(input)),
            ZSTD => Box::new(ruzstd::decoding::StreamingDecoder::new(input).map_err(|error| corrupt(&error))?),
            method => return Err(Error::Unsupported(format!("compression method {method}"))),
        };
        let mut bytes = Vec::new();
        decoder.take(self.full_bytes as u64 + 1).read_to_end(&mut bytes).map_err(|error| corrupt(&error))?;
        if bytes.len() != self.full_bytes {
            return Err(malformed(self.start, format!("it does not decompress to {} bytes", self.full_bytes)));
        }
        Ok(bytes)
    }
}

/// The size of a bundle that is known only by its address, as HIP's registration calls give it. `prefix` gives that
/// many of its first bytes, and is never asked for more than the header.
pub fn length<'a>(prefix: impl Fn(usize) -> Option<&'a [u8]>) -> Result<usize> {
    match (Header { prefix, offset: 0 }).read()? {
        Contents::Plain { length, .. } | Contents::Compressed(Compressed { length: Some(length), .. }) => Ok(length),
        Contents::Compressed(_) => Err(Error::Unsupported(
            "a compressed bundle of version 1 does not give its size: rebuild with --no-offload-compress".into(),
        )),
    }
}

/// The plain bundle, and its entries.
fn open(image: &[u8]) -> Result<(Cow<'_, [u8]>, Vec<Entry>)> {
    let read = |image: &[u8]| Header { prefix: |count| image.get(..count), offset: 0 }.read();
    let (image, contents) = match read(image)? {
        Contents::Compressed(compressed) => {
            let image = compressed.expand(image)?;
            let contents = read(&image)?;
            (Cow::Owned(image), contents)
        }
        plain => (Cow::Borrowed(image), plain),
    };
    match contents {
        Contents::Plain { entries, length } if length <= image.len() => Ok((image, entries)),
        Contents::Plain { length, .. } => Err(malformed(image.len(), format!("cut short of {length} bytes"))),
        Contents::Compressed(_) => Err(malformed(0, "it is compressed twice")),
    }
}

/// The IDs of the AMD targets that a bundle or a bare code object has code for, supported or not.
pub fn targets(image: &[u8]) -> Result<Vec<String>> {
    if image.starts_with(ELF_MAGIC) {
        return Ok(vec![crate::code_object::target_id(image)?]);
    }
    Ok(target_ids(&open(image)?.1))
}

fn target_ids(entries: &[Entry]) -> Vec<String> {
    entries.iter().filter_map(Entry::target_id).map(|id| id.escape_debug().to_string()).collect()
}

/// The code object that a GPU runs, from a bundle or a bare code object: of those that fit, the one that names the most features.
pub fn extract(image: &[u8], gpu: Target) -> Result<Cow<'_, [u8]>> {
    let fitting = |id: &str| Target::parse(id).filter(|target| target.runs_on(gpu));
    if image.starts_with(ELF_MAGIC) {
        let found = targets(image)?;
        return fitting(&found[0]).map(|_| image.into()).ok_or(Error::WrongTarget { found, gpu });
    }
    let (image, entries) = open(image)?;
    let candidates = entries.iter().filter_map(|entry| Some((fitting(entry.target_id()?)?, entry.bytes.clone())));
    let best = candidates.max_by_key(|(target, _)| [target.sramecc, target.xnack].iter().flatten().count());
    let (_, bytes) = best.ok_or_else(|| Error::WrongTarget { found: target_ids(&entries), gpu })?;
    Ok(match image {
        Cow::Borrowed(image) => image[bytes].into(),
        Cow::Owned(image) => image[bytes].to_vec().into(),
    })
}

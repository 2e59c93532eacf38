//! Digests of files' contents. Each version of a file is read once.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use sha1_smol::Sha1;

use crate::cache::{self, Cache};
use crate::stamp::Stamp;

/// The digest of a larger file is kept in the cache, for later sweeps.
const SMALL_BYTES: u64 = 1 << 20;
/// Placeholders for the digest of a file that has no content to digest.
pub const ABSENT: &str = "absent";
const NO_REGULAR_FILE: &str = "special";

pub struct Digests {
    pub cache: Cache,
    known: Mutex<HashMap<Stamp, String>>,
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    shortened(&Sha1::from(bytes))
}

fn shortened(hash: &Sha1) -> String {
    hash.digest().to_string()[..16].to_owned()
}

impl Digests {
    pub fn new(cache: Cache) -> Self {
        Self { cache, known: Mutex::default() }
    }

    /// Of the file as it is now.
    pub fn of(&self, path: &Path) -> String {
        let Some(stamp) = Stamp::of(path) else { return ABSENT.to_owned() };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(stamp).or_insert_with_key(|stamp| self.load_or_read(stamp)).clone()
    }

    fn load_or_read(&self, stamp: &Stamp) -> String {
        if !stamp.path.is_file() {
            return NO_REGULAR_FILE.to_owned();
        }
        let entry = (stamp.bytes > SMALL_BYTES).then(|| self.cache.entry("digests", stamp));
        entry.as_deref().and_then(cache::load).unwrap_or_else(|| match read(&stamp.path) {
            Ok(content) if stamp.is_current() => {
                // Without the entry it is read again next time.
                let _ = entry.map(|entry| cache::store(&entry, &content));
                content
            }
            // A program may be executable and not readable.
            _ => digest(format!("{stamp:?}")),
        })
    }
}

fn read(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha1::new());
    while let count @ 1.. = file.fill_buf()?.len() {
        hash.update(file.buffer());
        file.consume(count);
    }
    Ok(shortened(&hash))
}

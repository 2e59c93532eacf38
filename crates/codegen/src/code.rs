//! The targets, and their code in executable memory.

#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapMut};

use crate::allocate::RegisterFiles;
#[cfg(target_arch = "aarch64")]
use crate::neon as host;
use crate::pool::Words;
use crate::routine::{Repeat, Routine};
#[cfg(target_arch = "x86_64")]
use crate::x86 as host;

/// The smallest page of any host.
pub(crate) const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Avx512,
    Avx2,
    /// With two registers for each vector.
    Neon,
}

impl Target {
    pub(crate) fn width(self, repeat: Repeat) -> usize {
        if repeat == Repeat::Once { 8 } else { self.strip_width() }
    }

    pub fn strip_width(self) -> usize {
        if self == Self::Avx512 { 16 } else { 8 }
    }

    /// Whether arithmetic can round in other ways than to nearest.
    pub fn has_directed_rounding(self) -> bool {
        self == Self::Avx512
    }

    /// Whether arithmetic on doubles gives its first source that is NaN, and otherwise a NaN that is negative.
    pub fn passes_first_nan(self) -> bool {
        self != Self::Neon
    }

    /// Whether it can store some lanes' elements of this size, and leave the others alone.
    pub fn masks_stores_of(self, bytes: u8) -> bool {
        self != Self::Avx2 || bytes == 4
    }

    pub(crate) fn register_files(self, repeat: Repeat) -> RegisterFiles {
        host::register_files(self.width(repeat))
    }
}

/// Where a routine was left. All earlier stretches are done, and so are the other strips of this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub stretch: usize,
    /// A bit for each strip on which the stretch has had no effect.
    pub strips: u32,
}

/// Some routines, in one mapping that is never both writable and executable.
pub struct Code {
    memory: Mmap,
    starts: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Entry(unsafe extern "C" fn(*mut u8, *mut u8, *mut u8, u64) -> u64);

impl Code {
    /// It fails if a routine is too long for the target's branches, or if the system gives no executable memory.
    pub fn new(routines: Vec<Routine>) -> io::Result<Self> {
        static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
        let (mut bytes, mut starts) = (Vec::new(), Vec::new());
        for routine in routines {
            starts.push(bytes.len());
            bytes.extend(host::assemble(routine).ok_or(io::ErrorKind::FileTooLarge)?);
        }
        // If all code began at the start of a page, it would share a few sets of the host's caches.
        let size = bytes.len().max(1).next_multiple_of(PAGE_BYTES);
        let places = (size - bytes.len()) / size_of::<Words>() + 1;
        let start = MAPPINGS.fetch_add(11, Ordering::Relaxed) % places * size_of::<Words>();
        let mut memory = MmapMut::map_anon(size)?;
        memory[start..][..bytes.len()].copy_from_slice(&bytes);
        let memory = memory.make_exec()?;
        #[cfg(target_arch = "aarch64")]
        dynasmrt::cache_control::synchronize_icache(&memory);
        Ok(Self { memory, starts: starts.into_iter().map(|own| start + own).collect() })
    }

    pub fn entry(&self, routine: usize) -> Entry {
        // SAFETY: `assemble` gives a function of this type.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.memory[self.starts[routine]..].as_ptr()) }
    }
}

impl Entry {
    /// Runs a routine on the strips whose bits are set, of which there must be one.
    ///
    /// # Safety
    ///
    /// Its [`Code`] must be alive, the host must have its target, and every home and address that the routine uses must be valid.
    #[inline(always)]
    pub unsafe fn call(self, [rows, masks, frame]: [*mut u8; 3], strips: u32) -> Option<Exit> {
        // SAFETY: the caller's promise.
        let exit = unsafe { self.0(rows, masks, frame, strips.into()) };
        (exit != 0).then_some(Exit { stretch: (exit >> 32) as usize, strips: exit as u32 })
    }
}

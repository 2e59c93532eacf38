//! Some bytes of an allocation, for a fixed stage that works on them from the host.

use std::sync::Arc;

use crate::Allocation;

/// As with copies, an access that conflicts with another is a data race in the program, and can only spoil its data.
#[derive(Clone)]
pub struct View {
    _allocation: Arc<Allocation>,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it keeps the storage alive, and makes no reference to it.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    /// `None` unless the bytes are all in the allocation, and can be written.
    pub fn new(allocation: Arc<Allocation>, address: u64, bytes: u64) -> Option<Self> {
        let (host, _, writable) = allocation.kernel_view();
        let offset = address.checked_sub(allocation.address).filter(|_| allocation.holds(address, bytes))?;
        let start = host.wrapping_add(offset as usize);
        (offset + bytes <= writable).then_some(Self { _allocation: allocation, start, bytes: bytes as usize })
    }

    #[inline(always)]
    fn at(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(bytes <= self.bytes && offset <= self.bytes - bytes, "an access leaves its view");
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, into.len()).copy_to(into.as_mut_ptr(), into.len()) };
    }

    #[inline(always)]
    pub fn load<const N: usize>(&self, offset: usize) -> [u8; N] {
        let mut bytes = [0; N];
        self.read(offset, &mut bytes);
        bytes
    }

    #[inline(always)]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }
}

//! Pointer arguments.
//!
//! An [`In`] or an [`Out`] arrives from a program, which promises that it is null or valid for one value during the
//! call. So reading or writing that one value is safe. To reach any further, or to change its type, is `unsafe`.

use std::ffi::{CStr, c_char};

use softwarp_runtime::platform::{Result, ensure};

/// A pointer that a call reads through.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    /// For a pointer whose type depends on the version.
    pub unsafe fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    /// For handing a program our own array, which must outlast its use.
    pub unsafe fn of_ours<U>(array: &[U]) -> Self {
        Self(array.as_ptr().cast())
    }

    pub fn null() -> Self {
        Self(std::ptr::null())
    }

    /// An array whose length the caller has given.
    pub unsafe fn all(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Result<T> {
        // SAFETY: see the module's comment.
        unsafe { self.at(0) }
    }

    /// An element of an array whose length the caller has given.
    pub unsafe fn at(self, index: usize) -> Result<T> {
        ensure(!self.0.is_null())?;
        Ok(self.0.add(index).read_unaligned())
    }
}

impl In<u8> {
    /// The `length` bytes that the caller has promised.
    pub unsafe fn bytes(&self, length: usize) -> Result<&[u8]> {
        ensure(!self.0.is_null())?;
        Ok(std::slice::from_raw_parts(self.0, length))
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&CStr> {
        ensure(!self.0.is_null())?;
        // SAFETY: the one value of a `const char*` is a C string.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}

/// A pointer that a call writes through.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    /// For a `void*` whose type another argument gives.
    pub unsafe fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For an argument that a call both reads and writes.
    pub fn given(self) -> In<T> {
        In(self.0)
    }

    /// From an element of an array on.
    pub unsafe fn skip(self, count: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(count)) }
    }

    /// For a call that must know before it makes something.
    pub fn require(self) -> Result<()> {
        ensure(!self.0.is_null())
    }

    pub fn set(self, value: T) -> Result<()> {
        // SAFETY: see the module's comment.
        unsafe { self.set_all([value]) }
    }

    pub fn set_if_wanted(self, value: T) {
        let _ = self.set(value);
    }

    /// Fills an array whose length the caller has given.
    pub unsafe fn set_all(self, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.require()?;
        for (index, value) in values.into_iter().enumerate() {
            self.0.add(index).write_unaligned(value);
        }
        Ok(())
    }
}

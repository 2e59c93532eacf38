//! Shields arithmetic from the program's floating-point settings.
//!
//! `fesetround` changes them, and so does merely linking with `-ffast-math`. New threads inherit them.

#![allow(unsafe_code)]

use std::ffi::c_int;

/// Larger than `fenv_t` on every host.
type Saved = [u64; 8];

unsafe extern "C" {
    fn fegetenv(environment: *mut Saved) -> c_int;
    fn fesetenv(environment: *const Saved) -> c_int;
}

/// Gives this thread the default settings until it is dropped.
pub struct DefaultFloats(Saved);

impl DefaultFloats {
    pub fn enter() -> Self {
        const FE_DFL_ENV: *const Saved = std::ptr::without_provenance(usize::MAX);
        let mut saved = Saved::default();
        // SAFETY: `saved` has room for the settings, and Rust assumes the default ones.
        unsafe {
            fegetenv(&mut saved);
            fesetenv(FE_DFL_ENV);
        }
        Self(saved)
    }
}

impl Drop for DefaultFloats {
    fn drop(&mut self) {
        // SAFETY: this puts back what `enter` found.
        unsafe { fesetenv(&self.0) };
    }
}

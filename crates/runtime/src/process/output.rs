//! What kernels print.

use parking_lot::Mutex;

use crate::device::Device;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
}

/// Writes what kernels have printed so far. It goes through C's streams, to keep its place among
/// what the program itself has printed but not yet flushed.
pub fn flush_output(device: &Device) {
    // A thread that finds no output must still wait until another has written what it took.
    static FLUSHING: Mutex<()> = Mutex::new(());
    let _flushing = FLUSHING.lock();
    let output = device.take_output();
    // SAFETY: the C library sets these streams up before any other code runs.
    let streams = unsafe { [(stdout, &output.stdout), (stderr, &output.stderr)] };
    for (stream, bytes) in streams.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        // SAFETY: the pointer and length are those of `bytes`, and the stream is a standard one.
        unsafe {
            libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stream);
            libc::fflush(stream);
        }
    }
}

/// Writes what the program has printed through C's buffer.
pub(super) fn flush_standard_output() {
    // SAFETY: the stream is a standard one.
    unsafe { libc::fflush(stdout) };
}

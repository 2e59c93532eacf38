//! The calls that give the kernel a buffer.

use std::ffi::{c_int, c_uint};

use libc::{aiocb, iovec, msghdr};
use softwarp_interpose::hooks::BufferUse::{self, Read, Unknown, Written};
use softwarp_interpose::{keeping_errno, stand_in};

use crate::HOOKS;

/// A buffer whose pages stay open until this is dropped, even by a thread that is cancelled.
struct Loan {
    number: u64,
    address: usize,
    usage: BufferUse,
}

impl Loan {
    fn new(address: usize, bytes: usize, usage: BufferUse) -> Option<Self> {
        let number = (HOOKS.get()?.lend)(address, bytes);
        (number != 0).then(|| Self { number, address, usage })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(hooks) = HOOKS.get() {
            keeping_errno(|| (hooks.give_back)(self.number, self.address, self.usage));
        }
    }
}

type Usage = fn(usize) -> BufferUse;

/// `call` gives the bytes that it has moved.
fn moving(address: usize, bytes: usize, usage: Usage, call: impl FnOnce() -> isize) -> isize {
    let (mut loan, moved) = (Loan::new(address, bytes, usage(0)), call());
    loan.iter_mut().for_each(|loan| loan.usage = usage(usize::try_from(moved).unwrap_or(0).min(bytes)));
    moved
}

fn moving_items(address: usize, size: usize, count: usize, usage: Usage, call: impl FnOnce() -> usize) -> usize {
    let (mut loan, moved) = (Loan::new(address, size.saturating_mul(count), usage(0)), call());
    loan.iter_mut().for_each(|loan| loan.usage = usage(moved.saturating_mul(size)));
    moved
}

/// # Safety
///
/// There must be so many parts, unless the pointer is null or the kernel would refuse their number.
unsafe fn moving_parts(parts: *const iovec, count: usize, usage: Usage, call: impl FnOnce() -> isize) -> isize {
    if HOOKS.get().is_none() || parts.is_null() || count > libc::UIO_MAXIOV as usize {
        return call();
    }
    // SAFETY: the caller's promise.
    let parts = unsafe { std::slice::from_raw_parts(parts, count) };
    let mut start = 0usize;
    let lend = |part: &iovec| {
        let before = start;
        start = start.saturating_add(part.iov_len);
        Some((before, part.iov_len, Loan::new(part.iov_base.addr(), part.iov_len, usage(0))?))
    };
    let (mut loans, moved) = (Vec::from_iter(parts.iter().filter_map(lend)), call());
    for (before, bytes, loan) in &mut loans {
        loan.usage = usage(usize::try_from(moved).unwrap_or(0).saturating_sub(*before).min(*bytes));
    }
    moved
}

/// # Safety
///
/// The message must be null or valid.
unsafe fn moving_message(message: *const msghdr, usage: Usage, call: impl FnOnce() -> isize) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        let (parts, count) = message.as_ref().map_or((std::ptr::null_mut(), 0), |it| (it.msg_iov, it.msg_iovlen));
        moving_parts(parts, count, usage, call)
    }
}

/// # Safety
///
/// `text` must be a C string.
unsafe fn printing(text: usize, call: impl FnOnce() -> c_int) -> c_int {
    let mut loan = Loan::new(text, usize::MAX, Read(0));
    // SAFETY: the caller's promise.
    loan.iter_mut().for_each(|loan| loan.usage = Read(unsafe { libc::strlen(text as *const _) }));
    call()
}

/// For arguments that may be buffers of any size.
fn with_unknown<T, const N: usize>(arguments: [usize; N], call: impl FnOnce() -> T) -> T {
    let _loans = arguments.map(|address| Loan::new(address, usize::MAX, Unknown));
    call()
}

stand_in! {
    fn read(file: c_int, buffer: usize, bytes: usize) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes));
    fn __read_chk(file: c_int, buffer: usize, bytes: usize, room: usize) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, room));
    fn pread(file: c_int, buffer: usize, bytes: usize, at: i64) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, at));
    fn pread64(file: c_int, buffer: usize, bytes: usize, at: i64) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, at));
    fn __pread_chk(file: c_int, buffer: usize, bytes: usize, at: i64, room: usize) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, at, room));
    fn __pread64_chk(file: c_int, buffer: usize, bytes: usize, at: i64, room: usize) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, at, room));
    fn recv(file: c_int, buffer: usize, bytes: usize, flags: c_int) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, flags));
    fn __recv_chk(file: c_int, buffer: usize, bytes: usize, room: usize, flags: c_int) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, room, flags));
    fn recvfrom(file: c_int, buffer: usize, bytes: usize, flags: c_int, from: usize, size: usize) -> isize =
        |real| moving(buffer, bytes, Written, || real(file, buffer, bytes, flags, from, size));
    fn getrandom(buffer: usize, bytes: usize, flags: c_uint) -> isize =
        |real| moving(buffer, bytes, Written, || real(buffer, bytes, flags));

    fn write(file: c_int, buffer: usize, bytes: usize) -> isize =
        |real| moving(buffer, bytes, Read, || real(file, buffer, bytes));
    fn pwrite(file: c_int, buffer: usize, bytes: usize, at: i64) -> isize =
        |real| moving(buffer, bytes, Read, || real(file, buffer, bytes, at));
    fn pwrite64(file: c_int, buffer: usize, bytes: usize, at: i64) -> isize =
        |real| moving(buffer, bytes, Read, || real(file, buffer, bytes, at));
    fn send(file: c_int, buffer: usize, bytes: usize, flags: c_int) -> isize =
        |real| moving(buffer, bytes, Read, || real(file, buffer, bytes, flags));
    fn sendto(file: c_int, buffer: usize, bytes: usize, flags: c_int, to: usize, size: c_uint) -> isize =
        |real| moving(buffer, bytes, Read, || real(file, buffer, bytes, flags, to, size));

    fn readv(file: c_int, parts: *const iovec, count: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Written, || real(file, parts, count));
    fn preadv(file: c_int, parts: *const iovec, count: c_int, at: i64) -> isize =
        |real| moving_parts(parts, count as usize, Written, || real(file, parts, count, at));
    fn preadv64(file: c_int, parts: *const iovec, count: c_int, at: i64) -> isize =
        |real| moving_parts(parts, count as usize, Written, || real(file, parts, count, at));
    fn preadv2(file: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Written, || real(file, parts, count, at, flags));
    fn preadv64v2(file: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Written, || real(file, parts, count, at, flags));
    fn process_vm_readv(process: c_int, parts: *const iovec, count: usize, remote: usize, remotes: usize, flags: usize) -> isize =
        |real| moving_parts(parts, count, Written, || real(process, parts, count, remote, remotes, flags));
    fn writev(file: c_int, parts: *const iovec, count: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Read, || real(file, parts, count));
    fn pwritev(file: c_int, parts: *const iovec, count: c_int, at: i64) -> isize =
        |real| moving_parts(parts, count as usize, Read, || real(file, parts, count, at));
    fn pwritev64(file: c_int, parts: *const iovec, count: c_int, at: i64) -> isize =
        |real| moving_parts(parts, count as usize, Read, || real(file, parts, count, at));
    fn pwritev2(file: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Read, || real(file, parts, count, at, flags));
    fn pwritev64v2(file: c_int, parts: *const iovec, count: c_int, at: i64, flags: c_int) -> isize =
        |real| moving_parts(parts, count as usize, Read, || real(file, parts, count, at, flags));
    fn process_vm_writev(process: c_int, parts: *const iovec, count: usize, remote: usize, remotes: usize, flags: usize) -> isize =
        |real| moving_parts(parts, count, Read, || real(process, parts, count, remote, remotes, flags));
    fn recvmsg(file: c_int, message: *const msghdr, flags: c_int) -> isize =
        |real| moving_message(message, Written, || real(file, message, flags));
    fn sendmsg(file: c_int, message: *const msghdr, flags: c_int) -> isize =
        |real| moving_message(message, Read, || real(file, message, flags));

    // These pass a large buffer straight to the kernel.
    fn fread(buffer: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Written, || real(buffer, size, count, stream));
    fn fread_unlocked(buffer: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Written, || real(buffer, size, count, stream));
    fn __fread_chk(buffer: usize, room: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Written, || real(buffer, room, size, count, stream));
    fn __fread_unlocked_chk(buffer: usize, room: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Written, || real(buffer, room, size, count, stream));
    fn fwrite(buffer: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Read, || real(buffer, size, count, stream));
    fn fwrite_unlocked(buffer: usize, size: usize, count: usize, stream: usize) -> usize =
        |real| moving_items(buffer, size, count, Read, || real(buffer, size, count, stream));
    fn fputs(text: usize, stream: usize) -> c_int = |real| printing(text, || real(text, stream));
    fn puts(text: usize) -> c_int = |real| printing(text, || real(text));

    fn getentropy(buffer: usize, bytes: usize) -> c_int = |real| with_unknown([buffer], || real(buffer, bytes));
    fn fstat(file: c_int, buffer: usize) -> c_int = |real| with_unknown([buffer], || real(file, buffer));
    fn fstat64(file: c_int, buffer: usize) -> c_int = |real| with_unknown([buffer], || real(file, buffer));
    fn getrusage(file: c_int, buffer: usize) -> c_int = |real| with_unknown([buffer], || real(file, buffer));
    fn stat(path: usize, buffer: usize) -> c_int = |real| with_unknown([path, buffer], || real(path, buffer));
    fn stat64(path: usize, buffer: usize) -> c_int = |real| with_unknown([path, buffer], || real(path, buffer));
    fn lstat(path: usize, buffer: usize) -> c_int = |real| with_unknown([path, buffer], || real(path, buffer));
    fn lstat64(path: usize, buffer: usize) -> c_int = |real| with_unknown([path, buffer], || real(path, buffer));
    fn ioctl(file: c_int, request: usize, argument: usize) -> c_int =
        |real| with_unknown([argument], || real(file, request, argument));
    fn syscall(number: isize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize =
        |real| with_unknown([a, b, c, d, e, f], || real(number, a, b, c, d, e, f));
    fn aio_read(request: *const aiocb) -> c_int =
        |real| with_unknown([request.as_ref().map_or(0, |it| it.aio_buf.addr())], || real(request));
    fn aio_read64(request: *const aiocb) -> c_int =
        |real| with_unknown([request.as_ref().map_or(0, |it| it.aio_buf.addr())], || real(request));
}

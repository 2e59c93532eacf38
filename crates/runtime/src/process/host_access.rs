//! Explains the segmentation fault of host code that dereferences a device pointer, or a stale pointer to pinned or
//! managed memory.
//!
//! The handler only prints a message. The signal then goes where it would have gone without it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use softwarp_report::channel::Record;
use softwarp_report::{Finding, FindingKind, Severity};

use super::channel::{self, Lines};
use super::guard;
use super::signals::{self, Handler};
use crate::device::ApiNames;

const PLACEHOLDER: &str = "############";
const MAX_LINE: usize = 512;

/// A signal handler must not allocate, so its messages are made beforehand.
struct Prepared {
    on_device: Lines,
    on_host: Lines,
    previous: libc::sigaction,
}

static PREPARED: OnceLock<Prepared> = OnceLock::new();

pub(crate) fn install(ApiNames { copy, allocate_managed, .. }: ApiNames) {
    let lines = |message| {
        let (kind, severity) = (FindingKind::HostAccess, Severity::Error);
        Lines::of(&Record::Finding(Finding {
            kind,
            severity,
            kernel: None,
            left_out: false,
            detail: None,
            message,
            locations: Vec::new(),
        }))
    };
    let on_device = lines(format!(
        "host code dereferenced the device pointer 0x{PLACEHOLDER}\n\
         Only kernels can access device memory. Copy the data with {copy}, or allocate it with {allocate_managed}."
    ));
    let on_host = lines(format!(
        "host code dereferenced 0x{PLACEHOLDER}, which is in freed pinned or managed memory, or out of its bounds"
    ));
    // SAFETY: all zeros is a valid `sigaction`, and `on_fault` has the type that SA_SIGINFO asks for.
    unsafe {
        let mut previous = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut previous);
        PREPARED.get_or_init(|| Prepared { on_device, on_host, previous });
        let mut action = previous;
        action.sa_sigaction = on_fault as Handler as usize;
        action.sa_flags = (previous.sa_flags | libc::SA_SIGINFO | libc::SA_ONSTACK) & !libc::SA_RESETHAND;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(prepared @ Prepared { previous, .. }) = PREPARED.get() else { return };
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address unless a process sent the signal.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr() as u64) };
    guard("the handler of SIGSEGV", || address.map(|address| prepared.explain(address)));
    // SAFETY: the arguments are the kernel's, and `previous` came from `sigaction`.
    unsafe { signals::pass_on(previous, (signal, info, context), || _ = libc::signal(signal, libc::SIG_DFL)) };
}

impl Prepared {
    /// Only once, and only for an address of ours.
    fn explain(&self, address: u64) {
        static EXPLAINED: AtomicBool = AtomicBool::new(false);
        if softwarp_memory::is_reserved_address(address) && !EXPLAINED.swap(true, Ordering::Relaxed) {
            let lines = if softwarp_memory::is_device_address(address) { &self.on_device } else { &self.on_host };
            let (mut json, mut text) = ([0; MAX_LINE], [0; MAX_LINE]);
            channel::deliver(fill_in(&lines.json, address, &mut json), fill_in(&lines.text, address, &mut text));
        }
    }
}

/// `template` with the digits of `address` for its placeholder.
fn fill_in<'a>(template: &str, address: u64, buffer: &'a mut [u8; MAX_LINE]) -> &'a [u8] {
    let line = &mut buffer[..template.len()];
    line.copy_from_slice(template.as_bytes());
    for (place, byte) in line.iter_mut().rev().filter(|byte| **byte == b'#').enumerate() {
        *byte = b"0123456789abcdef"[(address >> (4 * place)) as usize & 15];
    }
    line
}

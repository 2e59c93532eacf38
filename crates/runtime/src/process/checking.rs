//! The process's sanitizer, under `check`, and the host's source lines for it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, LazyLock};

use softwarp_check::{Checker, Host, HostCall};
use softwarp_report::Location;
use softwarp_report::channel::Record;

use super::channel;

/// Enough to get from our own frames, through the toolkit's wrappers, to the program's.
const MOST_FRAMES: usize = 32;

thread_local! {
    static CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
}

pub fn checker() -> Option<&'static Arc<Checker>> {
    static CHECKER: LazyLock<Option<Arc<Checker>>> = LazyLock::new(|| {
        let options = channel::settings().as_ref().ok()?.as_ref()?.checking?;
        Some(Arc::new(Checker::new(options.seed, &Process)))
    });
    CHECKER.as_ref()
}

/// Runs the body of a call that the program has made.
pub fn in_call<T>(name: &'static str, body: impl FnOnce() -> T) -> T {
    let outer = CALL.replace(Some(name));
    let result = body();
    CALL.set(outer);
    result
}

struct Process;

impl Host for Process {
    fn call(&self) -> Option<HostCall> {
        let (name, mut callers) = (CALL.get()?, Vec::with_capacity(MOST_FRAMES));
        backtrace::trace(|frame| {
            callers.push(frame.ip().addr());
            callers.len() < MOST_FRAMES
        });
        Some(HostCall { name, callers })
    }

    /// Only the file that made the call counts: an interpreter's lines would tell the user nothing.
    fn locate(&self, call: &HostCall) -> Option<Location> {
        let own = file_of(file_of as fn(usize) -> usize as usize);
        let mut foreign = call
            .callers
            .iter()
            .skip_while(|address| file_of(**address) != own)
            .skip_while(|address| file_of(**address) == own)
            .peekable();
        let (caller, mut lines) = (file_of(**foreign.peek()?), Vec::new());
        for address in foreign.take_while(|address| file_of(**address) == caller) {
            backtrace::resolve(*address as *mut c_void, |symbol| {
                let file = symbol.filename().map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
                lines.extend(
                    file.zip(symbol.lineno()).map(|(file, line)| Location { file: file.display().to_string(), line }),
                );
            });
        }
        softwarp_check::calling_line(lines)
    }

    fn send(&self, record: Record) {
        channel::send(record);
    }
}

/// Where the executable or library that holds an address is loaded.
fn file_of(address: usize) -> usize {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` only compares the address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info.dli_fbase.addr()
    }
}

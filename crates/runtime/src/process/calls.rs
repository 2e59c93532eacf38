//! The call that a thread of the program is in, and the source line that made it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, RwLock};
use softwarp_check::{CallSite, HostCall};
use softwarp_report::Location;

use super::{available, checker, file_at, segment_holding, visit_loaded_files};

/// Enough to get through the toolkit's wrappers to the program's own frames.
const MOST_FRAMES: usize = 16;
const HOST_CODE: &str = "the host's code";

/// Gives the line of the script that the calling thread is at. It may wait for the interpreter's lock.
pub type ScriptLine = Arc<dyn Fn() -> Option<Location> + Send + Sync>;

static SCRIPT_LINE: RwLock<Option<ScriptLine>> = RwLock::new(None);
/// The segments of the libraries that hold a framework's allocators, and whether each still has its cache.
static ALLOCATORS: RwLock<Vec<(Range<usize>, bool)>> = RwLock::new(Vec::new());

thread_local! {
    static CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// The earlier call that recorded the command in hand.
    static RECORDED: RefCell<Option<HostCall>> = const { RefCell::new(None) };
    /// Of the innermost call, under `check`.
    static LINE: RefCell<Option<Location>> = const { RefCell::new(None) };
}

pub fn set_script_line(line: Option<ScriptLine>) {
    *SCRIPT_LINE.write() = line;
}

/// For the loaded libraries whose paths end so.
pub fn announce_allocator(file: &[u8], caches: bool) {
    visit_loaded_files(&mut |loaded| {
        if loaded.name().to_bytes().ends_with(file) {
            ALLOCATORS.write().extend(loaded.mapped().map(|segment| (segment, caches)));
        }
        ControlFlow::Continue(())
    });
}

fn script_line() -> Option<Location> {
    available().ok()?;
    let line = SCRIPT_LINE.read().clone();
    line?()
}

/// Runs the body of a call that the program has made.
pub fn in_call<T>(name: &'static str, body: impl FnOnce() -> T) -> T {
    let outer = CALL.replace(Some(name));
    // The interpreter is asked now, while this thread holds no lock of ours, and only about calls that findings name.
    let is_named = || ["lloc", "Free", "Memcpy", "Memset"].iter().any(|word| name.contains(word));
    let line = checker().is_some_and(|_| is_named()).then(script_line).flatten();
    let outer_line = LINE.try_with(|slot| slot.replace(line));
    let result = body();
    let _ = LINE.try_with(|slot| slot.replace(outer_line.ok().flatten()));
    CALL.set(outer);
    result
}

/// Runs a command that an earlier call has recorded, so that findings name that call.
pub fn on_behalf_of<T>(call: Option<HostCall>, body: impl FnOnce() -> T) -> T {
    let outer = RECORDED.replace(call);
    let result = body();
    RECORDED.set(outer);
    result
}

pub fn call_name() -> &'static str {
    CALL.get().unwrap_or("a library call")
}

/// From the first that is not in this library, however deep its own frames are.
fn return_addresses() -> Vec<usize> {
    static OWN: LazyLock<Range<usize>> =
        LazyLock::new(|| segment_holding(call_name as fn() -> &'static str as usize).unwrap_or_default());
    let (mut callers, mut has_met_own) = (Vec::with_capacity(MOST_FRAMES), false);
    backtrace::trace(|frame| {
        let address = frame.ip().addr();
        has_met_own |= OWN.contains(&address);
        callers.extend((has_met_own && !OWN.contains(&address)).then_some(address));
        callers.len() < MOST_FRAMES
    });
    callers
}

/// If an allocator made the call: whether it caches.
fn calling_allocator(callers: &[usize]) -> Option<bool> {
    let caller = callers.first()?;
    ALLOCATORS.read().iter().find(|(code, _)| code.contains(caller)).map(|(_, caches)| *caches)
}

/// Whether this thread's call is from a framework's allocator whose cache `check` has turned off.
pub fn is_from_uncached_allocator() -> bool {
    available().is_ok() && !ALLOCATORS.read().is_empty() && calling_allocator(&return_addresses()) == Some(false)
}

/// The call that this thread is in, if the program made one.
pub(super) fn described() -> Option<HostCall> {
    if let Ok(Some(call)) = RECORDED.try_with(|call| call.borrow().clone()) {
        return Some(call);
    }
    let (name, callers) = (CALL.get()?.into(), return_addresses());
    let (line, is_allocators) = (LINE.try_with(|line| line.borrow().clone()), calling_allocator(&callers).is_some());
    let caller = line.ok().flatten().map_or(CallSite::Native(callers), CallSite::Script);
    Some(HostCall { name, caller, is_allocators })
}

/// The same under another name, for a thread that holds no lock of ours.
pub fn current_call(name: Arc<str>) -> HostCall {
    let caller = script_line().map_or_else(|| CallSite::Native(return_addresses()), CallSite::Script);
    HostCall { name, caller, is_allocators: false }
}

/// For this thread's own access to memory, which a signal or the C library's stand-in has interrupted.
pub(super) fn interrupted() -> HostCall {
    described().unwrap_or_else(|| current_call(HOST_CODE.into()))
}

pub fn locate(call: &HostCall) -> Option<Location> {
    lines_of(call).into_iter().next()
}

/// Its line, and then those of its callers.
pub(super) fn lines_of(call: &HostCall) -> Vec<Location> {
    static KNOWN: LazyLock<Mutex<HashMap<Vec<usize>, Vec<Location>>>> = LazyLock::new(Mutex::default);
    match &call.caller {
        CallSite::Script(location) => vec![location.clone()],
        CallSite::Native(callers) => {
            // Before its own code's access come the signal's frame, and perhaps the C library's `memcpy`.
            let first = callers.iter().position(|address| &*call.name != HOST_CODE || !is_in_system_library(*address));
            let callers = &callers[first.unwrap_or(0)..];
            KNOWN.lock().entry(callers.to_vec()).or_insert_with(|| resolve(callers)).clone()
        }
    }
}

fn is_in_system_library(address: usize) -> bool {
    let is_system = |name: &str| {
        ["libc.so", "libstdc++", "libc++", "libsoftwarp_", "linux-vdso"].iter().any(|it| name.starts_with(it))
    };
    file_at(address).is_some_and(|path| path.rsplit('/').next().is_some_and(is_system))
}

/// Only the file that made the call counts: an interpreter's lines would tell the user nothing.
fn resolve(callers: &[usize]) -> Vec<Location> {
    let (code, mut lines) = (callers.first().and_then(|first| segment_holding(*first)).unwrap_or_default(), Vec::new());
    for &address in callers.iter().take_while(|address| code.contains(address)) {
        backtrace::resolve(address as *mut c_void, |symbol| {
            let file = symbol.filename().map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
            lines.extend(
                file.zip(symbol.lineno()).map(|(file, line)| Location { file: file.display().to_string(), line }),
            );
        });
    }
    softwarp_check::calling_lines(lines)
}

//! NVTX's ranges and marks, on the simulated clock. Its headers load the library that `NVTX_INJECTION64_PATH` names,
//! and let that fill in their tables of functions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;
use softwarp_report::channel::Record;
use softwarp_report::filter::open_ranges;
use softwarp_report::trace::{Span, SpanTrack};
use softwarp_runtime::device::OPEN_RANGES;
use softwarp_runtime::process;
use softwarp_runtime::process::{available, guard};

const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const DOMAINS: c_int = 5;

#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(c_int, *mut *const *mut *const c_void, *mut c_uint) -> c_int,
}

#[repr(C)]
struct EventAttributes {
    colour_and_payload: [u64; 4],
    message_type: i32,
    message: *const c_void,
}

/// Ours, for a domain or a registered string. They are never freed.
type Name = Option<&'static String>;

/// Its domain, its name and its start.
type Open = (Name, String, u64);

static THREADS: AtomicU32 = AtomicU32::new(0);
static STARTED: Mutex<BTreeMap<u64, Open>> = Mutex::new(BTreeMap::new());

thread_local! {
    static THREAD: SpanTrack = SpanTrack::Thread(THREADS.fetch_add(1, Ordering::Relaxed));
    static PUSHED: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

/// The forms in which a call gives its text.
trait Message: Copy {
    unsafe fn text(self) -> String;
}

impl Message for *const c_char {
    unsafe fn text(self) -> String {
        if self.is_null() { String::new() } else { CStr::from_ptr(self).to_string_lossy().into_owned() }
    }
}

impl Message for *const u32 {
    unsafe fn text(self) -> String {
        let characters =
            (0..).map_while(|index| self.as_ref().map(|_| self.add(index).read()).filter(|code| *code != 0));
        characters.filter_map(char::from_u32).collect()
    }
}

impl Message for Option<&EventAttributes> {
    unsafe fn text(self) -> String {
        match self.map(|attributes| (attributes.message_type, attributes.message)) {
            Some((1, message)) => message.cast::<c_char>().text(),
            Some((2, message)) => message.cast::<u32>().text(),
            // This type is for what `register` gave.
            Some((3, message)) => message.cast::<String>().as_ref().cloned().unwrap_or_default(),
            _ => String::new(),
        }
    }
}

fn close((domain, name, start_ns): Open, track: SpanTrack) {
    let name = domain.map(|domain| format!("{domain}: {name}")).unwrap_or(name);
    // `check` loads this for the memory calls alone.
    if available().is_ok() && process::checker().is_none() {
        process::send(Record::Span(Span {
            name,
            track,
            start_ns,
            end_ns: process::host_nanoseconds().max(start_ns),
            bytes: None,
        }));
    }
}

/// For the filters of launches.
fn list_open() -> Vec<String> {
    let by_domain = |are_pushed, all: Vec<Open>| {
        let domains = BTreeSet::from_iter(all.iter().map(|open| open.0));
        Vec::from_iter(domains.into_iter().map(|domain| {
            let names = all.iter().filter(|open| open.0 == domain).map(|open| open.1.as_str());
            open_ranges(are_pushed, domain.map_or("", String::as_str), names)
        }))
    };
    let pushed = PUSHED.try_with(|pushed| pushed.borrow().clone()).unwrap_or_default();
    [by_domain(true, pushed), by_domain(false, STARTED.lock().values().cloned().collect())].concat()
}

fn depth(pushed: &[Open], domain: Name) -> c_int {
    pushed.iter().filter(|open| open.0 == domain).count() as c_int
}

/// Defines functions for NVTX's tables, behind the panic guard.
macro_rules! callbacks {
    ($(fn $name:ident $(<$form:ident>)? ($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name $(<$form: Message>)? ($($argument: $type),*) $(-> $result)? {
            guard("an NVTX call", || $body).unwrap_or_default()
        }
    )*};
}

callbacks!(
    fn mark_in<M>(domain: Name, message: M) {
        close((domain, message.text(), process::host_nanoseconds()), THREAD.with(|track| *track));
    }

    fn start_in<M>(domain: Name, message: M) -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let (range, open) =
            (LAST.fetch_add(1, Ordering::Relaxed) + 1, (domain, message.text(), process::host_nanoseconds()));
        STARTED.lock().insert(range, open);
        range
    }

    fn end_in(_: Name, range: u64) {
        let open = STARTED.lock().remove(&range);
        open.into_iter().for_each(|open| close(open, SpanTrack::Ranges));
    }

    fn push_in<M>(domain: Name, message: M) -> c_int {
        let push = |pushed: &RefCell<Vec<Open>>| {
            pushed.borrow_mut().push((domain, message.text(), process::host_nanoseconds()));
            depth(&pushed.borrow(), domain) - 1
        };
        PUSHED.try_with(push).unwrap_or(-1)
    }

    fn pop_in(domain: Name) -> c_int {
        let pop = |pushed: &RefCell<Vec<Open>>| {
            let pushed = &mut *pushed.borrow_mut();
            let last = pushed.iter().rposition(|open| open.0 == domain)?;
            close(pushed.remove(last), THREAD.with(|track| *track));
            Some(depth(pushed, domain))
        };
        PUSHED.try_with(pop).ok().flatten().unwrap_or(-1)
    }

    fn register<M>(_: Name, message: M) -> Name {
        Some(&*Box::leak(Box::new(message.text())))
    }
);

// The same in the default domain.
callbacks! {
    fn mark<M>(message: M) { mark_in(None, message) }
    fn start<M>(message: M) -> u64 { start_in(None, message) }
    fn end(range: u64) { end_in(None, range) }
    fn push<M>(message: M) -> c_int { push_in(None, message) }
    fn pop() -> c_int { pop_in(None) }
    fn create<M>(message: M) -> Name { register(None, message) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(exports: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    type Described<'a> = Option<&'a EventAttributes>;
    type Narrow = *const c_char;
    type Wide = *const u32;
    macro_rules! numbered {
        ($($number:literal $function:expr),*) => { &[$(($number, $function as *const c_void)),*][..] };
    }
    let core = numbered![1 mark::<Described>, 2 mark::<Narrow>, 3 mark::<Wide>, 4 start::<Described>, 5 start::<Narrow>,
        6 start::<Wide>, 7 end, 8 push::<Described>, 9 push::<Narrow>, 10 push::<Wide>, 11 pop];
    let domains = numbered![1 mark_in::<Described>, 2 start_in::<Described>, 3 end_in, 4 push_in::<Described>, 5 pop_in,
        10 register::<Narrow>, 11 register::<Wide>, 12 create::<Narrow>, 13 create::<Wide>];
    // NVTX gives its table of callbacks, and for each module the addresses of so many function pointers.
    let install = || {
        let callbacks = exports(CALLBACKS).as_ref()?;
        for (module, functions) in [(CORE, core), (DOMAINS, domains)] {
            let (mut table, mut size) = (std::ptr::null(), 0);
            if (callbacks.table_of)(module, &mut table, &mut size) != 0 {
                functions
                    .iter()
                    .filter(|(number, _)| *number < size)
                    .for_each(|(number, function)| **table.add(*number as usize) = *function);
            }
        }
        Some(())
    };
    OPEN_RANGES.get_or_init(|| list_open);
    guard("starting NVTX", install).flatten().is_some().into()
}

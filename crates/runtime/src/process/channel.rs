//! This process's end of the channel: settings in, records out.
//!
//! A program that was not started by the command has no channel, and its records go to standard error.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;
use softwarp_report::Severity;
use softwarp_report::channel::{OWNER_VARIABLE, Process, Record, SETTINGS_VARIABLE, Settings};

const NOT_CONNECTED: i32 = -1;

/// A bare descriptor, so that a signal handler and a forked child can use it without a lock.
static SOCKET: AtomicI32 = AtomicI32::new(NOT_CONNECTED);
/// Keeps the lines of different threads apart.
static WRITING: Mutex<()> = Mutex::new(());

/// `Ok(None)` when the command did not start this process.
pub(crate) fn settings() -> &'static Result<Option<Settings>, String> {
    static SETTINGS: LazyLock<Result<Option<Settings>, String>> = LazyLock::new(|| {
        let text = std::env::var_os(SETTINGS_VARIABLE);
        text.map(|text| serde_json::from_slice(text.as_encoded_bytes()))
            .transpose()
            .map_err(|error| format!("cannot read {SETTINGS_VARIABLE}: {error}"))
    });
    &SETTINGS
}

pub fn send(record: Record) {
    let lines = Lines::of(&record);
    connect();
    let _writing = WRITING.lock();
    deliver(lines.json.as_bytes(), lines.text.as_bytes());
}

/// Reports, once, that something could not run.
pub fn unsupported(message: String) {
    send_once(Record::Unsupported, message);
}

/// Tells the user something, once.
pub fn note(message: String) {
    send_once(Record::Note, message);
}

/// Reports, once, a fault of ours.
pub(crate) fn internal(message: String) {
    send_once(Record::Internal, message);
}

fn send_once(record: fn(String) -> Record, message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().insert(message.clone()) {
        send(record(message));
    }
}

/// A record as the command reads it, and as a person does.
pub(crate) struct Lines {
    pub json: String,
    pub text: String,
}

impl Lines {
    pub fn of(record: &Record) -> Self {
        let text = match record {
            Record::Gpu(_)
            | Record::Owner(_)
            | Record::Claim(_)
            | Record::Process(_)
            | Record::Killed
            | Record::Leaked(_)
            | Record::Trace { .. }
            | Record::Span(_)
            | Record::Frame(_)
            | Record::Launch { .. }
            | Record::Progress { .. }
            | Record::Unrepeatable(_) => String::new(),
            Record::BadDescription(message) => format!("softwarp: {message}\n"),
            Record::Finding(finding) => match finding.severity {
                Severity::Error => format!("softwarp: error: {}\n", finding.message),
                Severity::Warning => format!("softwarp: warning: {}\n", finding.message),
            },
            Record::Unsupported(message) => format!("softwarp: unsupported: {message}\n"),
            Record::Internal(message) => format!("softwarp: internal error: {message}\n"),
            Record::Note(message) => format!("softwarp: note: {message}\n"),
        };
        Self { json: serde_json::to_string(record).expect("a record is plain data") + "\n", text }
    }
}

pub(crate) fn connect() {
    let _writing = WRITING.lock();
    if SOCKET.load(Ordering::Relaxed) == NOT_CONNECTED
        && let Ok(Some(settings)) = settings()
        && let Ok(socket) = UnixStream::connect(&settings.socket)
    {
        SOCKET.store(socket.into_raw_fd(), Ordering::Relaxed);
        if let Ok(owner) = std::env::var(OWNER_VARIABLE) {
            deliver(Lines::of(&Record::Owner(owner)).json.as_bytes(), b"");
        }
        if settings.launches {
            let process = Process { id: std::process::id(), executable: super::program() };
            deliver(Lines::of(&Record::Process(process)).json.as_bytes(), b"");
        }
    }
}

/// For a forked child, so that the command does not wait for it to close its parent's connection.
pub(crate) fn disconnect() {
    let socket = SOCKET.swap(NOT_CONNECTED, Ordering::Relaxed);
    if socket != NOT_CONNECTED {
        // SAFETY: `connect` opened this descriptor, and the swap made this call its only owner.
        unsafe { libc::close(socket) };
    }
}

/// Gives `json` to the command, or else `text` to standard error. Safe in a signal handler.
pub(crate) fn deliver(json: &[u8], text: &[u8]) {
    let socket = SOCKET.load(Ordering::Relaxed);
    // SAFETY: the pointer and length are those of a slice. A command that has gone must not raise SIGPIPE.
    let to_socket =
        |bytes: &[u8]| unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
    if !write_all(json, to_socket) {
        // The program may have closed the descriptor, so it is no longer ours to close.
        SOCKET.store(NOT_CONNECTED, Ordering::Relaxed);
        // SAFETY: the pointer and length are those of a slice.
        write_all(text, |bytes| unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) });
    }
}

fn write_all(mut bytes: &[u8], write: impl Fn(&[u8]) -> isize) -> bool {
    while !bytes.is_empty() {
        match usize::try_from(write(bytes)) {
            Ok(written) => bytes = &bytes[written..],
            Err(_) if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return false,
        }
    }
    true
}

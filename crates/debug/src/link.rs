//! The connection to the command.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use softwarp_memory::event::{AccessEvent, AccessObserver};
use softwarp_report::debug::{DebugEvent, DebugRequest};

use crate::watchpoints::CopyWatch;

pub struct CommandLink {
    line: Mutex<CommandSocket>,
    pub(crate) copies: Mutex<CopyWatch>,
}

/// Empty once the command has disconnected.
pub(crate) struct CommandSocket(Option<BufReader<UnixStream>>);

impl CommandLink {
    pub fn connect(socket: &Path) -> Self {
        Self::over(UnixStream::connect(socket).ok())
    }

    pub(crate) fn over(socket: Option<UnixStream>) -> Self {
        Self { line: Mutex::new(CommandSocket(socket.map(BufReader::new))), copies: Mutex::default() }
    }

    /// Without the command, launches run as they do under `run`.
    pub fn is_open(&self) -> bool {
        self.line.try_lock().is_none_or(|line| line.0.is_some())
    }

    pub(crate) fn take(&self) -> MutexGuard<'_, CommandSocket> {
        self.line.lock()
    }
}

impl AccessObserver for CommandLink {
    fn observe(&self, event: &AccessEvent) {
        self.copies.lock().observe(event);
    }
}

impl CommandSocket {
    pub fn ask(&mut self, event: &DebugEvent) -> Option<DebugRequest> {
        let (stream, mut answer) = (self.0.as_mut()?, String::new());
        let question = serde_json::to_string(event).expect("an event is plain data") + "\n";
        // Rust's sockets raise no SIGPIPE.
        let answered = stream.get_mut().write_all(question.as_bytes()).and_then(|()| stream.read_line(&mut answer));
        let request = answered.ok().and_then(|_| serde_json::from_str(&answer).ok());
        self.0.take_if(|_| request.is_none());
        request
    }
}

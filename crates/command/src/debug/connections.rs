//! The sockets of the program's devices.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use softwarp_report::debug::{DebugEvent, DebugRequest};

pub const MOMENT: Duration = Duration::from_millis(20);

pub struct Connections {
    listener: UnixListener,
    idle: Vec<Connection>,
}

pub struct Connection(BufReader<UnixStream>);

impl Connection {
    fn read(&mut self) -> Option<DebugEvent> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok())
    }

    /// A failure is ignored here: the next read finds that the process has ended.
    pub fn send(&mut self, request: &DebugRequest) {
        _ = self
            .0
            .get_mut()
            .write_all((serde_json::to_string(request).expect("an order is plain data") + "\n").as_bytes());
    }

    pub fn ask(&mut self, request: &DebugRequest) -> Option<DebugEvent> {
        self.send(request);
        self.read()
    }
}

impl Connections {
    pub fn bind(path: &Path) -> io::Result<Self> {
        Ok(Self { listener: UnixListener::bind(path)?, idle: Vec::new() })
    }

    /// Waits a moment for an event. The caller hands the connection back after replying.
    pub fn next(&mut self) -> Option<(Connection, DebugEvent)> {
        let streams = self.idle.iter().map(|connection| PollFd::new(connection.0.get_ref(), PollFlags::IN));
        let mut sockets: Vec<_> = streams.chain([PollFd::new(&self.listener, PollFlags::IN)]).collect();
        poll(&mut sockets, MOMENT.try_into().ok().as_ref()).ok()?;
        let ready = sockets.iter().rposition(|socket| !socket.revents().is_empty())?;
        if ready == self.idle.len() {
            self.idle.extend(self.listener.accept().map(|(stream, _)| Connection(BufReader::new(stream))));
            return None;
        }
        let mut connection = self.idle.remove(ready);
        connection.read().map(|event| (connection, event))
    }

    pub fn give_back(&mut self, connection: Connection) {
        self.idle.insert(0, connection);
    }
}

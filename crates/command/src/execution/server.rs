//! The socket to which the program's processes send their records. Nothing here waits for them.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, fs};

use softwarp_report::channel::Record;
use tempfile::TempDir;

use super::collector::Collector;

const SOCKET_NAME: &str = "socket";
const READ_BYTES: usize = 1 << 16;

pub struct Server {
    folder: TempDir,
    listener: UnixListener,
    connections: Vec<Connection>,
    accepted: usize,
}

/// For sockets. Their paths have at most 107 bytes, so a long or unusable TMPDIR gives way to /tmp.
pub fn private_folder() -> io::Result<TempDir> {
    let make = |parent: &Path| {
        let parent = std::path::absolute(parent)?;
        // The path travels as JSON.
        parent.to_str().ok_or(io::ErrorKind::InvalidFilename)?;
        let folder = tempfile::Builder::new()
            .prefix("softwarp-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let trial = folder.path().join(SOCKET_NAME);
        UnixListener::bind(&trial).and_then(|_| fs::remove_file(trial)).map(|()| folder)
    };
    make(&env::temp_dir()).or_else(|_| make(Path::new("/tmp")))
}

impl Server {
    pub fn bind() -> io::Result<Self> {
        let folder = private_folder()?;
        let listener = UnixListener::bind(folder.path().join(SOCKET_NAME))?;
        listener.set_nonblocking(true)?;
        Ok(Self { folder, listener, connections: Vec::new(), accepted: 0 })
    }

    /// A private folder, which is removed when the server is dropped.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(SOCKET_NAME)
    }

    /// When one of these is readable, `serve` has work.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.connections.iter().map(|connection| connection.stream.as_fd()).chain([self.listener.as_fd()])
    }

    /// Accepts new connections, and reads once from each, so that no process can starve the others.
    pub fn serve(&mut self, collector: &mut Collector) -> io::Result<()> {
        self.accept()?;
        self.connections.retain_mut(|connection| connection.read(collector) != ReadResult::Ended);
        while let Some((number, owner)) = collector.asking.pop() {
            self.answer(number, &owner, collector)?;
        }
        Ok(())
    }

    /// Answers a test runner's claim, after reading all records that were sent before it.
    fn answer(&mut self, number: usize, owner: &str, collector: &mut Collector) -> io::Result<()> {
        self.accept()?;
        for connection in &mut self.connections {
            let mut waiting = rustix::io::ioctl_fionread(&connection.stream)?.div_ceil(READ_BYTES as u64);
            while waiting > 0 && connection.read(collector) == ReadResult::Read {
                waiting -= 1;
            }
        }
        let line = serde_json::to_string(&collector.claim(owner))? + "\n";
        if let Some(Connection { stream, .. }) =
            self.connections.iter_mut().find(|connection| connection.number == number)
        {
            // The runner is waiting to read it. One that has gone needs no answer.
            let _ = stream.set_nonblocking(false).and_then(|()| stream.write_all(line.as_bytes()));
            stream.set_nonblocking(true)?;
        }
        Ok(())
    }

    /// Takes all that has been sent, without waiting for processes that outlive the program.
    pub fn close(mut self, collector: &mut Collector) {
        if let Err(error) = self.accept() {
            collector.add(self.accepted, Record::Internal(format!("cannot accept a process's records: {error}")));
        }
        for mut connection in self.connections {
            // It fails only if the other end has gone, and then the stream ends by itself.
            let _ = connection.stream.shutdown(Shutdown::Read);
            while connection.read(collector) == ReadResult::Read {}
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        loop {
            let stream = match self.listener.accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                result => result?.0,
            };
            stream.set_nonblocking(true)?;
            self.connections.push(Connection { number: self.accepted, stream, unfinished: Vec::new() });
            self.accepted += 1;
        }
    }
}

struct Connection {
    number: usize,
    stream: UnixStream,
    /// The start of a record. If the process dies before its end, it is dropped.
    unfinished: Vec<u8>,
}

#[derive(PartialEq)]
enum ReadResult {
    Read,
    Idle,
    Ended,
}

impl Connection {
    fn read(&mut self, collector: &mut Collector) -> ReadResult {
        let mut buffer = [0; READ_BYTES];
        let count = match self.stream.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return ReadResult::Idle,
            Ok(0) | Err(_) => return ReadResult::Ended,
            Ok(count) => count,
        };
        for piece in buffer[..count].split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let unreadable =
                    |error| Record::Internal(format!("a process sent a record that cannot be read: {error}"));
                collector.add(self.number, serde_json::from_slice(&self.unfinished).unwrap_or_else(unreadable));
                self.unfinished.clear();
            }
        }
        ReadResult::Read
    }
}

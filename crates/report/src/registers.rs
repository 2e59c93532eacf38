//! How a process asks the command what `ptxas` makes of some kernels.
//!
//! The command starts `ptxas`, so that the program never has a child, a signal or a descriptor that it does not expect.
//! A connection carries one [`RegisterQuery`] and a count or `null` for each of its kernels, each as a line of JSON.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct RegisterQuery<'a> {
    /// The whole module.
    pub ptx: Cow<'a, str>,
    /// The first is needed now, and the others may be later.
    pub kernels: Vec<KernelName>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KernelName {
    pub symbol: String,
    pub in_reports: String,
}

impl RegisterQuery<'_> {
    /// The registers of each kernel's threads. The command has told the user of any failure.
    pub fn ask(&self, socket: &Path) -> Vec<Option<u32>> {
        let exchange = |stream| send(&stream, self).and_then(|()| receive(&stream));
        UnixStream::connect(socket).and_then(exchange).unwrap_or_default()
    }

    pub fn answer(stream: &UnixStream, count: impl FnOnce(&RegisterQuery) -> Vec<Option<u32>>) -> io::Result<()> {
        send(stream, &count(&receive(stream)?))
    }
}

fn send(mut stream: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

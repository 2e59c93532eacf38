//! How a process asks the command what `ptxas` makes of a kernel.
//!
//! The command starts `ptxas`, so that the program never has a child, a signal or a descriptor that it does not expect.
//! A connection carries one [`RegisterQuery`] and one count, or `null`, each as a line of JSON.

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
    /// The kernel's name in the PTX.
    pub symbol: Cow<'a, str>,
    /// Its name in reports.
    pub kernel: Cow<'a, str>,
}

impl RegisterQuery<'_> {
    /// The registers of each thread. The command has told the user of any failure.
    pub fn ask(&self, socket: &Path) -> Option<u32> {
        let stream = UnixStream::connect(socket).ok()?;
        send(&stream, self).and_then(|()| receive(&stream)).ok()?
    }

    pub fn answer(stream: &UnixStream, count: impl FnOnce(&RegisterQuery) -> Option<u32>) -> io::Result<()> {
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

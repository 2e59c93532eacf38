//! The softwarp command under which this one runs, as when a script under `softwarp run` calls `ncu`.

use std::env;
use std::io::Write;
use std::os::unix::net::UnixStream;

use softwarp_report::LaunchReport;
use softwarp_report::channel::{OWNER_VARIABLE, Record, SETTINGS_VARIABLE, Settings};

use crate::error::{IoContext, Result};

/// `None` if there is no such command.
pub fn settings() -> Result<Option<Settings>> {
    let settings = env::var_os(SETTINGS_VARIABLE).map(|text| serde_json::from_slice(text.as_encoded_bytes()));
    settings.transpose().cannot(format_args!("read {SETTINGS_VARIABLE}"))
}

/// Passes on what that command's report and status depend on.
pub struct Forwarder {
    socket: UnixStream,
    launches: bool,
    findings: bool,
}

impl Forwarder {
    /// `None` if that command has ended.
    pub fn connect(outer: &Settings, is_checking: bool) -> Option<Self> {
        let is_missed = outer.checking.is_some() && !is_checking;
        let socket = UnixStream::connect(&outer.socket).ok()?;
        let mut forwarder = Self { socket, launches: outer.launches && !is_missed, findings: outer.checking.is_some() };
        if let Ok(owner) = env::var(OWNER_VARIABLE) {
            forwarder.send(&Record::Owner(owner));
        }
        if is_missed {
            forwarder.send(&Record::Note("kernels that ran under ncu or nsys were not checked".to_owned()));
        } else if outer.debug_socket.is_some() {
            forwarder.send(&Record::Note("the debugger does not stop under ncu, nsys or compute-sanitizer".to_owned()));
        }
        Some(forwarder)
    }

    /// Says whether that command has taken the record.
    pub fn forward(&mut self, connection: usize, record: &Record) -> bool {
        match record {
            Record::Launch { submitted, launch } if self.launches => {
                let launch = LaunchReport { process: connection as u32, ..launch.clone() };
                self.send(&Record::Launch { submitted: *submitted, launch })
            }
            Record::Finding(_) => self.findings && self.send(record),
            Record::Gpu(_) | Record::Unsupported(_) | Record::Internal(_) => self.send(record),
            _ => false,
        }
    }

    fn send(&mut self, record: &Record) -> bool {
        let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
        self.socket.write_all(line.as_bytes()).is_ok()
    }
}

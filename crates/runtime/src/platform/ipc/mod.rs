//! Memory, pools and events that processes share, as files in memory.

#![allow(unsafe_code, reason = "it maps files")]

mod event;
mod files;
mod memory;
mod pool;

pub use self::event::SharedEvent;
pub use self::files::Ticket;
pub(crate) use self::files::{HostMapping, SharedFile, append_device, appended_device, file_with, new_file};
pub(crate) use self::memory::IpcMemory;

//! Everything stateful between an API and the engine. It knows no vendor's API: each is a crate of its own above this
//! one.
//!
//! - [`device`] is one simulated GPU: its memory, its code, and queues of commands.
//! - [`platform`] is what an API keeps for a program: contexts, streams, events, graphs, pools and code, by handle.
//! - [`process`] connects devices to the program's process and to the `softwarp` command.
//!
//! Internal to softwarp: nothing here is a stable interface.

pub mod device;
pub mod platform;
pub mod process;
#[cfg(test)]
mod tests;

//! Everything stateful between an API and the engine.
//!
//! - [`device`] is one simulated GPU: its memory, its code, and queues of commands.
//! - [`process`] connects devices to the program's process and to the `softwarp` command.
//!
//! Internal to softwarp: nothing here is a stable interface.

pub mod device;
pub mod process;

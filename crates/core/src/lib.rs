//! The core library. Every shim jumps into this one copy, so that a process has one device.
//!
//! Internal to softwarp: nothing here is a stable interface.

// Linked for the functions that it exports.
use softwarp_cuda as _;

//! The types in the signatures of the shared calls.
//!
//! A device's ordinal is an `int` in C and a `u32` here, where a negative one names no device.

mod copy;
mod graph;
mod launch;
mod memory;
mod node;
mod numbering;
mod pointer;
mod texel;
mod texture;

pub use self::copy::{Copy3D, CopyKind, MAX_PITCH, Operand, PitchedPointer, check_pitch};
pub use self::graph::{EdgeData, UpdateResult, instantiation_result, read_dependencies};
pub use self::launch::{Arguments, Callback, Configuration, Dim3, HostFunction, Passed};
pub use self::memory::{AccessDesc, AllocationProps, DESCRIPTOR, MemLocation, PINNED, PoolProps, duplicate_descriptor};
pub use self::node::{
    AllocateNode, ChildNode, FillNode, FreeNode, HostNode, NodeParameters, RecordNode, Tagged, WaitNode, type_of,
};
pub use self::numbering::{flags_of, number_of, numbered};
pub use self::pointer::{In, Out};
pub use self::texel::{
    ArrayDescriptor, ArrayDescriptor3D, ArrayFormat, ChannelFormat, array_flags_of, read_array_flags,
};
pub use self::texture::{READ_NORMALIZED, ResourceDesc, Sampling, TextureObject, ViewDesc};

pub use std::ffi::{c_char, c_int};

pub use softwarp_runtime::platform::ipc::Ticket;
pub use softwarp_runtime::platform::transfer::Extent;
pub use softwarp_runtime::platform::{Address, Handle, Result};

pub use crate::{Status, Value};

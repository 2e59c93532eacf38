//! The ways in which a program gets memory, and what it can say and ask about it.

mod access;
mod accounts;
mod advice;
mod allocation;
mod multicast;
mod physical;
mod pointers;
mod pool_properties;
mod pools;
mod virtual_memory;

pub use self::access::{Access, MemoryLocation};
pub use self::accounts::{Accounts, Gauge};
pub use self::advice::{Advice, Pages};
pub use self::allocation::{Allocations, FreeWaits};
pub use self::physical::{PhysicalMemory, PhysicalProperties};
pub use self::pointers::Pointee;
pub use self::pool_properties::{PoolKind, PoolProperties};
pub(crate) use self::pools::Freeing;
pub use self::pools::{ChosenPools, Pool, Pools};
pub use self::virtual_memory::{GRANULE, MappedPart, VirtualMemory};

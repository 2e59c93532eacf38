//! What all of a device's kernels share.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use softwarp_memory::{Heap, Memory};

use crate::service::{Console, HostCalls};

const DEFAULT_STACK_BYTES: u32 = 1024;

pub struct Environment {
    pub memory: Memory,
    pub heap: Heap,
    pub console: Console,
    pub host_calls: HostCalls,
    stack_bytes: AtomicU32,
    grids: AtomicU64,
    pub(crate) created: Instant,
}

impl Environment {
    pub fn new(memory: Memory) -> Self {
        let (heap, console, host_calls, grids) = Default::default();
        let stack_bytes = DEFAULT_STACK_BYTES.into();
        Self { memory, heap, console, host_calls, stack_bytes, grids, created: Instant::now() }
    }

    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes.load(Ordering::Relaxed)
    }

    pub fn set_stack_bytes(&self, bytes: u32) {
        self.stack_bytes.store(bytes, Ordering::Relaxed);
    }

    pub(crate) fn next_grid_id(&self) -> u64 {
        self.grids.fetch_add(1, Ordering::Relaxed) + 1
    }
}

//! What a pointer points to, for both the runtime's and the driver's queries.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;

use softwarp_runtime::device::{Allocation, Device, MemoryKind};
use softwarp_runtime::process::lock;

use crate::abi::Address;
use crate::handles::Handle;
use crate::{ipc_memory, pools, virtual_memory};

/// The ids of the buffers that have `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
pub static SYNC_MEMOPS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

pub struct Pointee {
    pub kind: MemoryKind,
    pub device: c_int,
    /// The allocation, or what one `cuMemMap` has mapped.
    pub mapping: Range<Address>,
    /// The same, or the reservation that it is in.
    pub range: Range<Address>,
    pub buffer_id: u64,
    /// Mappings of one piece of memory share it.
    pub block_id: u64,
    pub pool: Option<Handle>,
    pub handle_types: u32,
    /// A pool's memory and virtual memory belong to no context.
    pub has_context: bool,
    /// Whether `cudaIpcGetMemHandle` takes it.
    pub has_ipc_handle: bool,
}

impl Pointee {
    pub fn at(device: &Device, address: Address) -> Option<Self> {
        let whole = Self::of(device.allocation_at(address)?);
        let Some((range, Some(part))) = virtual_memory::look_up(address) else { return Some(whole) };
        let properties = part.memory.properties;
        Some(Self {
            device: properties.location.id,
            mapping: part.range,
            range,
            buffer_id: part.id,
            block_id: part.memory.id,
            handle_types: properties.handle_types,
            has_context: false,
            ..whole
        })
    }

    fn of(Allocation { address, bytes, kind, device, id, is_mapping, .. }: Allocation) -> Self {
        let share = pools::share_of(address);
        Self {
            kind,
            device: ipc_memory::home_of(address).unwrap_or(device as c_int),
            mapping: address..address + bytes,
            range: address..address + bytes,
            buffer_id: id,
            block_id: id,
            pool: share.as_ref().map(|share| share.handle),
            handle_types: share.as_ref().map_or(0, |share| share.pool.properties.handle_types),
            has_context: share.is_none(),
            has_ipc_handle: kind == MemoryKind::Device && share.is_none() && !is_mapping,
        }
    }

    pub fn syncs_memops(&self) -> bool {
        lock(&SYNC_MEMOPS).contains(&self.buffer_id)
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.kind, MemoryKind::Pinned | MemoryKind::Registered)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.kind, MemoryKind::Managed | MemoryKind::ManagedVariable)
    }

    pub fn is_host_visible(&self) -> bool {
        self.is_pinned() || self.is_managed()
    }
}

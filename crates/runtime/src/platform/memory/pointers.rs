//! What a pointer points to.

use std::ops::Range;

use crate::device::{Allocation, MemoryKind};
use crate::platform::{Address, Caller, Context, Handle, Platform, Result};

pub struct Pointee {
    pub kind: MemoryKind,
    pub device: u32,
    /// The allocation, or one mapping of virtual memory.
    pub mapping: Range<Address>,
    /// The same, or the reservation that it is in.
    pub range: Range<Address>,
    pub buffer_id: u64,
    /// Mappings of one piece of memory share it.
    pub block_id: u64,
    pub pool: Option<Handle>,
    /// Its pool or its physical memory can be exported as a file descriptor.
    pub is_shareable: bool,
    /// A pool's memory and virtual memory belong to no context.
    pub has_context: bool,
    /// Whether [`Caller::export_memory`] takes it.
    pub has_ipc_handle: bool,
    /// Its synchronous copies and fills always wait.
    pub transfers_wait: bool,
}

impl Pointee {
    pub fn is_host_visible(&self) -> bool {
        self.kind.is_pinned() || self.kind.is_managed()
    }
}

impl Context {
    pub fn pointee(&self, address: Address) -> Option<Pointee> {
        let Allocation { address: start, bytes, kind, device, id, is_mapping, .. } =
            self.device.allocation_at(address)?;
        let Platform { allocations, pools, virtual_memory, ipc, .. } = self.platform;
        let (share, transfers_wait) = (pools.share_of(start), |id| allocations.transfers_wait.lock().contains(&id));
        let whole = Pointee {
            kind,
            device: ipc.home_of(start).and_then(|home| self.platform.ordinal_of(home)).unwrap_or(device),
            mapping: start..start + bytes,
            range: start..start + bytes,
            buffer_id: id,
            block_id: id,
            pool: share.as_ref().map(|share| share.handle),
            is_shareable: share.as_ref().is_some_and(|share| share.pool.properties.is_shareable),
            has_context: share.is_none(),
            has_ipc_handle: kind == MemoryKind::Device && share.is_none() && !is_mapping,
            transfers_wait: transfers_wait(id),
        };
        let Some((range, Some(part))) = virtual_memory.look_up(address) else { return Some(whole) };
        Some(Pointee {
            device: part.memory.properties.device,
            mapping: part.range,
            range,
            buffer_id: part.id,
            block_id: part.memory.id,
            is_shareable: part.memory.properties.is_shareable,
            has_context: false,
            transfers_wait: transfers_wait(part.id),
            ..whole
        })
    }
}

impl Caller {
    /// Sets whether a buffer's synchronous copies and fills always wait.
    pub fn set_transfers_wait(&self, buffer: &Pointee, waits: bool) -> Result<()> {
        let waiting = &self.platform.allocations.transfers_wait;
        if !waits {
            waiting.lock().remove(&buffer.buffer_id);
            return Ok(());
        }
        waiting.lock().insert(buffer.buffer_id);
        // Synchronous transfers that are still pending must end first.
        Ok(self.bound(self.binding_on(buffer.device)?)?.device.default_queue().synchronize()?)
    }
}

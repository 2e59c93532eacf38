//! How a copy or a fill is ordered with the work of other devices, and when a flag makes the host wait for it.

use softwarp_runtime::device::{Allocation, Device};
use softwarp_runtime::process::lock;

use super::Form;
use crate::abi::Address;
use crate::api::device::SYNC_MEMOPS;
use crate::context::Context;
use crate::pointers::Pointee;
use crate::status::Result;
use crate::streams::Stream;

/// Submits a transfer. `touched` is the device memory that it reads or writes.
///
/// A synchronous copy between devices is serialised with all streams of both, and of the current one. Any other
/// transfer in the legacy stream takes turns with the legacy streams of the devices whose memory it touches.
pub fn among_devices(
    stream: &Stream,
    form: Form,
    touched: &[Allocation],
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let foreign = touched.iter().filter(|allocation| allocation.device != stream.ordinal() as u32);
    let mut others = Vec::from_iter(foreign.copied().filter_map(Context::owner_of));
    if let Form::Peer(named) = form {
        others.extend(named.iter().filter(|it| **it != stream.context).filter_map(|it| Context::named(it.handle)));
    }
    others.sort_by_key(|context| context.id);
    others.dedup_by_key(|context| context.id);
    let stream_of: fn(&Device) -> softwarp_runtime::device::Queue = match (form, touched) {
        (Form::Peer(_), _) => softwarp_runtime::device::Queue::barrier_of,
        (Form::Plain, [to, from]) if to.device != from.device => softwarp_runtime::device::Queue::barrier_of,
        (Form::PeerAsync(_), _) => return submit(),
        _ if stream.is_legacy() && !others.is_empty() => Device::default_queue,
        _ => return submit(),
    };
    let (own, others) =
        (stream_of(stream.queue.device()), Vec::from_iter(others.iter().map(|it| stream_of(&it.device))));
    // The transfer's stream takes turns with this one, so it waits for whatever is put here.
    own.record();
    others.iter().try_for_each(|other| own.wait_for(&other.record()))?;
    submit()?;
    let end = own.record();
    Ok(others.iter().try_for_each(|other| other.wait_for(&end))?)
}

/// Whether a synchronous call waits even for a transfer within device memory, whose ends are at these addresses.
pub fn always_waits(context: &Context, ends: &[Address]) -> bool {
    let asks = |address: &Address| Pointee::at(&context.device, *address).is_some_and(|found| found.syncs_memops());
    lock(&context.preferences).flags & SYNC_MEMOPS != 0 || ends.iter().any(asks)
}

//! How a copy or a fill is ordered with the work of other devices, and when a flag makes the host wait for it.

use super::TransferMode;
use crate::device::{Allocation, Device, Queue};
use crate::platform::{Address, Context, Result, Stream};

/// Submits a transfer. `touched` is the device memory that it reads or writes.
///
/// A synchronous copy between devices is serialised with all streams of both, and of the current one. Any other
/// transfer in the legacy stream is serialised with the legacy streams of the devices whose memory it touches.
pub(super) fn among_devices(
    stream: &Stream,
    mode: TransferMode,
    touched: &[Allocation],
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let foreign = touched.iter().filter(|allocation| allocation.device != stream.context.ordinal);
    let mut others = Vec::from_iter(foreign.copied().filter_map(|it| stream.platform.owner_of(it)));
    if let TransferMode::Peer(named) = mode {
        others.extend(
            named.iter().filter(|it| **it != stream.context).filter_map(|it| stream.platform.context(it.handle)),
        );
    }
    others.sort_by_key(|context| context.id);
    others.dedup_by_key(|context| context.id);
    let queue_of: fn(&Device) -> Queue = match (mode, touched) {
        (TransferMode::Peer(_), _) => Queue::barrier_of,
        (TransferMode::Synchronous, [to, from]) if to.device != from.device => Queue::barrier_of,
        (TransferMode::PeerAsync(_), _) => return submit(),
        _ if stream.is_legacy() && !others.is_empty() => Device::default_queue,
        _ => return submit(),
    };
    let (own, others) = (queue_of(stream.queue.device()), Vec::from_iter(others.iter().map(|it| queue_of(&it.device))));
    // The transfer's stream is serialised with this one, so it waits for whatever is put here.
    own.record();
    others.iter().try_for_each(|other| own.wait_for(&other.record()))?;
    submit()?;
    let end = own.record();
    Ok(others.iter().try_for_each(|other| other.wait_for(&end))?)
}

/// Whether a synchronous call waits even for a transfer within device memory, whose ends are at these addresses.
pub(super) fn always_waits(context: &Context, ends: &[Address]) -> bool {
    let asks = |address: &Address| context.pointee(*address).is_some_and(|found| found.transfers_wait);
    context.preferences.lock().transfers_wait || ends.iter().any(asks)
}

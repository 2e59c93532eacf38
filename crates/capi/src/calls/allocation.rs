//! Device memory.

use std::sync::Arc;

use softwarp_memory::{Allocation, Claim, MODULE_ALIGNMENT, Owner};
use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use crate::Call;
use crate::abi::{Out, PitchedPointer};
use crate::export::share;

const PITCH_ALIGNMENT: u64 = 512;

share!(
    fn malloc(call: Call, pointer: Out<Address>, bytes: u64) -> Result<()> {
        allocate(call, pointer, bytes, MemoryKind::Device).map(drop)
    }

    /// Gives host memory a second address, at which it is device memory.
    /// Freeing it ends that, and the memory must last until then.
    fn map_host(call: Call, pointer: Out<Address>, host: Address, bytes: u64) -> Result<()> {
        /// PyTorch aligns storage to this, so a tensor starts a line of the cache as it does on a card.
        const KEPT_ALIGNMENT: u64 = 64;
        let (context, claim) =
            (call.active()?, Claim::new(bytes + KEPT_ALIGNMENT, MODULE_ALIGNMENT).ok_or(Error::OutOfMemory)?);
        let address = claim.0 + host % KEPT_ALIGNMENT;
        let lent = Allocation::lent(address, host as *mut u8, bytes, Owner::Program, Arc::new(claim));
        pointer.set(context.device.memory().add(lent).ok_or(Error::OutOfMemory)?.address)
    }

    fn malloc_pitch(call: Call, pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64) -> Result<()> {
        let (row_pitch, bytes) = padded(Extent::flat(width, height))?;
        pitch.set(row_pitch)?;
        malloc(call, pointer, bytes)
    }

    fn mem_alloc_pitch(
        call: Call,
        pointer: Out<Address>,
        pitch: Out<u64>,
        width: u64,
        height: u64,
        element: u32,
    ) -> Result<()> {
        ensure(width != 0 && height != 0 && matches!(element, 4 | 8 | 16))?;
        malloc_pitch(call, pointer, pitch, width, height)
    }

    fn malloc_3d(call: Call, pointer: Out<PitchedPointer>, extent: Extent) -> Result<()> {
        pointer.require()?;
        let (pitch, bytes) = padded(extent)?;
        let address = call.allocate(bytes, MemoryKind::Device)?;
        pointer.set(PitchedPointer { address, pitch, width: extent.width, height: extent.height })
    }

    fn mem_get_info(call: Call, free: Out<u64>, total: Out<u64>) -> Result<()> {
        let context = call.active()?;
        free.set_if_wanted(context.free_memory());
        total.set_if_wanted(context.device.total_memory());
        Ok(())
    }
);

/// Leaves null in `pointer` if it fails.
pub(super) fn allocate(call: Call, pointer: Out<Address>, bytes: u64, kind: MemoryKind) -> Result<Address> {
    pointer.set(0)?;
    let address = call.allocate(bytes, kind)?;
    pointer.set(address).map(|()| address)
}

/// The pitch of a row, and the size of the whole.
fn padded(extent: Extent) -> Result<(u64, u64)> {
    let pitch = extent.width.checked_next_multiple_of(PITCH_ALIGNMENT);
    let bytes = pitch.and_then(|pitch| pitch.checked_mul(extent.height)?.checked_mul(extent.depth));
    pitch.zip(bytes).ok_or(Error::InvalidValue)
}

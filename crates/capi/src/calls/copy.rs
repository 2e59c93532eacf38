//! Copies in one, two and three dimensions.

use softwarp_runtime::platform::transfer::{Extent, Memcpy, Pitched, TransferMode};
use softwarp_runtime::platform::{Address, Handle, Result};

use crate::Call;
use crate::abi::{Copy3D, CopyKind, In, check_pitch};
use crate::export::share;

share!(
    fn memcpy(call: Call, to: Address, from: Address, bytes: u64, kind: CopyKind) -> Result<()> {
        copy_1d(call, to, from, bytes, kind, TransferMode::Synchronous)
    }

    fn memcpy_async(call: Call, to: Address, from: Address, bytes: u64, kind: CopyKind, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, kind, TransferMode::Async(stream))
    }

    fn memcpy_peer(call: Call, to: Address, to_device: u32, from: Address, from_device: u32, bytes: u64) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, between_devices(call, to_device, from_device)?)
    }

    fn memcpy_peer_async(
        call: Call,
        to: Address,
        to_device: u32,
        from: Address,
        from_device: u32,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        between_devices(call, to_device, from_device)?;
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, TransferMode::PeerAsync(stream))
    }

    fn memcpy_2d(
        call: Call,
        to: Address,
        to_pitch: u64,
        from: Address,
        from_pitch: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            Pitched::flat(to, to_pitch),
            Pitched::flat(from, from_pitch),
            extent,
            kind,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_2d_async(
        call: Call,
        to: Address,
        to_pitch: u64,
        from: Address,
        from_pitch: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            Pitched::flat(to, to_pitch),
            Pitched::flat(from, from_pitch),
            extent,
            kind,
            TransferMode::Async(stream),
        )
    }

    fn memcpy_3d(call: Call, parameters: In<Copy3D>) -> Result<()> {
        copy_3d(call, parameters.get()?, TransferMode::Synchronous)
    }

    fn memcpy_3d_async(call: Call, parameters: In<Copy3D>, stream: Handle) -> Result<()> {
        copy_3d(call, parameters.get()?, TransferMode::Async(stream))
    }
);

pub unsafe fn copy_1d(
    call: Call,
    to: Address,
    from: Address,
    bytes: u64,
    kind: CopyKind,
    mode: TransferMode,
) -> Result<()> {
    copy_2d(call, Pitched::linear(to), Pitched::linear(from), Extent::linear(bytes), kind, mode)
}

pub unsafe fn copy_2d(
    call: Call,
    to: Pitched,
    from: Pitched,
    extent: Extent,
    kind: CopyKind,
    mode: TransferMode,
) -> Result<()> {
    if extent.height > 1 {
        check_pitch(to.row_pitch, extent.width)?;
        check_pitch(from.row_pitch, extent.width)?;
    }
    Memcpy::new(to, from, extent, kind.read(call)?).submit(&call, mode)
}

pub unsafe fn copy_3d(call: Call, copy: Copy3D, mode: TransferMode) -> Result<()> {
    copy.read(call)?.submit(&call, mode)
}

pub fn between_devices(call: Call, to: u32, from: u32) -> Result<TransferMode> {
    Ok(TransferMode::Peer([call.binding_on(to)?, call.binding_on(from)?]))
}

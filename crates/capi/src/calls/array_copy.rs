//! Copies to and from arrays, in one and two dimensions. Columns are in bytes.

use softwarp_runtime::platform::transfer::{Extent, Pitched, TransferMode};
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use super::{copy_1d, copy_2d};
use crate::Call;
use crate::abi::CopyKind;
use crate::export::share;

share!(
    fn memcpy_2d_to_array(
        call: Call,
        to: Handle,
        x: u64,
        y: u64,
        from: Address,
        pitch: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            rows(call, to, x, y, extent)?,
            Pitched::flat(from, pitch),
            extent,
            kind.fitting(call, CopyKind::HOST_TO_DEVICE)?,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_2d_from_array(
        call: Call,
        to: Address,
        pitch: u64,
        from: Handle,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            Pitched::flat(to, pitch),
            rows(call, from, x, y, extent)?,
            extent,
            kind.fitting(call, CopyKind::DEVICE_TO_HOST)?,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_to_array(
        call: Call,
        to: Handle,
        x: u64,
        y: u64,
        from: Address,
        bytes: u64,
        kind: CopyKind,
    ) -> Result<()> {
        copy_1d(
            call,
            linear_start(call, to, x, y, bytes)?,
            from,
            bytes,
            kind.fitting(call, CopyKind::HOST_TO_DEVICE)?,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_from_array(
        call: Call,
        to: Address,
        from: Handle,
        x: u64,
        y: u64,
        bytes: u64,
        kind: CopyKind,
    ) -> Result<()> {
        copy_1d(
            call,
            to,
            linear_start(call, from, x, y, bytes)?,
            bytes,
            kind.fitting(call, CopyKind::DEVICE_TO_HOST)?,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_2d_to_array_async(
        call: Call,
        to: Handle,
        x: u64,
        y: u64,
        from: Address,
        pitch: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            rows(call, to, x, y, extent)?,
            Pitched::flat(from, pitch),
            extent,
            kind.fitting(call, CopyKind::HOST_TO_DEVICE)?,
            TransferMode::Async(stream),
        )
    }

    fn memcpy_2d_from_array_async(
        call: Call,
        to: Address,
        pitch: u64,
        from: Handle,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            Pitched::flat(to, pitch),
            rows(call, from, x, y, extent)?,
            extent,
            kind.fitting(call, CopyKind::DEVICE_TO_HOST)?,
            TransferMode::Async(stream),
        )
    }

    fn memcpy_to_array_async(
        call: Call,
        to: Handle,
        x: u64,
        y: u64,
        from: Address,
        bytes: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        copy_1d(
            call,
            linear_start(call, to, x, y, bytes)?,
            from,
            bytes,
            kind.fitting(call, CopyKind::HOST_TO_DEVICE)?,
            TransferMode::Async(stream),
        )
    }

    fn memcpy_from_array_async(
        call: Call,
        to: Address,
        from: Handle,
        x: u64,
        y: u64,
        bytes: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        copy_1d(
            call,
            to,
            linear_start(call, from, x, y, bytes)?,
            bytes,
            kind.fitting(call, CopyKind::DEVICE_TO_HOST)?,
            TransferMode::Async(stream),
        )
    }

    fn memcpy_2d_array_to_array(
        call: Call,
        to: Handle,
        to_x: u64,
        to_y: u64,
        from: Handle,
        from_x: u64,
        from_y: u64,
        width: u64,
        height: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(
            call,
            rows(call, to, to_x, to_y, extent)?,
            rows(call, from, from_x, from_y, extent)?,
            extent,
            kind.fitting(call, CopyKind::DEVICE_TO_DEVICE)?,
            TransferMode::Synchronous,
        )
    }

    fn memcpy_array_to_array(
        call: Call,
        to: Handle,
        to_x: u64,
        to_y: u64,
        from: Handle,
        from_x: u64,
        from_y: u64,
        bytes: u64,
        kind: CopyKind,
    ) -> Result<()> {
        copy_1d(
            call,
            linear_start(call, to, to_x, to_y, bytes)?,
            linear_start(call, from, from_x, from_y, bytes)?,
            bytes,
            kind.fitting(call, CopyKind::DEVICE_TO_DEVICE)?,
            TransferMode::Synchronous,
        )
    }
);

fn rows(call: Call, array: Handle, x: u64, y: u64, extent: Extent) -> Result<Pitched> {
    let Pitched { address, row_pitch, .. } = call.platform.arrays.get(array)?.memory_for([x, y, 0], extent)?;
    Ok(Pitched::flat(address + y * row_pitch + x, row_pitch))
}

/// The start of bytes that go on from the end of each row to the next.
pub fn linear_start(call: Call, array: Handle, x: u64, y: u64, bytes: u64) -> Result<Address> {
    let (start, image) = (rows(call, array, x, y, Extent::linear(0))?.address, call.platform.arrays.get(array)?.image);
    ensure(bytes <= image.level_bytes() - (start - image.address)).map(|()| start)
}

//! Fills in one, two and three dimensions. Where the value is an `int`, only its low byte counts.

use std::ffi::c_int;

use softwarp_runtime::platform::transfer::{Extent, Fill, Pitched, TransferMode, fill_bytes};
use softwarp_runtime::platform::{Address, Handle, Result};

use crate::Call;
use crate::abi::PitchedPointer;
use crate::export::share;

share!(
    fn memset(call: Call, address: Address, value: c_int, bytes: u64) -> Result<()> {
        fill_bytes(&call, Pitched::linear(address), Extent::linear(bytes), value as u8, TransferMode::Synchronous)
    }

    fn memset_async(call: Call, address: Address, value: c_int, bytes: u64, stream: Handle) -> Result<()> {
        fill_bytes(&call, Pitched::linear(address), Extent::linear(bytes), value as u8, TransferMode::Async(stream))
    }

    fn memset_2d(call: Call, address: Address, pitch: u64, value: c_int, width: u64, height: u64) -> Result<()> {
        fill_bytes(
            &call,
            Pitched::flat(address, pitch),
            Extent::flat(width, height),
            value as u8,
            TransferMode::Synchronous,
        )
    }

    fn memset_2d_async(
        call: Call,
        address: Address,
        pitch: u64,
        value: c_int,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        fill_bytes(
            &call,
            Pitched::flat(address, pitch),
            Extent::flat(width, height),
            value as u8,
            TransferMode::Async(stream),
        )
    }

    fn memset_3d(call: Call, pointer: PitchedPointer, value: c_int, extent: Extent) -> Result<()> {
        fill_bytes(&call, pointer.read(), extent, value as u8, TransferMode::Synchronous)
    }

    fn memset_3d_async(
        call: Call,
        pointer: PitchedPointer,
        value: c_int,
        extent: Extent,
        stream: Handle,
    ) -> Result<()> {
        fill_bytes(&call, pointer.read(), extent, value as u8, TransferMode::Async(stream))
    }

    fn memset_d8(call: Call, address: Address, value: u8, count: u64) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Synchronous)
    }

    fn memset_d8_async(call: Call, address: Address, value: u8, count: u64, stream: Handle) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Async(stream))
    }

    fn memset_2d_d8(call: Call, address: Address, pitch: u64, value: u8, width: u64, height: u64) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Synchronous)
    }

    fn memset_2d_d8_async(
        call: Call,
        address: Address,
        pitch: u64,
        value: u8,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Async(stream))
    }

    fn memset_d16(call: Call, address: Address, value: u16, count: u64) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Synchronous)
    }

    fn memset_d16_async(call: Call, address: Address, value: u16, count: u64, stream: Handle) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Async(stream))
    }

    fn memset_2d_d16(call: Call, address: Address, pitch: u64, value: u16, width: u64, height: u64) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Synchronous)
    }

    fn memset_2d_d16_async(
        call: Call,
        address: Address,
        pitch: u64,
        value: u16,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Async(stream))
    }

    fn memset_d32(call: Call, address: Address, value: u32, count: u64) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Synchronous)
    }

    fn memset_d32_async(call: Call, address: Address, value: u32, count: u64, stream: Handle) -> Result<()> {
        repeat(call, address, 0, value, [count, 1], TransferMode::Async(stream))
    }

    fn memset_2d_d32(call: Call, address: Address, pitch: u64, value: u32, width: u64, height: u64) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Synchronous)
    }

    fn memset_2d_d32_async(
        call: Call,
        address: Address,
        pitch: u64,
        value: u32,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        repeat(call, address, pitch, value, [width, height], TransferMode::Async(stream))
    }
);

fn repeat<T: Into<u32>>(
    call: Call,
    address: Address,
    pitch: u64,
    value: T,
    [width, height]: [u64; 2],
    mode: TransferMode,
) -> Result<()> {
    Fill { address, pitch, value: value.into(), element_bytes: size_of::<T>() as u32, width, height }
        .submit(&call, mode)
}

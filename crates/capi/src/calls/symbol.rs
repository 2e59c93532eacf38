//! `__device__`, `__constant__` and `__managed__` variables.

use softwarp_runtime::platform::transfer::TransferMode;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use super::copy_1d;
use crate::Call;
use crate::abi::{CopyKind, Out};
use crate::export::share;

share!(
    fn get_symbol_address(call: Call, address: Out<Address>, symbol: Address) -> Result<()> {
        address.set(call.active()?.variable(symbol)?.address)
    }

    fn get_symbol_size(call: Call, bytes: Out<u64>, symbol: Address) -> Result<()> {
        bytes.set(call.active()?.variable(symbol)?.bytes)
    }

    fn memcpy_to_symbol(
        call: Call,
        symbol: Address,
        from: Address,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let to = locate(call, symbol, offset, bytes, kind, CopyKind::HOST_TO_DEVICE)?;
        copy_1d(call, to, from, bytes, kind, TransferMode::Synchronous)
    }

    fn memcpy_to_symbol_async(
        call: Call,
        symbol: Address,
        from: Address,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        let to = locate(call, symbol, offset, bytes, kind, CopyKind::HOST_TO_DEVICE)?;
        copy_1d(call, to, from, bytes, kind, TransferMode::Async(stream))
    }

    fn memcpy_from_symbol(
        call: Call,
        to: Address,
        symbol: Address,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
    ) -> Result<()> {
        let from = locate(call, symbol, offset, bytes, kind, CopyKind::DEVICE_TO_HOST)?;
        copy_1d(call, to, from, bytes, kind, TransferMode::Synchronous)
    }

    fn memcpy_from_symbol_async(
        call: Call,
        to: Address,
        symbol: Address,
        bytes: u64,
        offset: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        let from = locate(call, symbol, offset, bytes, kind, CopyKind::DEVICE_TO_HOST)?;
        copy_1d(call, to, from, bytes, kind, TransferMode::Async(stream))
    }
);

/// The variable's end of a copy. `with_host` is the kind that fits if the other end is the host's.
pub fn locate(
    call: Call,
    symbol: Address,
    offset: u64,
    bytes: u64,
    kind: CopyKind,
    with_host: CopyKind,
) -> Result<Address> {
    let variable = call.active()?.variable(symbol)?;
    ensure(offset.checked_add(bytes).is_some_and(|end| end <= variable.bytes))?;
    kind.fitting(call, with_host).map(|_| variable.address + offset)
}

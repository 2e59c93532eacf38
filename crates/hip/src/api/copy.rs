//! Copies. In one dimension HIP tells where memory is from its address, whatever direction a copy names.

use softwarp_capi::abi::CopyKind;
use softwarp_capi::calls::copy_1d;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::TransferMode;
use softwarp_runtime::platform::{Address, Handle, Result};

export!(
    fn hipMemcpy(call: Call, to: Address, from: Address, bytes: u64, kind: CopyKind) -> Result<()> {
        copy(call, to, from, bytes, kind, TransferMode::Synchronous)
    }

    fn hipMemcpyAsync(
        call: Call,
        to: Address,
        from: Address,
        bytes: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        copy(call, to, from, bytes, kind, TransferMode::Async(stream))
    }

    fn hipMemcpyWithStream(
        call: Call,
        to: Address,
        from: Address,
        bytes: u64,
        kind: CopyKind,
        stream: Handle,
    ) -> Result<()> {
        copy(call, to, from, bytes, kind, TransferMode::Finished(stream))
    }

    fn hipMemcpyHtoD(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        hipMemcpy(call, to, from, bytes, CopyKind::HOST_TO_DEVICE)
    }

    fn hipMemcpyDtoH(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        hipMemcpy(call, to, from, bytes, CopyKind::DEVICE_TO_HOST)
    }

    fn hipMemcpyDtoD(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        hipMemcpy(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE)
    }

    fn hipMemcpyHtoDAsync(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        hipMemcpyAsync(call, to, from, bytes, CopyKind::HOST_TO_DEVICE, stream)
    }

    fn hipMemcpyDtoHAsync(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        hipMemcpyAsync(call, to, from, bytes, CopyKind::DEVICE_TO_HOST, stream)
    }

    fn hipMemcpyDtoDAsync(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        hipMemcpyAsync(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, stream)
    }
);

unsafe fn copy(call: Call, to: Address, from: Address, bytes: u64, kind: CopyKind, mode: TransferMode) -> Result<()> {
    kind.read(call)?;
    copy_1d(call, to, from, bytes, CopyKind::INFERRED, mode)
}

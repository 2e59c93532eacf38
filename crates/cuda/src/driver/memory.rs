//! Allocating and filling memory.

use std::sync::Arc;

use softwarp_memory::{Allocation, Claim, MODULE_ALIGNMENT, Owner};

use crate::abi::{Address, Out};
use crate::api::allocation::{cudaFree, cudaMalloc, cudaMallocPitch};
use crate::context::Context;
use crate::export::export_driver;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};
use crate::transfer::{Fill, Form};

export_driver!(
    fn cuMemAlloc_v2(pointer: Out<Address>, bytes: u64) -> Result<()> {
        ensure(bytes != 0)?;
        cudaMalloc(pointer, bytes)
    }

    fn cuMemAllocPitch_v2(pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64, element: u32) -> Result<()> {
        ensure(width != 0 && height != 0 && matches!(element, 4 | 8 | 16))?;
        cudaMallocPitch(pointer, pitch, width, height)
    }

    /// Not the driver's, but for our Triton backend: gives host memory a second address, at which it is device memory.
    /// `cuMemFree` ends that, and the memory must last until then.
    fn map_host(pointer: Out<Address>, host: Address, bytes: u64) -> Result<()> {
        /// PyTorch aligns storage to this, so a tensor starts a line of the cache as it does on a card.
        const KEPT_ALIGNMENT: u64 = 64;
        let (context, claim) =
            (Context::active()?, Claim::new(bytes + KEPT_ALIGNMENT, MODULE_ALIGNMENT).ok_or(Status::MemoryAllocation)?);
        let address = claim.0 + host % KEPT_ALIGNMENT;
        // SAFETY: the caller's promise, and the lender is the claim.
        let lent = unsafe { Allocation::lent(address, host as *mut u8, bytes, Owner::Program, Arc::new(claim)) };
        pointer.set(context.device.memory().add(lent).ok_or(Status::MemoryAllocation)?.address)
    }

    fn cuMemFree_v2(address: Address) -> Result<()> {
        cudaFree(address)
    }

    fn cuMemsetD8_v2(address: Address, value: u8, count: u64) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Plain)
    }

    fn cuMemsetD8Async(address: Address, value: u8, count: u64, stream: Handle) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Async(stream))
    }

    fn cuMemsetD2D8_v2(address: Address, pitch: u64, value: u8, width: u64, height: u64) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Plain)
    }

    fn cuMemsetD2D8Async(
        address: Address,
        pitch: u64,
        value: u8,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Async(stream))
    }

    fn cuMemsetD16_v2(address: Address, value: u16, count: u64) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Plain)
    }

    fn cuMemsetD16Async(address: Address, value: u16, count: u64, stream: Handle) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Async(stream))
    }

    fn cuMemsetD2D16_v2(address: Address, pitch: u64, value: u16, width: u64, height: u64) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Plain)
    }

    fn cuMemsetD2D16Async(
        address: Address,
        pitch: u64,
        value: u16,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Async(stream))
    }

    fn cuMemsetD32_v2(address: Address, value: u32, count: u64) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Plain)
    }

    fn cuMemsetD32Async(address: Address, value: u32, count: u64, stream: Handle) -> Result<()> {
        fill(address, 0, value, [count, 1], Form::Async(stream))
    }

    fn cuMemsetD2D32_v2(address: Address, pitch: u64, value: u32, width: u64, height: u64) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Plain)
    }

    fn cuMemsetD2D32Async(
        address: Address,
        pitch: u64,
        value: u32,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        fill(address, pitch, value, [width, height], Form::Async(stream))
    }
);

fn fill<T: Into<u32>>(address: Address, pitch: u64, value: T, [width, height]: [u64; 2], form: Form) -> Result<()> {
    Fill { address, pitch, value: value.into(), element_bytes: size_of::<T>() as u32, width, height }.submit(form)
}

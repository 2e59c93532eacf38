//! Allocating memory.

use std::sync::Arc;

use softwarp_capi::abi::Out;
use softwarp_capi::calls::malloc;
use softwarp_capi::{Call, export};
use softwarp_memory::{Allocation, Claim, MODULE_ALIGNMENT, Owner};
use softwarp_runtime::platform::{Address, Error, Result, ensure};

export!(
    fn cuMemAlloc_v2(call: Call, pointer: Out<Address>, bytes: u64) -> Result<()> {
        ensure(bytes != 0)?;
        malloc(call, pointer, bytes)
    }

    /// Not the driver's, but for our Triton backend: gives host memory a second address, at which it is device memory.
    /// `cuMemFree` ends that, and the memory must last until then.
    fn map_host(call: Call, pointer: Out<Address>, host: Address, bytes: u64) -> Result<()> {
        /// PyTorch aligns storage to this, so a tensor starts a line of the cache as it does on a card.
        const KEPT_ALIGNMENT: u64 = 64;
        let (context, claim) =
            (call.active()?, Claim::new(bytes + KEPT_ALIGNMENT, MODULE_ALIGNMENT).ok_or(Error::OutOfMemory)?);
        let address = claim.0 + host % KEPT_ALIGNMENT;
        let lent = Allocation::lent(address, host as *mut u8, bytes, Owner::Program, Arc::new(claim));
        pointer.set(context.device.memory().add(lent).ok_or(Error::OutOfMemory)?.address)
    }
);

//! Allocating memory.

use softwarp_capi::abi::Out;
use softwarp_capi::calls::malloc;
use softwarp_capi::{Call, export, export_shared};
use softwarp_runtime::platform::{Address, Result, ensure};

export!(
    fn cuMemAlloc_v2(call: Call, pointer: Out<Address>, bytes: u64) -> Result<()> {
        ensure(bytes != 0)?;
        malloc(call, pointer, bytes)
    }
);

// Not the driver's, but for our Triton backend.
export_shared! {
    map_host = map_host;
}

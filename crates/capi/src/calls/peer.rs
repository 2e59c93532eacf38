//! Peer access. Every device can reach every other.

use std::ffi::c_int;

use softwarp_runtime::platform::{Result, ensure};

use crate::Call;
use crate::abi::Out;
use crate::export::share;

const PERFORMANCE_RANK: u32 = 1;
const ACCESS: u32 = 2;
const ARRAY_ACCESS: u32 = 4;
const ONLY_SOME_ATOMICS: u32 = 5;

share!(
    fn device_can_access_peer(call: Call, can: Out<c_int>, device: u32, peer: u32) -> Result<()> {
        call.platform.check_device(device)?;
        call.platform.check_device(peer)?;
        can.set((device != peer).into())
    }

    fn device_enable_peer_access(call: Call, peer: u32, flags: u32) -> Result<()> {
        let context = call.active()?;
        ensure(flags == 0)?;
        context.enable_peer_access(peer)
    }

    fn device_disable_peer_access(call: Call, peer: u32) -> Result<()> {
        call.active()?.disable_peer_access(peer)
    }

    fn device_get_p2p_attribute(call: Call, value: Out<c_int>, attribute: u32, from: u32, to: u32) -> Result<()> {
        value.require()?;
        call.platform.check_peers(from, to)?;
        ensure((PERFORMANCE_RANK..=ONLY_SOME_ATOMICS).contains(&attribute))?;
        value.set((ACCESS..=ARRAY_ACCESS).contains(&attribute).into())
    }
);

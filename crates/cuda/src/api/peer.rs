//! Peer access. There is one device, and it is not its own peer.

use std::ffi::c_int;

use crate::abi::{Out, check_device};
use crate::export::export;
use crate::status::{Result, Status, ensure};

export!(
    fn cudaDeviceCanAccessPeer(can: Out<c_int>, device: c_int, peer: c_int) -> Result<()> {
        check_device(device)?;
        check_device(peer)?;
        can.set(0)
    }

    fn cudaDeviceEnablePeerAccess(_peer: c_int, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        Err(Status::InvalidDevice)
    }

    fn cudaDeviceDisablePeerAccess(peer: c_int) -> Result<()> {
        check_device(peer)?;
        Err(Status::PeerAccessNotEnabled)
    }

    /// It needs two different devices.
    fn cudaDeviceGetP2PAttribute(value: Out<c_int>, _attribute: u32, _from: c_int, _to: c_int) -> Result<()> {
        value.require()?;
        Err(Status::InvalidDevice)
    }
);

//! Conditional nodes. A host function reads the condition at the node's turn, and launches a body.

use std::sync::Arc;

use softwarp_runtime::device::{Device, MemoryKind, Region};

use super::plan::Plan;
use crate::abi::Address;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};

const IF: u32 = 0;
const WHILE: u32 = 1;
const SWITCH: u32 = 2;

/// A word of device memory, whose address is its handle.
pub struct Condition {
    device: Device,
    pub address: Address,
    /// What each launch of the graph starts it at.
    default: Option<u32>,
}

impl Condition {
    pub fn new(device: &Device, default: Option<u32>) -> Result<Self> {
        Ok(Self { device: device.clone(), address: device.allocate(4, MemoryKind::Device)?, default })
    }

    pub fn reset(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let fill = |value: u32| Ok(stream.fill(Region::linear(self.address, 4), &value.to_le_bytes())?);
        self.default.map_or(Ok(()), fill)
    }

    fn value(&self) -> Result<usize> {
        let mut bytes = [0; 4];
        self.device.memory().find(self.address, 4).ok_or(Status::InvalidValue)?.read(self.address, &mut bytes);
        Ok(u32::from_le_bytes(bytes) as usize)
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        // A reset may have freed it already.
        drop(self.device.free(self.address));
    }
}

#[derive(Clone)]
pub struct Conditional {
    pub condition: Arc<Condition>,
    pub kind: u32,
    pub bodies: Arc<[Handle]>,
}

impl Conditional {
    pub fn check(kind: u32, bodies: u32) -> Result<()> {
        ensure(matches!((kind, bodies), (IF, 1 | 2) | (WHILE, 1) | (SWITCH, 1..=0xffff)))
    }

    pub fn start(&self, bodies: Vec<Arc<Plan>>, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let (Self { condition, kind, .. }, device) = (self.clone(), stream.device().clone());
        let choose = move || -> Result<()> {
            loop {
                let value = condition.value()?;
                let Some(body) = bodies.get(if kind == SWITCH { value } else { usize::from(value == 0) }) else {
                    return Ok(());
                };
                body.run_to_end(&device)?;
                if kind != WHILE {
                    return Ok(());
                }
            }
        };
        // The bodies were checked when the graph was built, so what is left to fail is the device, which says so itself.
        Ok(stream.call(move |status| _ = status.map(|()| choose()))?)
    }
}

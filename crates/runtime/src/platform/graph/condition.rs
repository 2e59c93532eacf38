//! Conditional nodes. A host function reads the condition at the node's turn, and launches a body.

use std::sync::Arc;

use super::plan::Plan;
use super::{GraphOwner, Graphs};
use crate::device::{Device, MemoryKind, Queue, Region};
use crate::platform::{Address, Error, Handle, Result, Work, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionalKind {
    /// With an optional second body for when the condition is zero.
    If,
    While,
    Switch,
}

/// A word of device memory, whose address is its handle.
pub struct Condition {
    device: Device,
    pub address: Address,
    /// What each launch of the graph starts it at.
    default: Option<u32>,
}

impl Condition {
    pub(super) fn reset(&self, queue: &Queue) -> Result<()> {
        let fill = |value: u32| Ok(queue.fill(Region::linear(self.address, 4), &value.to_le_bytes())?);
        self.default.map_or(Ok(()), fill)
    }

    fn value(&self) -> Result<usize> {
        Ok(self.device.memory().find(self.address, 4).ok_or(Error::InvalidValue)?.load(self.address, 4) as usize)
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
    pub kind: ConditionalKind,
    pub bodies: Arc<[Handle]>,
}

impl Graphs {
    /// `default` is what each launch of the graph starts it at.
    pub fn create_condition(&mut self, graph: Handle, device: &Device, default: Option<u32>) -> Result<Address> {
        let conditions = &mut self.graph(graph)?.conditions;
        let address = device.allocate(4, MemoryKind::Device)?;
        conditions.push(Arc::new(Condition { device: device.clone(), address, default }));
        Ok(address)
    }

    /// A node with so many empty bodies, for the condition at an address.
    pub fn conditional(&mut self, address: Address, kind: ConditionalKind, bodies: u32) -> Result<Work> {
        use ConditionalKind::*;

        ensure(matches!((kind, bodies), (If, 1 | 2) | (While, 1) | (Switch, 1..=0xffff)))?;
        let mut all = self.graphs.values().flat_map(|graph| &graph.conditions);
        let condition = all.find(|condition| condition.address == address).cloned().ok_or(Error::InvalidValue)?;
        let bodies = (0..bodies).map(|_| self.create(GraphOwner::Node)).collect();
        Ok(Work::Conditional(Conditional { condition, kind, bodies }))
    }
}

impl Conditional {
    pub(super) fn start(&self, bodies: Vec<Arc<Plan>>, queue: &Queue) -> Result<()> {
        let (Self { condition, kind, .. }, device) = (self.clone(), queue.device().clone());
        let choose = move || -> Result<()> {
            loop {
                let value = condition.value()?;
                let Some(body) =
                    bodies.get(if kind == ConditionalKind::Switch { value } else { usize::from(value == 0) })
                else {
                    return Ok(());
                };
                body.run_to_end(&device)?;
                if kind != ConditionalKind::While {
                    return Ok(());
                }
            }
        };
        // The bodies were checked when the graph was built, so what is left to fail is the device, which says so
        // itself.
        Ok(queue.call(move |status| _ = status.map(|()| choose()))?)
    }
}

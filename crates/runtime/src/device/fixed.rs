//! What the fixed stages of a graphics pipeline need of a device: turns in a queue, and a place in its reports.

use std::sync::Arc;

use softwarp_check::{Resource, RoutineCheck};
use softwarp_exec::FixedStages;
use softwarp_ir::Texture;
use softwarp_memory::event::{AccessEvent, AccessObserver};
use softwarp_memory::{Permission, View};
use softwarp_report::channel::Record;
use softwarp_report::trace::Frame;
use softwarp_timing::{Cycle, FixedWork};

use crate::device::region::BoundRegion;
use crate::device::scheduler::commands::Traffic;
use crate::device::{Device, DeviceError, Kernel, MemoryKind, Queue, Region, Result};

impl Kernel {
    /// The same shader, for a launch between these stages.
    pub fn between(&self, stages: Arc<dyn FixedStages>, work: FixedWork) -> Self {
        Self { fixed: Some((stages, work)), ..self.clone() }
    }
}

impl Device {
    pub fn view(&self, address: u64, bytes: u64) -> Result<View> {
        let view = self.memory().find(address, bytes).and_then(|allocation| View::new(allocation, address, bytes));
        view.ok_or_else(|| {
            DeviceError::InvalidValue(format!("the {bytes} bytes at {address:#x} are not inside one allocation"))
        })
    }

    /// Gives the handle of an image view or a sampler, which [`Self::free_unused`] takes back.
    pub fn describe_texture(&self, texture: &Texture) -> Result<u64> {
        let handle = self.allocate(Texture::BYTES as u64, MemoryKind::Device)?;
        self.view(handle, Texture::BYTES as u64)?.write(0, &texture.encode());
        Ok(handle)
    }

    /// Frees memory or a texture's description without waiting. For `check`, all its uses must have ended.
    pub fn free_unused(&self, address: u64, resource: Resource) {
        self.0.scheduler.checking.iter().for_each(|checking| checking.checker.free_at_once(address, resource));
        self.free_after_pending(address);
    }

    pub fn is_checked(&self) -> bool {
        self.0.scheduler.checking.is_some()
    }

    /// Whether `check` or the debugger sees each access.
    pub fn is_observed(&self) -> bool {
        self.is_checked() || self.0.debugger.is_some()
    }

    pub fn wants_frames(&self) -> bool {
        self.0.selection.as_ref().is_some_and(|selection| selection.traces.is_some())
    }

    pub fn report_frame(&self, frame: Frame) {
        self.0.scheduler.report(Record::Frame(Box::new(frame)));
    }
}

impl Queue {
    /// Does a fixed stage's work on this thread, after the queue's earlier work. That takes so many cycles. `check`
    /// and the debugger are told that it reads and writes these regions, and the host learns nothing from the wait.
    pub fn run_fixed<T>(&self, [reads, writes]: [&[Region]; 2], cycles: Cycle, work: impl FnOnce() -> T) -> Result<T> {
        let (device, mut ranges, mut result) = (self.device(), Vec::new(), None);
        for (regions, permission) in [(reads, Permission::Read), (writes, Permission::ReadWrite)] {
            for region in regions.iter().filter(|_| device.is_observed()) {
                ranges
                    .extend(BoundRegion::new(device, *region, permission)?.map(|region| region.range_for(permission)));
            }
        }
        let check = self.checked().map(|(checker, stream)| RoutineCheck {
            checker: checker.clone(),
            stream,
            call: checker.call(),
        });
        self.run_here(Traffic::Cycles(cycles), || {
            if !ranges.is_empty() {
                let event = AccessEvent::routine(ranges);
                check.iter().for_each(|check| check.finish(&event, None));
                device.0.debugger.iter().for_each(|debugger| debugger.observe(&event));
            }
            result = Some(work());
        })?;
        Ok(result.expect("it has run, since the device has not failed"))
    }
}

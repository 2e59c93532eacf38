//! A logical device.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk;
use parking_lot::{Condvar, Mutex};
use softwarp_graphics::Executor;
use softwarp_runtime::device::{self as runtime, ApiNames, Config};
use softwarp_runtime::process::{self, AtExit};

use crate::error::{Result, invalid};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::physical::{PhysicalDevice, QUEUES, features};
use crate::queue::{Backlog, Queue};

pub struct Device {
    pub runtime: runtime::Device,
    pub is_robust: bool,
    handles: Mutex<Vec<Handle<Queue>>>,
    /// For each queue. One thread executes commands at a time.
    pub backlogs: Mutex<Vec<Backlog>>,
    /// For a change to any fence or semaphore, with `backlogs`.
    pub signalled: Condvar,
    /// A command was invalid. A fault in a shader is in the runtime's status.
    pub is_lost: AtomicBool,
}

impl Device {
    pub fn status(&self) -> Result<()> {
        if self.is_lost.load(Relaxed) {
            Err(vk::Result::ERROR_DEVICE_LOST.into())
        } else {
            Ok(self.runtime.status()?)
        }
    }
}

pub fn create(
    physical: Handle<PhysicalDevice>,
    info: &vk::DeviceCreateInfo,
    _: Allocator,
    out: Out<Handle<Device>>,
) -> Result<()> {
    let is_robust = features::enabled(info)?.robust_buffer_access != vk::FALSE;
    let count = ffi::pointee(info.p_queue_create_infos).map_or(0, |family| family.queue_count);
    if count > QUEUES {
        return invalid(format!("it asks for {count} queues, and there are {QUEUES}"));
    }
    let names =
        ApiNames { copy: "vkCmdCopyBuffer", allocate_managed: "a host-visible memory type", ..ApiNames::default() };
    let config = Config { names, context: process::new_context(), ..Config::new(physical.gpu()?.clone()) };
    let runtime = process::start(config, AtExit::Abandons)?;
    let backlogs = Mutex::new((0..count).map(|_| Backlog::new(Executor::new(&runtime))).collect());
    let (handles, signalled, is_lost) = Default::default();
    let device = out.write(Handle::new(Device { runtime, is_robust, handles, backlogs, signalled, is_lost }));
    *device.handles.lock() =
        (0..count as usize).map(|index| Handle::new(Queue { device: device.keep(), index })).collect();
    Ok(())
}

pub fn destroy(device: Handle<Device>, _: Allocator) {
    let Some(device) = device.destroy() else { return };
    device.handles.lock().drain(..).for_each(|queue| drop(queue.destroy()));
    process::stop(&device.runtime);
}

pub fn queue(device: Handle<Device>, family: u32, index: u32, out: Out<Handle<Queue>>) {
    out.write(device.handles.lock().get(index as usize).copied().filter(|_| family == 0).unwrap_or(Handle::NULL));
}

pub fn queue_2(device: Handle<Device>, info: &vk::DeviceQueueInfo2, out: Out<Handle<Queue>>) {
    queue(device, if info.flags.is_empty() { info.queue_family_index } else { u32::MAX }, info.queue_index, out);
}

pub fn peer_memory(_: Handle<Device>, _: u32, _: u32, _: u32, out: Out<vk::PeerMemoryFeatureFlags>) -> Result<()> {
    out.write(vk::PeerMemoryFeatureFlags::empty());
    invalid("a device has no peer")
}

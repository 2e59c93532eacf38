//! Device memory, and buffers.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;

use ash::vk::{self, MemoryPropertyFlags as Properties};
use softwarp_memory::AllocationOptions;
use softwarp_runtime::device::{MemoryKind, Resource};

use crate::device::Device;
use crate::error::{Result, invalid};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::image::Image;
use crate::physical::PhysicalDevice;

/// Each has a heap of its own.
const TYPES: [MemoryKind; 2] = [MemoryKind::Device, MemoryKind::Pinned];
/// That of `cudaMalloc`, so that the same accesses coalesce in the same way.
pub const RESOURCE_ALIGNMENT: u64 = 256;

pub struct DeviceMemory {
    range: Range<u64>,
    kind: MemoryKind,
}

/// The memory that a buffer or an image needs.
pub struct Backing {
    pub bytes: u64,
    address: OnceLock<u64>,
}

pub struct Buffer(pub Backing);

/// `size` may be `VK_WHOLE_SIZE`.
fn part(whole: &Range<u64>, offset: u64, size: u64, what: &str) -> Result<Range<u64>> {
    let bytes = whole.end - whole.start;
    let size = if size == vk::WHOLE_SIZE { bytes.saturating_sub(offset) } else { size };
    if offset.checked_add(size).is_none_or(|end| end > bytes) {
        return invalid(format!("{size} bytes at offset {offset} reach outside {what} of {bytes} bytes"));
    }
    Ok(whole.start + offset..whole.start + offset + size)
}

impl Backing {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, address: OnceLock::new() }
    }

    pub fn address(&self) -> Result<u64> {
        self.address
            .get()
            .map_or_else(|| invalid("its buffer or image has no memory bound to it"), |address| Ok(*address))
    }

    fn bind(&self, memory: &DeviceMemory, offset: u64) -> Result<()> {
        let range = part(&memory.range, offset, self.bytes, "a memory allocation")?;
        self.address.set(range.start).or_else(|_| invalid("it has memory already"))
    }

    fn requirements(&self) -> vk::MemoryRequirements {
        vk::MemoryRequirements {
            size: self.bytes,
            alignment: RESOURCE_ALIGNMENT,
            memory_type_bits: (1 << TYPES.len()) - 1,
        }
    }

    fn describe(&self, out: &mut vk::MemoryRequirements2) {
        out.memory_requirements = self.requirements();
        ffi::fill(out.p_next, |it: &mut vk::MemoryDedicatedRequirements| {
            (it.prefers_dedicated_allocation, it.requires_dedicated_allocation) = (vk::FALSE, vk::FALSE);
        });
    }
}

impl Buffer {
    pub fn range(&self, offset: u64, size: u64) -> Result<Range<u64>> {
        let start = self.0.address()?;
        part(&(start..start + self.0.bytes), offset, size, "a buffer")
    }
}

fn types(physical: &PhysicalDevice) -> Result<vk::PhysicalDeviceMemoryProperties> {
    let (size, host) =
        (physical.gpu()?.memory.bytes, Properties::HOST_VISIBLE | Properties::HOST_COHERENT | Properties::HOST_CACHED);
    let types = [(Properties::DEVICE_LOCAL, 0), (host, 1)]
        .map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index });
    let heaps =
        [vk::MemoryHeapFlags::DEVICE_LOCAL, vk::MemoryHeapFlags::empty()].map(|flags| vk::MemoryHeap { size, flags });
    Ok(vk::PhysicalDeviceMemoryProperties::default().memory_types(&types).memory_heaps(&heaps))
}

pub fn properties(physical: Handle<PhysicalDevice>, out: Out<vk::PhysicalDeviceMemoryProperties>) -> Result<()> {
    types(&physical).map(|types| _ = out.write(types))
}

pub fn properties_2(physical: Handle<PhysicalDevice>, out: &mut vk::PhysicalDeviceMemoryProperties2) -> Result<()> {
    types(&physical).map(|types| out.memory_properties = types)
}

pub fn allocate(
    device: Handle<Device>,
    info: &vk::MemoryAllocateInfo,
    _: Allocator,
    out: Out<Handle<DeviceMemory>>,
) -> Result<()> {
    let Some(&kind) = TYPES.get(info.memory_type_index as usize) else {
        return invalid("there is no such memory type");
    };
    let start = device.runtime.allocate_with(
        info.allocation_size,
        kind,
        AllocationOptions { is_block: true, ..Default::default() },
    )?;
    ffi::create(out, DeviceMemory { range: start..start + info.allocation_size, kind })
}

pub fn free(device: Handle<Device>, memory: Handle<DeviceMemory>, _: Allocator) {
    memory.destroy().into_iter().for_each(|memory| device.runtime.free_unused(memory.range.start, Resource::Memory));
}

pub fn map(
    _: Handle<Device>,
    memory: Handle<DeviceMemory>,
    offset: u64,
    size: u64,
    _: u32,
    out: Out<*mut c_void>,
) -> Result<()> {
    if memory.kind != MemoryKind::Pinned {
        return invalid("its memory type is not host-visible");
    }
    part(&memory.range, offset, size, "a memory allocation").map(|range| _ = out.write(range.start as *mut c_void))
}

/// Host-visible memory is always mapped.
pub fn unmap(_: Handle<Device>, _: Handle<DeviceMemory>) {}

/// For a flush or an invalidation, which coherent memory does not need.
pub fn keep_coherent(_: Handle<Device>, _: u32, _: *const vk::MappedMemoryRange) {}

pub fn commitment(_: Handle<Device>, memory: Handle<DeviceMemory>, out: Out<u64>) {
    out.write(memory.range.end - memory.range.start);
}

pub fn create_buffer(
    _: Handle<Device>,
    info: &vk::BufferCreateInfo,
    _: Allocator,
    out: Out<Handle<Buffer>>,
) -> Result<()> {
    if info.size > 1 << 48 {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
    }
    ffi::create(out, Buffer(Backing::new(info.size)))
}

impl AsRef<Backing> for Buffer {
    fn as_ref(&self) -> &Backing {
        &self.0
    }
}

pub fn requirements<T: AsRef<Backing>>(_: Handle<Device>, resource: Handle<T>, out: Out<vk::MemoryRequirements>) {
    out.write(T::as_ref(&resource).requirements());
}

pub fn bind<T: AsRef<Backing>>(
    _: Handle<Device>,
    resource: Handle<T>,
    memory: Handle<DeviceMemory>,
    offset: u64,
) -> Result<()> {
    T::as_ref(&resource).bind(&memory, offset)
}

pub fn buffer_requirements_2(
    _: Handle<Device>,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    ffi::object::<Buffer>(info.buffer).0.describe(out);
}

pub fn image_requirements_2(
    _: Handle<Device>,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    ffi::object::<Image>(info.image).backing.describe(out);
}

pub fn bind_buffers(device: Handle<Device>, count: u32, infos: *const vk::BindBufferMemoryInfo) -> Result<()> {
    ffi::slice(infos, count)
        .iter()
        .try_for_each(|it| bind::<Buffer>(device, Handle::of(it.buffer), Handle::of(it.memory), it.memory_offset))
}

pub fn bind_images(device: Handle<Device>, count: u32, infos: *const vk::BindImageMemoryInfo) -> Result<()> {
    ffi::slice(infos, count)
        .iter()
        .try_for_each(|it| bind::<Image>(device, Handle::of(it.image), Handle::of(it.memory), it.memory_offset))
}

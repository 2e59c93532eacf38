//! Texture and surface objects. Each is the address of its description in device memory.

mod resource;

use std::collections::BTreeMap;
use std::sync::Mutex;

use softwarp_ir::{AddressMode, ChannelKind, Texture};
use softwarp_runtime::device::{Device, MemoryKind};
use softwarp_runtime::process::lock;

use crate::abi::Address;
use crate::context::Context;
use crate::status::{Result, Status, ensure};
pub use resource::{LinearLimits, Resource, Texels, View};

const LINEAR_FILTER: u32 = 1;
pub const READ_NORMALIZED: u32 = 1;

static OBJECTS: Mutex<BTreeMap<Address, Object>> = Mutex::new(BTreeMap::new());

/// What a `cudaTextureDesc` starts with, which is all that HIP's has.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub modes: [u32; 3],
    pub filter: u32,
    pub read_mode: u32,
    pub srgb: u32,
    pub border: [f32; 4],
    pub normalized_coordinates: u32,
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_range: [f32; 2],
}

/// What the program asked for, which it can ask to have back.
#[derive(Clone, Copy, Default)]
pub struct Object {
    pub resource: Resource,
    pub sampling: Sampling,
    pub view: Option<View>,
    /// Asks for the full trilinear filter, which every texture gets here.
    pub disables_trilinear_optimization: bool,
    pub seamless: bool,
}

impl Object {
    pub fn texels(&self) -> Result<Texels> {
        self.resource.texels(self.view, &LinearLimits::of_cuda(Context::active()?.gpu()))
    }

    /// Only integers of 8 and 16 bits are ever normalised, and the sampler filters only what it reads as floats.
    pub fn texture(&self, &Texels { image, format, is_cubemap }: &Texels) -> Result<Texture> {
        let Self { sampling, seamless, resource: Resource { kind, .. }, .. } = *self;
        let normalized_coordinates = sampling.normalized_coordinates != 0;
        ensure(sampling.read_mode <= READ_NORMALIZED && (is_cubemap || !seamless))?;
        ensure(normalized_coordinates || kind != Resource::MIPMAPPED)?;
        let is_small_integer = image.kind != ChannelKind::Float && image.channel_bytes < 4;
        let normalized_values = is_small_integer && (format.is_normalized() || sampling.read_mode == READ_NORMALIZED);
        let unfiltered = Texture { image, normalized_values, srgb: sampling.srgb != 0, ..Texture::default() };
        if kind == Resource::LINEAR {
            return Ok(Texture { modes: [AddressMode::Border; 3], ..unfiltered });
        }
        ensure(sampling.modes.iter().all(|mode| (*mode as usize) < AddressMode::ALL.len()))?;
        ensure(sampling.filter.max(sampling.level_filter) <= LINEAR_FILTER)?;
        let mode = |mode: u32| match AddressMode::ALL[mode as usize] {
            AddressMode::Wrap | AddressMode::Mirror if !normalized_coordinates => AddressMode::Clamp,
            mode => mode,
        };
        Ok(Texture {
            modes: sampling.modes.map(mode),
            normalized_coordinates,
            filters: sampling.filter == LINEAR_FILTER,
            filters_levels: sampling.level_filter == LINEAR_FILTER && kind == Resource::MIPMAPPED,
            seamless,
            border: sampling.border.map(f32::to_bits),
            max_anisotropy: sampling.max_anisotropy,
            level_bias: sampling.level_bias,
            level_range: sampling.level_range,
            ..unfiltered
        })
    }

    /// Puts it on the device. `header` gives what comes before its description, from where that will be.
    pub fn create<const N: usize>(self, texture: &Texture, header: impl FnOnce(Address) -> [u8; N]) -> Result<Address> {
        let context = Context::active()?;
        let address = context.device.allocate((N + Texture::BYTES) as u64, MemoryKind::Device)?;
        let bytes = [&header(address + N as u64)[..], &texture.encode()].concat();
        context.device.memory().find(address, bytes.len() as u64).ok_or(Status::InvalidValue)?.write(address, &bytes);
        lock(&OBJECTS).insert(address, self);
        Ok(address)
    }
}

pub fn get(address: Address) -> Result<Object> {
    Context::active()?;
    lock(&OBJECTS).get(&address).copied().ok_or(Status::InvalidValue)
}

/// Programs destroy an object that kernels still use, so it stays until the work before this call has ended.
pub fn destroy(address: Address) -> Result<()> {
    let context = Context::active()?;
    if address != 0 {
        lock(&OBJECTS).remove(&address).ok_or(Status::InvalidValue)?;
        let owner = Context::owner_of(context.allocation_at(address)?).ok_or(Status::InvalidValue)?;
        owner.device.free_after_pending(address);
    }
    Ok(())
}

pub fn forget_freed(device: &Device) {
    lock(&OBJECTS).retain(|address, _| device.allocation_at(*address).is_some());
}

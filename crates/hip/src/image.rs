//! A program's device code: the bundle that a compiler embedded, or what the program loads as a module.

use softwarp_amdgpu::bundle;
use softwarp_cuda::abi::{Address, In};
use softwarp_cuda::image::{ELF_MAGIC, elf_length, prefixes};
use softwarp_cuda::registry::Image;
use softwarp_cuda::status::{Result, ensure};
use softwarp_runtime::device::{Device, DeviceError, Module};

use crate::gpus::preset_for;

const WRAPPER_MAGIC: u32 = 0x4849_5046;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    bundle: Address,
}

pub enum Code {
    /// The bundle's address, which stays valid until it is unregistered. `None` if its wrapper is malformed.
    Embedded(Option<Address>),
    Module(Vec<u8>),
}

impl Code {
    pub fn embedded(wrapper: In<Wrapper>) -> Self {
        let wrapper = wrapper.get().ok().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC && wrapper.bundle != 0);
        Self::Embedded(wrapper.map(|wrapper| wrapper.bundle))
    }

    /// Copies the bundle or the code object at `address`, since the program may free it.
    pub fn copied_from(address: Address) -> Result<Self> {
        ensure(address != 0)?;
        // SAFETY: the program lends this memory for the call.
        Ok(Self::Module(unsafe { image_at(address) }?.to_vec()))
    }

    /// Empty if it is damaged, which loading it will report.
    ///
    /// # Safety
    ///
    /// The image must still be registered.
    pub unsafe fn targets(&self) -> Vec<String> {
        // SAFETY: the caller's promise.
        unsafe { self.bytes() }.ok().and_then(|bytes| bundle::targets(bytes).ok()).unwrap_or_default()
    }

    unsafe fn bytes(&self) -> softwarp_runtime::device::Result<&[u8]> {
        match self {
            // SAFETY: a registered bundle is mapped.
            Self::Embedded(Some(address)) => unsafe { image_at(*address) },
            Self::Embedded(None) => {
                Err(DeviceError::Malformed("the program registered something that is no offload bundle".into()))
            }
            Self::Module(bytes) => Ok(bytes),
        }
    }
}

impl Image for Code {
    unsafe fn load(&self, device: &Device) -> Result<Module> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { self.bytes() }?;
        let advise = |error| match (error, bundle::targets(bytes).ok().and_then(|targets| preset_for(&targets))) {
            (DeviceError::NoPtx(why), Some(gpu)) => {
                DeviceError::NoPtx(format!("{why}, or run it with --gpu {}", gpu.name))
            }
            (error, _) => error,
        };
        Ok(device.load_code_object(bytes).map_err(advise)?)
    }
}

/// A damaged length cannot reach past the mapping that holds the image.
///
/// # Safety
///
/// That mapping must last for `'a`.
unsafe fn image_at<'a>(address: Address) -> softwarp_runtime::device::Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    let prefix = unsafe { prefixes(address) };
    let length = if prefix(ELF_MAGIC.len()) == Some(ELF_MAGIC) {
        elf_length(prefix).unwrap_or(ELF_MAGIC.len())
    } else {
        bundle::length(prefix).map_err(|error| DeviceError::Malformed(error.to_string()))?
    };
    prefix(length).ok_or_else(|| DeviceError::Malformed(format!("malformed device code: cut short of {length} bytes")))
}

//! A program's device code: the bundle that a compiler embedded, or what the program loads as a module.

use softwarp_amdgpu::bundle;
use softwarp_capi::abi::In;
use softwarp_runtime::device::{Device, DeviceError, Module};
use softwarp_runtime::platform::code::{CodeImage, ELF_MAGIC, elf_length, prefixes};
use softwarp_runtime::platform::{Address, Result, ensure};

use crate::gpus::preset_for;

const WRAPPER_MAGIC: u32 = 0x4849_5046;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    bundle: Address,
}

pub struct DeviceCode(Source);

enum Source {
    /// The bundle's address, which stays valid until it is unregistered. `None` if its wrapper is malformed.
    Embedded(Option<Address>),
    Module(Vec<u8>),
}

impl DeviceCode {
    /// The bundle must stay mapped for as long as this is kept.
    pub unsafe fn embedded(wrapper: In<Wrapper>) -> Self {
        let wrapper = wrapper.get().ok().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC && wrapper.bundle != 0);
        Self(Source::Embedded(wrapper.map(|wrapper| wrapper.bundle)))
    }

    pub fn module(bytes: Vec<u8>) -> Self {
        Self(Source::Module(bytes))
    }

    /// Copies the bundle or the code object at `address`, since the program may free it.
    pub unsafe fn copied_from(address: Address) -> Result<Self> {
        ensure(address != 0)?;
        Ok(Self::module(image_at(address)?.to_vec()))
    }

    /// Empty if it is damaged, which loading it will report.
    pub fn targets(&self) -> Vec<String> {
        self.bytes().ok().and_then(|bytes| bundle::targets(bytes).ok()).unwrap_or_default()
    }

    fn bytes(&self) -> Result<&[u8], DeviceError> {
        match &self.0 {
            // SAFETY: the promise to `embedded`.
            Source::Embedded(Some(address)) => unsafe { image_at(*address) },
            Source::Embedded(None) => {
                Err(DeviceError::Malformed("the program registered something that is no offload bundle".into()))
            }
            Source::Module(bytes) => Ok(bytes),
        }
    }
}

impl CodeImage for DeviceCode {
    fn load(&self, device: &Device) -> Result<Module> {
        let bytes = self.bytes()?;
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
unsafe fn image_at<'a>(address: Address) -> Result<&'a [u8], DeviceError> {
    let prefix = prefixes(address);
    let length = if prefix(ELF_MAGIC.len()) == Some(ELF_MAGIC) {
        elf_length(prefix).unwrap_or(ELF_MAGIC.len())
    } else {
        bundle::length(prefix).map_err(|error| DeviceError::Malformed(error.to_string()))?
    };
    prefix(length).ok_or_else(|| DeviceError::Malformed(format!("malformed device code: cut short of {length} bytes")))
}

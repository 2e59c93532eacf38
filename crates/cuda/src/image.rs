//! Device code: what a compiler has embedded in the program, and what the program loads itself.

use std::slice;

use softwarp_capi::abi::In;
use softwarp_runtime::device::{Device, DeviceError, Instances, Module, fatbin_length};
use softwarp_runtime::platform::code::{CodeImage, ELF_MAGIC, elf_length, prefixes};
use softwarp_runtime::platform::{Address, Result, ensure};
use softwarp_runtime::process::bytes_in_segment_from;

use crate::closed::owner_of_code;

const WRAPPER_MAGIC: u32 = 0x4662_43B1;
/// The version of a wrapper that the device linker made.
const LINKED: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: usize,
    /// In a linked image, the fatbins that went into it, ended by a null.
    parts: In<usize>,
}

const TABLES: softwarp_runtime::device::CudaTables = softwarp_runtime::device::CudaTables {
    version: crate::VERSION_13 as u32,
    attribute: |gpu, number| crate::attributes::Attribute::numbered(number).map(|attribute| attribute.of(gpu)),
    error_texts: |code| crate::api::error::texts(softwarp_capi::Status(code)),
};

pub struct Fatbins {
    /// Their addresses, which stay valid until the image is unregistered. None if it is malformed.
    fatbins: Vec<usize>,
    instances: Instances,
}

impl Fatbins {
    /// The fatbins must stay mapped for as long as this is kept.
    pub unsafe fn of(wrapper: In<Wrapper>) -> Self {
        let Some(wrapper) = wrapper.get().ok().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC) else {
            return Self { fatbins: Vec::new(), instances: Instances::default() };
        };
        // The linked fatbin has no PTX, but its parts have.
        let parts: Vec<usize> = match wrapper.version {
            LINKED => (0..).map_while(|index| wrapper.parts.at(index).ok().filter(|&part| part != 0)).collect(),
            _ => Vec::new(),
        };
        let fatbins = if parts.is_empty() && wrapper.fatbin != 0 { vec![wrapper.fatbin] } else { parts };
        Self { fatbins, instances: Instances::default() }
    }
}

impl CodeImage for Fatbins {
    fn load(&self, device: &Device) -> Result<Module> {
        if self.fatbins.is_empty() {
            return Err(DeviceError::Malformed("the program registered something that is no fatbin".into()).into());
        }
        device.offer(TABLES);
        let loaded = device.load_images(&self.bytes()?, &self.instances);
        Ok(loaded.map_err(|error| owner_of_code(self.fatbins[0]).map_or(error, DeviceError::NoPtx))?)
    }
}

impl Fatbins {
    fn bytes(&self) -> Result<Vec<&[u8]>> {
        let bytes = |&address: &usize| {
            // SAFETY: a fatbin starts with a header of this size.
            let stated = fatbin_length(unsafe { &*(address as *const [u8; 16]) })?;
            let length = stated.min(bytes_in_segment_from(address).unwrap_or(stated));
            // SAFETY: the promise to `of`, and a damaged length cannot reach past the segment that holds it.
            Ok(unsafe { slice::from_raw_parts(address as *const u8, length) })
        };
        self.fatbins.iter().map(bytes).collect()
    }
}

/// Copies of PTX, fatbins or cubins that make one module.
pub struct CopiedCode(Vec<Vec<u8>>, Instances);

impl CopiedCode {
    pub fn new(parts: Vec<Vec<u8>>) -> Self {
        Self(parts, Instances::default())
    }

    pub unsafe fn copied_from(image: In<u8>) -> Result<Self> {
        ensure(!image.is_null())?;
        let prefix = prefixes(image.bytes(0)?.as_ptr() as Address);
        let length = match prefix(4) {
            Some(magic) if magic == WRAPPER_MAGIC.to_le_bytes() => {
                let fatbins = Fatbins::of(image.cast());
                return Ok(Self::new(fatbins.bytes()?.into_iter().map(Vec::from).collect()));
            }
            Some(ELF_MAGIC) => elf_length(prefix),
            Some([0x50, 0xed, 0x55, 0xba]) => prefix(16).and_then(|header| fatbin_length(header.first_chunk()?).ok()),
            _ => (1..).map_while(prefix).position(|text| text.ends_with(&[0])),
        };
        let bytes =
            length.and_then(prefix).ok_or_else(|| DeviceError::Malformed("the device code is cut short".into()))?;
        Ok(Self::new(vec![bytes.to_vec()]))
    }
}

impl CodeImage for CopiedCode {
    fn load(&self, device: &Device) -> Result<Module> {
        device.offer(TABLES);
        Ok(device.load_images(&self.0.iter().map(Vec::as_slice).collect::<Vec<_>>(), &self.1)?)
    }
}

//! The device code that a compiler has embedded in the program.

use std::ffi::{c_int, c_void};
use std::slice;

use softwarp::{Device, Error, Module};

use crate::abi::In;
use crate::status::Result;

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

/// Nothing is parsed until the image is loaded: most programs register far more than they use.
pub struct Image {
    /// Their addresses, which stay valid until the image is unregistered. None if it is malformed.
    fatbins: Vec<usize>,
}

impl Image {
    pub fn of(wrapper: In<Wrapper>) -> Self {
        let Some(wrapper) = wrapper.get().ok().filter(|wrapper| wrapper.magic == WRAPPER_MAGIC) else {
            return Self { fatbins: Vec::new() };
        };
        // The linked fatbin has no PTX, but its parts have.
        let parts: Vec<usize> = match wrapper.version {
            LINKED => (0..).map_while(|index| wrapper.parts.at(index).ok().filter(|&part| part != 0)).collect(),
            _ => Vec::new(),
        };
        Self { fatbins: if parts.is_empty() && wrapper.fatbin != 0 { vec![wrapper.fatbin] } else { parts } }
    }

    /// # Safety
    ///
    /// The image must still be registered.
    pub unsafe fn load(&self, device: &Device) -> Result<Module> {
        if self.fatbins.is_empty() {
            return Err(Error::Malformed("the program registered something that is no fatbin".into()).into());
        }
        let bytes = |&address: &usize| {
            // SAFETY: a registered fatbin is mapped, and starts with a header of this size.
            let stated = softwarp::fatbin_length(unsafe { &*(address as *const [u8; 16]) })?;
            let length = stated.min(bytes_in_segment_from(address).unwrap_or(stated));
            // SAFETY: as above, and a damaged length cannot reach past the segment that holds it.
            Ok(unsafe { slice::from_raw_parts(address as *const u8, length) })
        };
        Ok(device.load_fatbins(&self.fatbins.iter().map(bytes).collect::<Result<Vec<_>>>()?)?)
    }
}

/// `None` if `address` is in no loaded file.
fn bytes_in_segment_from(address: usize) -> Option<usize> {
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `search` is the pair below.
        let (file, (address, found)) = unsafe { (&*file, &mut *search.cast::<(u64, Option<usize>)>()) };
        // SAFETY: the description gives the number of its segments.
        let segments = unsafe { slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
        *found = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD).find_map(|segment| {
            let offset = address.checked_sub(file.dlpi_addr.wrapping_add(segment.p_vaddr))?;
            (offset < segment.p_memsz).then(|| (segment.p_memsz - offset) as usize)
        });
        found.is_some().into()
    }

    let mut search = (address as u64, None::<usize>);
    // SAFETY: `visit` takes `search` as the type that it has here.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

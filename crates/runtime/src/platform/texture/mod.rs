//! Texture and surface objects, and the arrays under them. An object is the address of its description in device
//! memory.

mod array;
mod resource;

use softwarp_ir::Texture;

pub use self::array::{Array, ArrayDescription, ArrayFlags, ArrayRole, TexelFormat};
pub use self::resource::{LinearLimits, Resource, Texels, View};
use crate::device::MemoryKind;
use crate::platform::{Address, Caller, Error, Handle, Original, Result};
use crate::process::checker;

impl Caller {
    /// `header` gives what comes before the description, from the address that the description will have.
    pub fn create_texture<const N: usize>(
        &self,
        texture: &Texture,
        header: impl FnOnce(Address) -> [u8; N],
        original: Original,
    ) -> Result<Address> {
        let context = self.active()?;
        let address = context.device.allocate((N + Texture::BYTES) as u64, MemoryKind::Device)?;
        let bytes = [&header(address + N as u64)[..], &texture.encode()].concat();
        context.device.memory().find(address, bytes.len() as u64).ok_or(Error::InvalidValue)?.write(address, &bytes);
        self.platform.textures.lock().insert(address, original);
        Ok(address)
    }

    /// A module's texture or surface reference, which is a variable that holds a description. It has `original` until
    /// it is first bound.
    pub fn texture_reference(
        &self,
        module: Handle,
        name: &str,
        is_surface: bool,
        original: Original,
    ) -> Result<Address> {
        let variable = self.module(module)?.variable(name).ok_or(Error::NotFound)?;
        let (context, address, mut bytes) = (self.active()?, variable.address, [0; Texture::BYTES]);
        context.device.memory().find(address, bytes.len() as u64).ok_or(Error::NotFound)?.read(address, &mut bytes);
        if Texture::is_surface(&bytes) != Some(is_surface) {
            return Err(Error::NotFound);
        }
        if self.platform.references.lock().insert(address, variable.id) != Some(variable.id) {
            self.platform.textures.lock().insert(address, original);
        }
        Ok(address)
    }

    /// Launches from before the call still see what the reference was.
    pub fn bind_reference(&self, address: Address, texture: &Texture, original: Original) -> Result<()> {
        let (context, bytes) = (self.active()?, texture.encode());
        context.synchronize()?;
        context.device.memory().find(address, bytes.len() as u64).ok_or(Error::InvalidValue)?.write(address, &bytes);
        self.platform.textures.lock().insert(address, original);
        Ok(())
    }

    pub fn texture(&self, address: Address) -> Result<Original> {
        self.active()?;
        self.platform.textures.lock().get(&address).cloned().ok_or(Error::InvalidValue)
    }

    /// Programs destroy an object that kernels still use, and mostly get away with it. So it stays until the work before
    /// this call has ended, and only `check` reports that.
    pub fn destroy_texture(&self, address: Address) -> Result<()> {
        let context = self.active()?;
        if address != 0 {
            self.platform.textures.lock().remove(&address).ok_or(Error::InvalidValue)?;
            let owner = self.platform.owner_of(context.allocation_at(address)?).ok_or(Error::InvalidValue)?;
            checker().inspect(|checker| checker.free_at_once(address, softwarp_check::Resource::TextureObject));
            owner.device.free_after_pending(address);
        }
        Ok(())
    }
}

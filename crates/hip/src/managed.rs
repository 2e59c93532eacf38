//! `__managed__` variables. Host code and device code each reach one through a pointer of their own, and the
//! runtime allocates what both point to.

use std::sync::Mutex;
use std::{ptr, slice};

use softwarp_cuda::abi::Address;
use softwarp_cuda::context::Context;
use softwarp_cuda::handles::Handle;
use softwarp_cuda::status::Result;
use softwarp_runtime::device::{MemoryKind, Region, StreamKind};
use softwarp_runtime::process::{available, lock};

static VARIABLES: Mutex<Vec<Variable>> = Mutex::new(Vec::new());

/// Its addresses are valid until its image is unregistered.
pub struct Variable {
    pub image: Handle,
    pub name: String,
    /// Where the host's pointer is.
    pub pointer: Address,
    pub initial_value: Address,
    pub bytes: u64,
}

/// Host code makes no call before it uses the variable, so this has to start the device.
pub fn register(variable: Variable) -> Result<()> {
    // With no device, the program still has a variable to use until it hears of that.
    variable.point_host_at(variable.initial_value);
    available()?;
    let mut variables = lock(&VARIABLES);
    let placed = variable.place();
    variables.push(variable);
    placed
}

/// For after a reset.
pub fn renew_all() -> Result<()> {
    let variables = lock(&VARIABLES);
    variables.iter().for_each(|variable| variable.point_host_at(variable.initial_value));
    variables.iter().try_for_each(Variable::place)
}

pub fn unregister(image: Handle) {
    if available().is_ok() {
        lock(&VARIABLES).retain(|variable| variable.image != image);
    }
}

impl Variable {
    fn place(&self) -> Result<()> {
        let context = Context::get()?;
        let address = context.device.allocate(self.bytes.max(1), MemoryKind::Managed)?;
        lock(&context.managed_variables).insert(address);
        // SAFETY: the program registered these bytes.
        let initial_value = unsafe { slice::from_raw_parts(self.initial_value as *const u8, self.bytes as usize) };
        // Fresh memory is zero already, and takes no room until it is written.
        if initial_value.iter().any(|&byte| byte != 0) {
            // SAFETY: managed memory is the host's too, and nothing else knows of this yet.
            unsafe { ptr::copy_nonoverlapping(initial_value.as_ptr(), address as *mut u8, initial_value.len()) };
        }
        self.point_host_at(address);

        // The compiler drops the device's pointer if no kernel uses it.
        let Some(pointer) = context.module(self.image)?.variable(&self.name) else { return Ok(()) };
        // A stream of its own, so that a library can be loaded while kernels run.
        let stream = context.device.create_queue(StreamKind::NonBlocking);
        stream.write(Region::linear(pointer.address, size_of::<Address>() as u64), &address.to_le_bytes())?;
        Ok(stream.synchronize()?)
    }

    fn point_host_at(&self, address: Address) {
        // SAFETY: the program registered this pointer for us to set.
        unsafe { (self.pointer as *mut Address).write(address) };
    }
}

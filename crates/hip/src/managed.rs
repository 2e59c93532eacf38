//! `__managed__` variables. Host code and device code each reach one through a pointer of their own, and the
//! runtime allocates what both point to.

use std::{ptr, slice};

use parking_lot::Mutex;
use softwarp_runtime::device::{MemoryKind, Region, StreamKind};
use softwarp_runtime::platform::code::{HostPointer, Symbol};
use softwarp_runtime::platform::{Address, Caller, Handle, Result};
use softwarp_runtime::process::available;

static VARIABLES: Mutex<Vec<Variable>> = Mutex::new(Vec::new());

struct Variable {
    symbol: Symbol,
    pointer: HostPointer,
    initial_value: Address,
    bytes: u64,
}

/// Host code makes no call before it uses the variable, so this has to start the device. The `bytes` at `initial_value`
/// must last until the image is unregistered.
pub unsafe fn register_variable(
    caller: &Caller,
    symbol: Symbol,
    pointer: HostPointer,
    initial_value: Address,
    bytes: u64,
) -> Result<()> {
    // With no device, the program still has a variable to use until it hears of that.
    pointer.set(initial_value);
    available()?;
    let (mut variables, variable) = (VARIABLES.lock(), Variable { symbol, pointer, initial_value, bytes });
    let allocated = variable.allocate(caller);
    variables.push(variable);
    allocated
}

/// For after a reset.
pub fn renew_variables(caller: &Caller) -> Result<()> {
    let variables = VARIABLES.lock();
    variables.iter().for_each(|variable| variable.pointer.set(variable.initial_value));
    variables.iter().try_for_each(|variable| variable.allocate(caller))
}

pub fn unregister_variables(image: Handle) {
    if available().is_ok() {
        VARIABLES.lock().retain(|variable| variable.symbol.image != image);
    }
}

impl Variable {
    fn allocate(&self, caller: &Caller) -> Result<()> {
        let context = caller.context()?;
        let address = context.device.allocate(self.bytes.max(1), MemoryKind::Managed)?;
        context.managed_variables.lock().insert(address);
        // SAFETY: the program registered these bytes.
        let initial_value = unsafe { slice::from_raw_parts(self.initial_value as *const u8, self.bytes as usize) };
        // Fresh memory is zero already, and takes no room until it is written.
        if initial_value.iter().any(|&byte| byte != 0) {
            // SAFETY: managed memory is the host's too, and nothing else knows of this yet.
            unsafe { ptr::copy_nonoverlapping(initial_value.as_ptr(), address as *mut u8, initial_value.len()) };
        }
        self.pointer.set(address);

        // The compiler drops the device's pointer if no kernel uses it.
        let Some(pointer) = context.module(self.symbol.image)?.variable(&self.symbol.name.to_string_lossy()) else {
            return Ok(());
        };
        // A queue of its own, so that a library can be loaded while kernels run.
        let queue = context.device.create_queue(StreamKind::NonBlocking);
        queue.write(Region::linear(pointer.address, size_of::<Address>() as u64), &address.to_le_bytes())?;
        Ok(queue.synchronize()?)
    }
}

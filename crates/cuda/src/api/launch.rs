//! Launches with attributes, and arguments that the program has packed.

use std::sync::Arc;

use softwarp_capi::abi::{Arguments, Configuration, In, Passed};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::code::KernelLaunch;
use softwarp_runtime::platform::{Address, Error, Event, EventKind, Handle, Result, ensure};

use crate::launch_attributes::{
    AttributeValue, DEVICE_UPDATABLE, LAUNCH_COMPLETION_EVENT, PROGRAMMATIC_EVENT, set_attribute,
};

/// The keys of the list in which the driver takes packed arguments.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// A `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExtendedConfiguration {
    pub basic: Configuration,
    pub attributes: In<LaunchAttribute>,
    pub attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchAttribute {
    id: u32,
    value: AttributeValue,
}

export!(
    fn cudaLaunchKernelExC(
        call: Call,
        configuration: In<ExtendedConfiguration>,
        function: Address,
        arguments: Arguments,
    ) -> Result<()> {
        configuration.get()?.launch(call, function, Passed::Pointers(arguments))
    }
);

impl ExtendedConfiguration {
    /// With the events to record. One that may fire early fires when the kernel ends, which is allowed too.
    pub unsafe fn read(self, call: Call, function: Address) -> Result<(KernelLaunch, Vec<Arc<Event>>)> {
        let context = call.active()?;
        let (mut launch, mut events) = (self.basic.of_kernel(&context, function)?, Vec::new());
        for LaunchAttribute { id, value } in self.attributes.all(self.attribute_count as usize)? {
            match id {
                PROGRAMMATIC_EVENT | LAUNCH_COMPLETION_EVENT => {
                    let (event, flags) = (call.platform.events.get(Handle(value.long(0) as usize))?, value.0[2]);
                    if !matches!(event.kind, EventKind::Untimed) {
                        return Err(Error::NotSupported);
                    }
                    if flags != 0 {
                        return Err(Error::IllegalState);
                    }
                    events.push(event);
                }
                DEVICE_UPDATABLE
                    if value.0[0] != 0 && call.stream_in(&context, self.basic.stream)?.capture()?.is_none() =>
                {
                    return Err(Error::InvalidValue);
                }
                _ => set_attribute(&mut launch, id, value)?,
            }
        }
        Ok((launch, events))
    }

    pub unsafe fn launch(self, call: Call, function: Address, arguments: Passed) -> Result<()> {
        let (launch, events) = self.read(call, function)?;
        let stream = call.stream_in(&*call.context()?, self.basic.stream)?;
        events.iter().try_for_each(|event| event.check_stream(&stream))?;
        arguments.give_to(launch)?.submit(&stream)?;
        events.iter().try_for_each(|event| event.record(&stream))
    }
}

/// The pointers, or else the driver's list that leads to packed arguments.
pub unsafe fn passed(pointers: Arguments, extra: In<usize>) -> Result<Passed> {
    /// Far more than a kernel can take.
    const MAX_BYTES: usize = 1 << 20;
    if extra.is_null() || extra.get()? == END {
        return Ok(Passed::Pointers(pointers));
    }
    ensure(pointers.is_null())?;
    let (mut buffer, mut bytes) = (In::null(), 0);
    for index in (0..).step_by(2) {
        match extra.at(index)? {
            END => break,
            BUFFER_POINTER => buffer = extra.cast().at(index + 1)?,
            BUFFER_SIZE => bytes = extra.cast::<In<usize>>().at(index + 1)?.get()?.min(MAX_BYTES),
            _ => return Err(Error::InvalidValue),
        }
    }
    let mut packed = if bytes == 0 { Vec::new() } else { buffer.bytes(bytes)?.to_vec() };
    // Clients leave the padding of the last argument out.
    packed.resize(bytes.next_multiple_of(8), 0);
    Ok(Passed::Packed(packed))
}

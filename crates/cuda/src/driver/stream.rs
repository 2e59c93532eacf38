//! A stream's context, and words of memory that streams write and wait for.

use softwarp_runtime::device::Region;

use crate::abi::{Address, Out};
use crate::api::stream::named;
use crate::export::export_driver;
use crate::handles::Handle;
use crate::sharing::poll;
use crate::status::{Result, Status, ensure, unsupported};

const AT_LEAST: u32 = 0;
const EQUAL: u32 = 1;
const ANY_SET: u32 = 2;
const ANY_CLEAR: u32 = 3;
const NO_BARRIER: u32 = 1;

export_driver!(
    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result<()> {
        context.set(named(stream)?.context.handle)
    }

    fn cuStreamGetCtx_v2(stream: Handle, context: Out<Handle>, green: Out<Handle>) -> Result<()> {
        green.set_if_wanted(Handle::default());
        if context.is_null() { named(stream).map(drop) } else { cuStreamGetCtx(stream, context) }
    }

    /// No green context can be made.
    fn cuStreamGetGreenCtx(stream: Handle, green: Out<Handle>) -> Result<()> {
        cuStreamGetCtx_v2(stream, Out::null(), green)
    }

    #[driver(cuStreamWriteValue32_v2)]
    fn cuStreamWriteValue32(stream: Handle, address: Address, value: u32, flags: u32) -> Result<()> {
        write(stream, address, &value.to_le_bytes(), flags)
    }

    #[driver(cuStreamWriteValue64_v2)]
    fn cuStreamWriteValue64(stream: Handle, address: Address, value: u64, flags: u32) -> Result<()> {
        write(stream, address, &value.to_le_bytes(), flags)
    }

    #[driver(cuStreamWaitValue32_v2)]
    fn cuStreamWaitValue32(stream: Handle, address: Address, value: u32, flags: u32) -> Result<()> {
        wait(stream, address, size_of::<u32>(), value.into(), flags)
    }

    #[driver(cuStreamWaitValue64_v2)]
    fn cuStreamWaitValue64(stream: Handle, address: Address, value: u64, flags: u32) -> Result<()> {
        wait(stream, address, size_of::<u64>(), value, flags)
    }
);

fn uncaptured(stream: Handle) -> Result<softwarp_runtime::device::Queue> {
    let stream = named(stream)?;
    match stream.capture()? {
        Some(capturing) => {
            Err(capturing.invalidate(unsupported("capturing a stream's write of a value or wait for one")))
        }
        None => stream.outside_capture(),
    }
}

fn write(stream: Handle, address: Address, value: &[u8], flags: u32) -> Result<()> {
    ensure(flags <= NO_BARRIER && address.is_multiple_of(value.len() as u64))?;
    Ok(uncaptured(stream)?.fill(Region::linear(address, value.len() as u64), value)?)
}

fn wait(stream: Handle, address: Address, bytes: usize, value: u64, condition: u32) -> Result<()> {
    ensure(condition <= ANY_CLEAR && address.is_multiple_of(bytes as u64))?;
    let stream = uncaptured(stream)?;
    let (device, unused_bits) = (stream.device().clone(), 64 - 8 * bytes);
    let allocation = device.memory().find(address, bytes as u64).ok_or(Status::InvalidValue)?;
    let holds = move || {
        let mut word = [0; 8];
        allocation.read(address, &mut word[..bytes]);
        let found = u64::from_le_bytes(word);
        device.status().is_err()
            || match condition {
                AT_LEAST => (found.wrapping_sub(value) << unused_bits) as i64 >= 0,
                EQUAL => found == value,
                ANY_SET => found & value != 0,
                _ => !(found | value) << unused_bits != 0,
            }
    };
    Ok(stream.call(move |_| poll(holds))?)
}

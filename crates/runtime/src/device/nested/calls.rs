//! What each call of the device runtime does.

use softwarp_exec::{CallingThread, DeviceRuntime};
use softwarp_ir::RuntimeCall;
use softwarp_memory::{Owner, Storage};

use super::{Children, Command, Noted, ParameterBuffer, Stream};
use crate::device::{Device, DeviceError, Kernel, Launch, Module, Region};

/// One of CUDA's error codes.
type Answer<T = u64> = Result<T, u32>;

const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const INVALID_CONFIGURATION: u32 = 9;
const INVALID_DIRECTION: u32 = 21;
const INVALID_FUNCTION: u32 = 98;
const INVALID_HANDLE: u32 = 400;
const OUT_OF_RESOURCES: u32 = 701;
const NOT_SUPPORTED: u32 = 801;

// The handles of streams that are always there.
const PER_THREAD: u64 = 2;
const TAIL: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;

const NON_BLOCKING: u64 = 1;
const DISABLE_TIMING: u64 = 2;
/// `cudaMemcpyDeviceToDevice` and `cudaMemcpyDefault`.
const WITHIN_DEVICE: [u64; 2] = [3, 4];
const MOST_PARAMETER_BYTES: u64 = 4096;
const MALLOC_ALIGNMENT: u64 = 256;

impl DeviceRuntime for Children {
    fn serve(&self, call: RuntimeCall, arguments: [u64; RuntimeCall::ARGUMENTS], thread: CallingThread) -> [u64; 2] {
        let module = self.module.lock().clone().expect("the grid has not ended");
        let (noted, key) = (&mut *self.noted.lock(), (thread.block, thread.number));
        let answer = match call {
            RuntimeCall::GetLastError => return [0, noted.last_errors.remove(&key).unwrap_or(0).into()],
            RuntimeCall::PeekAtLastError => return [0, noted.last_errors.get(&key).copied().unwrap_or(0).into()],
            _ => Call { module: &module, device: module.device(), noted, thread }.answer(call, arguments),
        };
        answer.map(|value| [value, 0]).unwrap_or_else(|code| [0, (noted.last_errors.insert(key, code), code).1.into()])
    }
}

struct Call<'a> {
    module: &'a Module,
    device: &'a Device,
    noted: &'a mut Noted,
    thread: CallingThread,
}

fn launch_of(numbers: &[u64]) -> Launch {
    let size = |first: usize| [0, 1, 2].map(|axis| numbers[first + axis] as u32);
    Launch::new(size(0), size(3)).shared_bytes(numbers[6] as u32)
}

fn rows(address: u64, pitch: u64, width: u64, height: u64) -> Region {
    Region::pitched(address, [width, height, 1], [pitch, pitch.saturating_mul(height)])
}

impl Call<'_> {
    fn answer(&mut self, call: RuntimeCall, all: [u64; RuntimeCall::ARGUMENTS]) -> Answer {
        use RuntimeCall::*;
        let ([a, b, c, d, e, f, g, h, ..], environment) = (all, &self.device.0.environment);
        let tables = self.device.0.cuda_tables.get().ok_or(NOT_SUPPORTED);
        match call {
            GetParameterBuffer => self.buffer(b, None),
            GetParameterBufferV2 => self.buffer(parameter_bytes(&self.kernel(a)?), Some((a, launch_of(&all[1..])))),
            LaunchDevice => self.launch(b, Some((a, launch_of(&all[2..]))), all[9]),
            LaunchDeviceV2 => self.launch(a, None, b),
            StreamCreateWithFlags if a == NON_BLOCKING => {
                let handle = self.new_handle();
                self.noted.streams.insert(handle);
                Ok(handle)
            }
            EventCreateWithFlags if a & DISABLE_TIMING != 0 => {
                let handle = self.new_handle();
                self.noted.events.insert(handle);
                Ok(handle)
            }
            StreamCreateWithFlags | EventCreateWithFlags => Err(INVALID_VALUE),
            StreamDestroy => self.noted.streams.remove(&a).then_some(0).ok_or(INVALID_HANDLE),
            EventDestroy => self.noted.events.remove(&a).then_some(0).ok_or(INVALID_HANDLE),
            EventRecord => self.note_event(b, a, Command::Record),
            StreamWaitEvent => self.note_event(a, b, Command::Wait),
            Malloc => environment.heap.allocate(&environment.memory, a, MALLOC_ALIGNMENT).ok_or(OUT_OF_MEMORY),
            Free => (a == 0 || environment.heap.free(&environment.memory, a)).then_some(0).ok_or(INVALID_VALUE),
            MemcpyAsync => self.copy(Region::linear(a, c), Region::linear(b, c), d, e),
            Memcpy2DAsync => self.copy(rows(a, b, e, f), rows(c, d, e, f), g, h),
            MemsetAsync => self.note(d, Command::Fill(Region::linear(a, c), b as u8)),
            Memset2DAsync => self.note(f, Command::Fill(rows(a, b, d, e), c as u8)),
            GetDevice => Ok(self.device.ordinal().into()),
            // A kernel sees only its own device.
            GetDeviceCount => Ok(1),
            DeviceGetAttribute => {
                (tables?.attribute)(self.device.description(), a as u32).map(|value| value as u64).ok_or(INVALID_VALUE)
            }
            RuntimeGetVersion => Ok(tables?.version.into()),
            GetErrorName | GetErrorString => {
                self.text((tables?.error_texts)(a as u32)[usize::from(call == GetErrorString)].to_bytes_with_nul())
            }
            OccupancyMaxActiveBlocksPerMultiprocessor => {
                Ok(self.kernel(a)?.blocks_per_sm(Launch::new([1; 3], [b as u32, 1, 1]).shared_bytes(c as u32)).into())
            }
            GetLastError | PeekAtLastError => unreachable!("these change no last error"),
        }
    }

    fn new_handle(&mut self) -> u64 {
        let made = self.noted.made.entry(self.thread.block).or_default();
        *made += 1;
        (self.thread.block + 1) << 24 | u64::from(*made)
    }

    /// What cannot be compiled fails the device, since few kernels test their launches.
    fn kernel(&self, address: u64) -> Answer<Kernel> {
        let kernel = self.module.kernel_at(address).ok_or(INVALID_FUNCTION)?;
        kernel.map_err(|error| (self.device.fail(error), INVALID_FUNCTION).1)
    }

    fn buffer(&mut self, bytes: u64, launch: Option<(u64, Launch)>) -> Answer {
        if bytes > MOST_PARAMETER_BYTES {
            return Err(INVALID_VALUE);
        }
        let allocation =
            self.device.memory().allocate(bytes.max(1), Storage::Device, Owner::Module).ok_or(OUT_OF_MEMORY)?;
        let address = allocation.address;
        self.noted.buffers.insert(address, ParameterBuffer { allocation, launch });
        Ok(address)
    }

    /// A kernel without parameters may be `given` with no buffer.
    fn launch(&mut self, buffer: u64, given: Option<(u64, Launch)>, stream: u64) -> Answer {
        let buffer = self.noted.buffers.remove(&buffer);
        let (mut bytes, launch) = (Vec::new(), given.or(buffer.as_ref().and_then(|buffer| buffer.launch)));
        if let Some(buffer) = buffer {
            bytes.resize(buffer.allocation.bytes as usize, 0);
            buffer.allocation.read(buffer.allocation.address, &mut bytes);
            buffer.free(self.device);
        }
        let (function, launch) = launch.ok_or(INVALID_VALUE)?;
        let kernel = self.kernel(function)?;
        match kernel.check(launch) {
            Ok(()) if parameter_bytes(&kernel) > bytes.len() as u64 => Err(INVALID_VALUE),
            Ok(()) => self.note(stream, Command::Launch(kernel, launch, bytes)),
            Err(DeviceError::TooManyResources(_)) => Err(OUT_OF_RESOURCES),
            Err(DeviceError::InvalidValue(_)) => Err(INVALID_VALUE),
            Err(_) => Err(INVALID_CONFIGURATION),
        }
    }

    fn copy(&mut self, to: Region, from: Region, kind: u64, stream: u64) -> Answer {
        if WITHIN_DEVICE.contains(&kind) {
            self.note(stream, Command::Copy { to, from })
        } else {
            Err(INVALID_DIRECTION)
        }
    }

    fn note_event(&mut self, stream: u64, event: u64, command: fn(u64) -> Command) -> Answer {
        match stream {
            _ if !self.noted.events.contains(&event) => Err(INVALID_HANDLE),
            TAIL | FIRE_AND_FORGET => Err(INVALID_VALUE),
            _ => self.note(stream, command(event)),
        }
    }

    fn note(&mut self, handle: u64, command: Command) -> Answer {
        let CallingThread { block, number } = self.thread;
        let stream = match handle {
            0 | 1 => Stream::OfBlock(block),
            PER_THREAD => Stream::OfThread(block, number),
            TAIL => Stream::Tail,
            FIRE_AND_FORGET => Stream::Named(self.new_handle()),
            _ if self.noted.streams.contains(&handle) => Stream::Named(handle),
            _ => return Err(INVALID_HANDLE),
        };
        self.noted.commands.push((stream, command));
        Ok(0)
    }

    /// It lasts as long as the device.
    fn text(&self, bytes: &'static [u8]) -> Answer {
        let mut texts = self.device.0.error_texts.lock();
        if !texts.contains_key(bytes) {
            let allocation = self
                .device
                .memory()
                .allocate(bytes.len() as u64, Storage::Device, Owner::Module)
                .ok_or(OUT_OF_MEMORY)?;
            allocation.write(allocation.address, bytes);
            texts.insert(bytes, allocation.address);
        }
        Ok(texts[bytes])
    }
}

fn parameter_bytes(kernel: &Kernel) -> u64 {
    kernel.code().params.last().map_or(0, |last| (last.offset + last.bytes).into())
}

//! Command buffers. Each command is a closure, which a queue replays.

pub mod barriers;
pub mod pass;
pub mod state;
pub mod transfer;
pub mod work;

use std::mem::MaybeUninit;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;
use softwarp_graphics::Executor;
use softwarp_runtime::process::{self, HostCall};

use crate::device::Device;
use crate::error::Result;
use crate::ffi::{self, Handle};
use crate::pool::Pool;

type Run = dyn Fn(&mut Replay) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub struct Command {
    name: &'static str,
    /// Under `check`.
    call: Option<HostCall>,
    run: Arc<Run>,
}

pub type Commands = Arc<Vec<Command>>;

#[derive(Default)]
pub struct CommandBuffer(Mutex<Commands>);

/// One execution of a primary command buffer.
pub struct Replay<'a> {
    pub executor: &'a mut Executor,
    bound: state::Bound,
    pass: Option<pass::Pass>,
}

impl CommandBuffer {
    fn push(&self, call: Option<HostCall>, run: Arc<Run>) {
        Arc::make_mut(&mut self.0.lock()).push(Command { name: process::call_name(), call, run });
    }

    pub fn record(&self, run: impl Fn(&mut Replay) -> Result<()> + Send + Sync + 'static) {
        self.push(process::checker().and_then(|checker| checker.call()), Arc::new(run));
    }

    /// For a command that only changes state, so that no finding can name it.
    pub fn set(&self, change: impl Fn(&mut Replay) + Send + Sync + 'static) {
        self.push(
            None,
            Arc::new(move |replay| {
                change(replay);
                Ok(())
            }),
        );
    }

    pub fn commands(&self) -> Commands {
        self.0.lock().clone()
    }

    fn clear(&self) {
        *self.0.lock() = Commands::default();
    }
}

impl<'a> Replay<'a> {
    pub fn new(executor: &'a mut Executor) -> Self {
        Self { executor, bound: state::Bound::default(), pass: None }
    }

    /// A command that fails loses the device.
    pub fn run(&mut self, commands: &[Command]) -> Result<()> {
        for Command { name, call, run } in commands {
            if let Err(error) = process::on_behalf_of(call.clone(), || run(self)) {
                let _ = error.report(name, call.clone());
                return Err(vk::Result::ERROR_DEVICE_LOST.into());
            }
        }
        Ok(())
    }
}

pub fn allocate(_: Handle<Device>, info: &vk::CommandBufferAllocateInfo, out: *mut MaybeUninit<Handle<CommandBuffer>>) {
    let pool = ffi::object::<Pool<CommandBuffer>>(info.command_pool);
    ffi::slice_mut(out, info.command_buffer_count)
        .iter_mut()
        .for_each(|out| _ = out.write(pool.add(CommandBuffer::default())));
}

pub fn reset_pool(_: Handle<Device>, pool: Handle<Pool<CommandBuffer>>, _: u32) {
    pool.for_each(CommandBuffer::clear);
}

/// A pool keeps no spare memory.
pub fn trim_pool(_: Handle<Device>, _: Handle<Pool<CommandBuffer>>, _: u32) {}

pub fn begin(buffer: Handle<CommandBuffer>, _: *const vk::CommandBufferBeginInfo) {
    buffer.clear();
}

pub fn reset(buffer: Handle<CommandBuffer>, _: u32) {
    buffer.clear();
}

pub fn end(_: Handle<CommandBuffer>) {}

pub fn execute(buffer: Handle<CommandBuffer>, count: u32, secondaries: *const Handle<CommandBuffer>) {
    let all = Vec::from_iter(ffi::slice(secondaries, count).iter().map(|secondary| secondary.commands()));
    all.iter().for_each(|commands| Arc::make_mut(&mut buffer.0.lock()).extend_from_slice(commands));
}

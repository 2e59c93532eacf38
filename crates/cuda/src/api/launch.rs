//! Launches.
//!
//! `kernel<<<...>>>(...)` pushes its configuration and calls the kernel's stand-in, which pops it and calls
//! `__cudaLaunchKernel` (nvcc 13) or `cudaLaunchKernel` (nvcc 12 and clang).

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use softwarp_runtime::process::lock;

use crate::abi::{Address, AttributeValue, Dim3, In, Out};
use crate::context::{Context, after_waiting};
use crate::dialect::Dialect;
use crate::events::{EVENTS, Event};
use crate::export::export;
use crate::handles::Handle;
use crate::kernel_launch::{Arguments, Configuration, KernelLaunch, Passed, attribute};
use crate::status::{Result, Status, ensure};
use crate::work::Work;

/// A `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExtendedConfiguration {
    pub basic: Configuration,
    pub attributes: In<Attribute>,
    pub attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attribute {
    id: u32,
    value: AttributeValue,
}

thread_local! {
    /// A stack, as working out a launch's arguments may launch too. It has no destructor, so that other
    /// destructors can still launch, and holds no memory when empty.
    static PUSHED: ManuallyDrop<RefCell<Vec<Configuration>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

export!(
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) -> Result<()> {
        PUSHED.with(|pushed| pushed.borrow_mut().push(Configuration { grid, block, shared_bytes, stream }));
        Ok(())
    }

    fn __cudaPopCallConfiguration(
        grid: Out<Dim3>,
        block: Out<Dim3>,
        shared: Out<u64>,
        stream: Out<Handle>,
    ) -> Result<()> {
        let popped = PUSHED.with(|pushed| {
            let mut pushed = pushed.borrow_mut();
            let popped = pushed.pop();
            pushed.shrink_to_fit();
            popped.ok_or(Status::MissingConfiguration)
        })?;
        grid.set(popped.grid)?;
        block.set(popped.block)?;
        shared.set(popped.shared_bytes)?;
        stream.set(popped.stream)
    }

    fn cudaLaunchKernel(
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        let configuration = Configuration { grid, block, shared_bytes, stream };
        launch(&*Context::active()?, function, configuration, Passed::Pointers(arguments))
    }

    fn __cudaLaunchKernel(
        kernel: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream)
    }

    fn cudaLaunchKernelExC(
        configuration: In<ExtendedConfiguration>,
        function: Address,
        arguments: Arguments,
    ) -> Result<()> {
        configuration.get()?.launch(&*Context::active()?, function, Passed::Pointers(arguments))
    }

    fn cudaLaunchCooperativeKernel(
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        let context = Context::active()?;
        let mut launch = KernelLaunch::new(&context, function, Configuration { grid, block, shared_bytes, stream })?;
        launch.set(attribute::COOPERATIVE, AttributeValue::word(1))?;
        submit(&context, launch.with_arguments(Passed::Pointers(arguments))?)
    }
);

pub fn launch(context: &Context, function: Address, configuration: Configuration, arguments: Passed) -> Result<()> {
    context.streams.get(configuration.stream)?;
    submit(context, KernelLaunch::new(context, function, configuration)?.with_arguments(arguments)?)
}

fn submit(context: &Context, mut launch: KernelLaunch) -> Result<()> {
    let stream = context.streams.get(launch.configuration.stream)?;
    if stream.context != context.binding {
        return Err(Status::InvalidResourceHandle);
    }
    if stream.capture()?.is_some() {
        launch.check()?;
        // The node takes the stream's priority and hints, unless the launch has its own.
        for (id, value) in lock(&stream.hints).iter().filter(|(id, _)| attribute::is_for_nodes(**id)) {
            launch.attributes.entry(*id).or_insert(*value);
        }
        return stream.add_node(Work::Kernel(launch));
    }
    let queue = stream.outside_capture()?;
    launch.start(&queue)?;
    if *Dialect::current().launches_block { after_waiting(queue.device(), queue.synchronize()) } else { Ok(()) }
}

impl ExtendedConfiguration {
    /// With the events to record. One that may fire early fires when the kernel ends, which is allowed too.
    pub fn read(self, context: &Context, function: Address) -> Result<(KernelLaunch, Vec<Arc<Event>>)> {
        let (mut launch, mut events) = (KernelLaunch::new(context, function, self.basic)?, Vec::new());
        for Attribute { id, value } in self.attributes.all(self.attribute_count as usize)? {
            match id {
                attribute::PROGRAMMATIC_EVENT | attribute::LAUNCH_COMPLETION_EVENT => {
                    let (event, flags) = (EVENTS.get(Handle(value.long(0) as usize))?, value.0[2]);
                    ensure(flags == 0 && !event.timed && event.shared.is_none())?;
                    events.push(event);
                }
                attribute::DEVICE_UPDATABLE
                    if value.0[0] != 0 && context.streams.get(self.basic.stream)?.capture()?.is_none() =>
                {
                    return Err(Status::InvalidValue);
                }
                _ => launch.set(id, value)?,
            }
        }
        Ok((launch, events))
    }

    pub fn launch(self, context: &Context, function: Address, arguments: Passed) -> Result<()> {
        let (launch, events) = self.read(context, function)?;
        let stream = context.streams.get(self.basic.stream)?;
        events.iter().try_for_each(|event| event.check_stream(&stream))?;
        submit(context, launch.with_arguments(arguments)?)?;
        events.iter().try_for_each(|event| event.record(&stream))
    }
}

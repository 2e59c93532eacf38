//! Launches.
//!
//! `kernel<<<...>>>(...)` pushes its configuration and calls the kernel's stand-in, which pops it and calls
//! `hipLaunchKernel`. With `-fno-hip-new-launch-api` it builds its arguments up for `hipLaunchByPtr` instead.

use std::cell::RefCell;

use softwarp_capi::abi::{Arguments, Configuration, Dim3, In, Passed};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Context, Error, Handle, Result, ensure, unsupported};

const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;
const END: usize = 3;

const ANY_ORDER: u32 = 1;
const NO_EVENTS: [Handle; 2] = [Handle(0); 2];
/// Far more than a kernel can take.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// What `extra` points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extra {
    buffer_key: usize,
    buffer: In<u8>,
    size_key: usize,
    size: In<usize>,
    end: usize,
}

thread_local! {
    static CONFIGURED: RefCell<Vec<(Configuration, Vec<u8>)>> = const { RefCell::new(Vec::new()) };
}

export!(
    fn hipLaunchKernel(
        call: Call,
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        launch(
            call,
            function,
            Configuration { grid, block, shared_bytes, stream },
            Passed::Pointers(arguments),
            NO_EVENTS,
        )
    }

    /// A kernel that may start out of order starts in order, which is allowed too.
    fn hipExtLaunchKernel(
        call: Call,
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
        start: Handle,
        stop: Handle,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !ANY_ORDER == 0)?;
        let configuration = Configuration { grid, block, shared_bytes, stream };
        launch(call, function, configuration, Passed::Pointers(arguments), [start, stop])
    }

    fn hipModuleLaunchKernel(
        call: Call,
        function: Address,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: Arguments,
        extra: In<Extra>,
    ) -> Result<()> {
        let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
        let configuration = Configuration { grid, block, shared_bytes: shared_bytes.into(), stream };
        launch(call, function, configuration, passed(arguments, extra)?, NO_EVENTS)
    }

    /// Its grid is counted in threads.
    fn hipExtModuleLaunchKernel(
        call: Call,
        function: Address,
        threads_x: u32,
        threads_y: u32,
        threads_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u64,
        stream: Handle,
        arguments: Arguments,
        extra: In<Extra>,
        start: Handle,
        stop: Handle,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !ANY_ORDER == 0)?;
        let (grid, block) = in_blocks([threads_x, threads_y, threads_z], [block_x, block_y, block_z])?;
        let configuration = Configuration { grid, block, shared_bytes, stream };
        launch(call, function, configuration, passed(arguments, extra)?, [start, stop])
    }

    fn hipHccModuleLaunchKernel(
        call: Call,
        function: Address,
        threads_x: u32,
        threads_y: u32,
        threads_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u64,
        stream: Handle,
        arguments: Arguments,
        extra: In<Extra>,
        start: Handle,
        stop: Handle,
    ) -> Result<()> {
        let (grid, block) = in_blocks([threads_x, threads_y, threads_z], [block_x, block_y, block_z])?;
        let configuration = Configuration { grid, block, shared_bytes, stream };
        launch(call, function, configuration, passed(arguments, extra)?, [start, stop])
    }

    fn hipConfigureCall(_: Call, grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) -> Result<()> {
        let configuration = Configuration { grid, block, shared_bytes, stream };
        CONFIGURED.with_borrow_mut(|calls| calls.push((configuration, Vec::new())));
        Ok(())
    }

    fn hipSetupArgument(_: Call, argument: In<u8>, bytes: usize, offset: usize) -> Result<()> {
        let end = offset.saturating_add(bytes);
        ensure(end <= MAX_ARGUMENT_BYTES)?;
        CONFIGURED.with_borrow_mut(|calls| {
            let (_, packed) = calls.last_mut().ok_or(Error::MissingConfiguration)?;
            packed.resize(packed.len().max(end), 0);
            packed[offset..end].copy_from_slice(argument.bytes(bytes)?);
            Ok(())
        })
    }

    fn hipLaunchByPtr(call: Call, function: Address) -> Result<()> {
        let (configuration, packed) = CONFIGURED.with_borrow_mut(Vec::pop).ok_or(Error::MissingConfiguration)?;
        launch(call, function, configuration, Passed::Packed(packed), NO_EVENTS)
    }
);

/// The events, where not null, are recorded before and after the kernel.
unsafe fn launch(
    call: Call,
    function: Address,
    configuration: Configuration,
    arguments: Passed,
    events: [Handle; 2],
) -> Result<()> {
    let context = call.active()?;
    check_dimensions(&context, function, configuration.grid, configuration.block)?;
    let stream = call.stream_in(&context, configuration.stream)?;
    let [start, stop] =
        events.map(|event| (event != Handle::NULL).then(|| call.platform.events.get(event)).transpose());
    let (start, stop) = (start?, stop?);
    start.iter().try_for_each(|event| event.record(&stream))?;
    arguments.give_to(configuration.of_kernel(&context, function)?)?.submit(&stream)?;
    stop.iter().try_for_each(|event| event.record(&stream))
}

/// The rules that HIP has beyond the runtime's.
pub fn check_dimensions(context: &Context, function: Address, Dim3(grid): Dim3, Dim3(block): Dim3) -> Result<()> {
    // A dispatch counts threads, in 32 bits.
    if grid.into_iter().zip(block).any(|(blocks, threads)| blocks.checked_mul(threads).is_none()) {
        return Err(Error::InvalidLaunch);
    }
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    let bound = context.function(function)?.kernel.attributes().max_threads_per_block;
    if threads > bound && threads <= context.gpu().block.max_threads {
        return Err(Error::PastLaunchBounds);
    }
    Ok(())
}

/// The arguments are either pointers to each, or packed in a buffer that `extra` leads to.
pub unsafe fn passed(arguments: Arguments, extra: In<Extra>) -> Result<Passed> {
    // A list that ends at once is shorter than an `Extra`.
    if extra.is_null() || extra.cast::<usize>().get()? == END {
        return Ok(Passed::Pointers(arguments));
    }
    let Extra { buffer_key, buffer, size_key, size, end } = extra.get()?;
    ensure(arguments.is_null() && [buffer_key, size_key, end] == [BUFFER_POINTER, BUFFER_SIZE, END])?;
    Ok(Passed::Packed(match size.get()?.min(MAX_ARGUMENT_BYTES) {
        0 => Vec::new(),
        bytes => buffer.bytes(bytes)?.to_vec(),
    }))
}

/// The grid and the block. A block shrinks to fit fewer threads.
fn in_blocks(threads: [u32; 3], block: [u32; 3]) -> Result<(Dim3, Dim3)> {
    let axes = [0, 1, 2];
    let block = axes.map(|axis| block[axis].min(threads[axis]));
    if block.contains(&0) {
        return Err(Error::InvalidLaunch);
    }
    if axes.into_iter().any(|axis| !threads[axis].is_multiple_of(block[axis])) {
        return Err(unsupported("a launch whose last block is partial"));
    }
    Ok((Dim3(axes.map(|axis| threads[axis] / block[axis])), Dim3(block)))
}

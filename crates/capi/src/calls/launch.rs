//! Launches. `kernel<<<...>>>(...)` pushes its configuration and calls the kernel's stand-in, which pops it and
//! launches.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use softwarp_runtime::platform::{Address, Error, Handle, Result};

use crate::Call;
use crate::abi::{Arguments, Configuration, Dim3, Out, Passed};
use crate::export::share;

thread_local! {
    /// A stack, as working out a launch's arguments may launch too. It has no destructor, so that other
    /// destructors can still launch, and holds no memory when empty.
    static PUSHED: ManuallyDrop<RefCell<Vec<Configuration>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

share!(
    fn push_call_configuration(_: Call, grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) -> Result<()> {
        PUSHED.with(|pushed| pushed.borrow_mut().push(Configuration { grid, block, shared_bytes, stream }));
        Ok(())
    }

    fn pop_call_configuration(
        _: Call,
        grid: Out<Dim3>,
        block: Out<Dim3>,
        shared: Out<u64>,
        stream: Out<Handle>,
    ) -> Result<()> {
        let popped = PUSHED.with(|pushed| {
            let mut pushed = pushed.borrow_mut();
            let popped = pushed.pop();
            pushed.shrink_to_fit();
            popped.ok_or(Error::MissingConfiguration)
        })?;
        grid.set(popped.grid)?;
        block.set(popped.block)?;
        shared.set(popped.shared_bytes)?;
        stream.set(popped.stream)
    }

    fn launch_kernel(
        call: Call,
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        Configuration { grid, block, shared_bytes, stream }.launch(call, function, Passed::Pointers(arguments), false)
    }

    fn launch_cooperative_kernel(
        call: Call,
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        Configuration { grid, block, shared_bytes, stream }.launch(call, function, Passed::Pointers(arguments), true)
    }
);

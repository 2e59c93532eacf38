//! `printf`, `assert`, `malloc`, `free` and the device runtime's calls in device code.

mod console;
mod hostcall;
mod printf;

use softwarp_ir::{Op, RuntimeCall, Service, Space};
use softwarp_memory::event::AccessRange;

use crate::access::{narrow, read_generic};
use crate::fault::{Fault, FaultKind};
use crate::step::{Context, Outcome, Step};

pub use console::Console;
use console::StandardStream;
pub use hostcall::HostCalls;

/// Serves one grid's calls of CUDA's device runtime.
pub trait DeviceRuntime: Send + Sync {
    fn serve(&self, call: RuntimeCall, arguments: [u64; RuntimeCall::ARGUMENTS], thread: CallingThread) -> [u64; 2];
}

#[derive(Clone, Copy)]
pub struct CallingThread {
    pub block: u64,
    /// In its block.
    pub number: u32,
}

fn print(context: &Context, stream: StandardStream, text: &[u8]) {
    let setup = context.setup;
    // If threads can signal each other or the host, output must stay in the order in which it was printed.
    let held_for = (!setup.program.communicates()).then_some((setup.grid_id, context.block.number));
    if !text.is_empty() {
        setup.environment.console.print(stream, held_for, text);
    }
}

pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let Op::Service(service) = step.op else { step.misshapen() };
    let environment = &context.setup.environment;
    context.block.watch.note_change();
    if service == Service::HostCall {
        let served = environment.host_calls.serve(&environment.memory, &environment.console);
        return served.map_err(|service| context.fault(FaultKind::BadHostCall(service), 0, step.origin));
    }
    if let Service::Runtime(call) = service {
        let runtime = context.setup.runtime.as_ref().expect("a grid that calls the device runtime has one");
        for lane in context.active.lanes.iter() {
            let thread = CallingThread { block: context.block.number, number: context.first_thread + lane as u32 };
            let results = runtime.serve(call, context.registers.values(step.sources(), lane), thread);
            context.registers.set_values(step.dests(), lane, &results);
        }
        return Ok(());
    }
    let (mut printed, mut failed) = (Vec::new(), None);
    let served = context.active.lanes.iter().try_for_each(|lane| {
        let [a, b, c, d] = context.registers.values(step.sources(), lane);
        let mut caller = Caller { context, step, lane };
        let result = match service {
            Service::Printf if a == 0 => -1i64 as u64,
            Service::Printf => {
                let format = caller.string(a, usize::MAX)?;
                let mut arguments = Packed { caller: &mut caller, next: b, used: 0 };
                printf::format(&format, &mut arguments, &mut printed)?;
                arguments.used
            }
            Service::HostCall | Service::Runtime(_) => step.misshapen(),
            Service::AssertFail => {
                let assertion = caller.report_assertion(a, b, c, d)?;
                failed.get_or_insert_with(|| caller.fault(FaultKind::Assert(assertion)));
                0
            }
            Service::Malloc => environment.heap.allocate(&environment.memory, a, b).unwrap_or(0),
            Service::Free if a == 0 || environment.heap.free(&environment.memory, a) => 0,
            Service::Free => return Err(caller.fault(FaultKind::InvalidFree(a))),
        };
        context.registers.set_values(step.dests(), lane, &[result]);
        Ok(())
    });
    print(context, StandardStream::Output, &printed);
    served.and(failed.map_or(Ok(()), Err))
}

/// The arguments of CUDA's `printf`, in memory at their own alignments.
struct Packed<'a, 'b, 'c> {
    caller: &'a mut Caller<'b, 'c>,
    next: u64,
    used: u64,
}

impl printf::Arguments for Packed<'_, '_, '_> {
    type Error = Box<Fault>;

    fn take(&mut self, bytes: u32) -> Result<u64, Box<Fault>> {
        let address = self.next.checked_next_multiple_of(bytes.into()).unwrap_or(self.next);
        self.next = address.wrapping_add(bytes.into());
        self.used += 1;
        self.caller.read(address, bytes)
    }

    fn string(&mut self, limit: usize) -> Result<Vec<u8>, Box<Fault>> {
        match self.take(8)? {
            0 => Ok(b"(null)".to_vec()),
            address => self.caller.string(address, limit),
        }
    }
}

/// The thread that asked for a service.
struct Caller<'a, 'b> {
    context: &'a mut Context<'b>,
    step: &'a Step,
    lane: usize,
}

impl Caller<'_, '_> {
    fn fault(&self, kind: FaultKind) -> Box<Fault> {
        self.context.fault(kind, self.lane, self.step.origin)
    }

    fn read(&mut self, address: u64, bytes: u32) -> Result<u64, Box<Fault>> {
        self.context.note_range(|| AccessRange::new(self.lane, narrow(Space::Generic, address), bytes.into()));
        read_generic(self.context, self.step, self.lane, address, bytes)
    }

    /// Up to a NUL, or `limit` bytes.
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Box<Fault>> {
        let mut text = Vec::new();
        while text.len() < limit.min(console::CAPACITY) {
            match self.read(address.wrapping_add(text.len() as u64), 1)? as u8 {
                0 => break,
                byte => text.push(byte),
            }
        }
        Ok(text)
    }

    /// Prints what a card prints, and gives the assertion's text.
    fn report_assertion(&mut self, assertion: u64, file: u64, line: u64, function: u64) -> Result<String, Box<Fault>> {
        let mut text = |address| {
            Ok::<_, Box<Fault>>(
                String::from_utf8_lossy(&self.string(address, if address == 0 { 0 } else { usize::MAX })?).into_owned(),
            )
        };
        let (assertion, file, function) = (text(assertion)?, text(file)?, text(function)?);
        let commas = |[x, y, z]: [u32; 3]| format!("[{x},{y},{z}]");
        let Context { block, setup, first_thread, .. } = &self.context;
        let (block, thread) = (commas(block.id), commas(setup.shape.thread_id(first_thread + self.lane as u32)));
        let message =
            format!("{file}:{line}: {function}: block: {block}, thread: {thread} Assertion `{assertion}` failed.\n");
        print(self.context, StandardStream::Error, message.as_bytes());
        Ok(assertion)
    }
}

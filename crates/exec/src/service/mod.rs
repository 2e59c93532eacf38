//! `printf`, `assert`, `malloc` and `free` in device code.

mod printf;

use parking_lot::Mutex;
use softwarp_ir::{Op, Service};

use crate::access::read_generic;
use crate::fault::{Fault, FaultKind};
use crate::step::{Context, Outcome, Step};

/// The most output that waits for the host to take it.
const CONSOLE_BYTES: usize = 256 << 20;

/// What kernels have printed.
#[derive(Default)]
pub struct Console(Mutex<Printed>);

#[derive(Default)]
struct Printed {
    streams: [Vec<u8>; 2],
    overflowed: bool,
}

impl Console {
    /// Standard output, and standard error.
    pub fn take(&self) -> [Vec<u8>; 2] {
        std::mem::take(&mut self.0.lock().streams)
    }

    /// Whether output has been lost since the last call.
    pub fn take_overflow(&self) -> bool {
        std::mem::take(&mut self.0.lock().overflowed)
    }

    fn print(&self, stream: usize, text: &[u8]) {
        let mut printed = self.0.lock();
        if printed.streams[stream].len() + text.len() > CONSOLE_BYTES {
            printed.overflowed = true;
        } else {
            printed.streams[stream].extend_from_slice(text);
        }
    }
}

pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let Op::Service(service) = step.op else { step.misshapen() };
    let environment = &context.setup.environment;
    context.block.watch.note_change();
    let (mut printed, mut failed) = (Vec::new(), None);
    let served = context.active.lanes.iter().try_for_each(|lane| {
        let [a, b, c, d] = context.registers.values(step.sources(), lane);
        let mut caller = Caller { context, step, lane };
        let result = match service {
            Service::Printf => printf::format(&mut caller, a, b, &mut printed)? as u64,
            Service::AssertFail => {
                let assertion = caller.report_assertion(a, b, c, d)?;
                failed.get_or_insert_with(|| caller.fault(FaultKind::Assert(assertion)));
                0
            }
            Service::Malloc => environment.heap.allocate(&environment.memory, a, b).unwrap_or(0),
            Service::Free if a == 0 || environment.heap.free(a) => 0,
            Service::Free => return Err(caller.fault(FaultKind::InvalidFree(a))),
        };
        context.registers.set_values(step.dests(), lane, &[result]);
        Ok(())
    });
    environment.console.print(0, &printed);
    served.and(failed.map_or(Ok(()), Err))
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
        read_generic(self.context, self.step, self.lane, address, bytes)
    }

    /// Up to a NUL, or `limit` bytes.
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Box<Fault>> {
        let mut text = Vec::new();
        while text.len() < limit.min(CONSOLE_BYTES) {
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
        setup.environment.console.print(1, message.as_bytes());
        Ok(assertion)
    }
}

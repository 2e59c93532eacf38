//! Calls and returns. Each function has registers of its own, so only recursion saves any.

use super::gang::Flow;
use super::path::{Frame, Path};
use crate::access::Local;
use crate::fault::FaultKind;
use crate::lanes::{Active, CHUNK, Lanes};
use crate::observe::FrameChange;
use crate::program::{Call, CallTarget, Control, DecodedKernel};
use crate::registers::{Registers, Row, Slot};
use crate::step::{Context, Outcome};

/// What every call counts against the stack's limit, so that endless recursion ends.
const FRAME_BYTES: usize = 16;

/// A gang's saved registers.
#[derive(Hash)]
pub struct Stack {
    saved: Local,
    /// Values on their way between functions that may share registers.
    in_transit: Vec<Row>,
}

impl Stack {
    pub fn new(chunks: usize, limit: u32) -> Self {
        Self { saved: Local::new(chunks, limit), in_transit: Vec::new() }
    }

    pub fn saved_word(&mut self, word: usize, lane: usize) -> u32 {
        self.saved.row(word, lane / CHUNK).0[lane % CHUNK]
    }

    /// Copies `from` to `to`, with `between` done once all are read and none is written.
    fn pass(
        &mut self,
        registers: &mut Registers,
        lanes: Lanes,
        from: &[Slot],
        to: &[Slot],
        mut between: impl FnMut(&mut Registers, &mut Local, usize),
    ) {
        for chunk in Active::new(lanes).chunks() {
            self.in_transit.clear();
            self.in_transit.extend(from.iter().map(|slot| registers.fetch(*slot, chunk)));
            between(registers, &mut self.saved, chunk);
            to.iter().zip(&self.in_transit).for_each(|(slot, row)| registers.put(*slot, chunk, lanes.0[chunk], row));
        }
    }
}

fn stack_end(path: &Path) -> usize {
    path.calls.last().map_or(0, |frame| frame.stack_end as usize)
}

pub fn call(flow: &mut Flow, context: &mut Context, code: &DecodedKernel, site: &Call, mut path: Path) -> Outcome {
    let [lo, hi] = match site.target {
        CallTarget::Function(function) => return enter(flow, context, code, site, function, path),
        CallTarget::Address(address) => address,
    };
    while let Some((part, [address])) =
        path.split_by(|lane| context.registers.values(&[lo, hi.marked_high(true)], lane))
    {
        let Some(function) = code.functions.iter().position(|function| function.address == Some(address)) else {
            return Err(part.fault(context, code, FaultKind::BadCall(address)));
        };
        enter(flow, context, code, site, function, part)?;
    }
    Ok(())
}

fn enter(
    flow: &mut Flow,
    context: &mut Context,
    code: &DecodedKernel,
    site: &Call,
    function: usize,
    mut path: Path,
) -> Outcome {
    let (callee, start, limit) = (&code.functions[function], stack_end(&path), flow.stack.saved.limit);
    let end = start + site.saved.len();
    if 4 * end + FRAME_BYTES * path.calls.len() > limit as usize {
        return Err(path.fault(context, code, FaultKind::StackOverflow { limit }));
    }
    flow.stack.pass(context.registers, path.lanes, &site.arguments, &callee.params, |registers, saved, chunk| {
        for (slot, word) in site.saved.iter().zip(start..) {
            saved.row(word, chunk).take(path.lanes.0[chunk], &registers.fetch(*slot, chunk));
        }
    });
    let frame = FrameChange::Call(code.segments[path.pc as usize].origin, &site.saved);
    context.note_movement(path.lanes, &site.arguments, &callee.params, frame);
    path.calls.push(Frame { site: path.pc, stack_end: end as u32 });
    path.pc = callee.entry;
    flow.proceed(context, path);
    Ok(())
}

pub fn leave(flow: &mut Flow, context: &mut Context, code: &DecodedKernel, function: usize, mut path: Path) {
    let frame = path.calls.pop().expect("only a called function returns");
    let Control::Call(site) = &code.segments[frame.site as usize].control else { unreachable!("a frame names a call") };
    flow.stack.pass(
        context.registers,
        path.lanes,
        &code.functions[function].results,
        &site.results,
        |registers, saved, chunk| {
            for (slot, word) in site.saved.iter().zip(stack_end(&path)..) {
                registers.put(*slot, chunk, path.lanes.0[chunk], saved.row(word, chunk));
            }
        },
    );
    context.note_movement(
        path.lanes,
        &code.functions[function].results,
        &site.results,
        FrameChange::Return(&site.saved),
    );
    path.pc = frame.site + 1;
    flow.ready.add(path);
}

//! Which launches' traces go to the command. Any launch may turn out to be its kernel's slowest, so each is recorded.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_exec::Shape;
use softwarp_report::trace::LaunchTrace;

/// So many of the slowest launches of each kernel have a whole trace, and of each of its first shapes.
const WHOLE_TRACES: usize = 2;
const MOST_SHAPES: usize = 8;
/// A launch replaces a kept one only if it is this much slower, which bounds the traces of a slowly growing series.
const MARGIN: f64 = 1.005;
/// Later launches have no trace of their blocks, unless they have a whole one.
const MOST_BLOCKS: usize = 500_000;

#[derive(Default)]
pub struct Traces(Mutex<Sent>);

#[derive(Default)]
struct Sent {
    kernels: HashMap<Arc<str>, OfKernel>,
    blocks: usize,
}

#[derive(Default)]
struct OfKernel {
    slowest: Slowest,
    shapes: Vec<(Shape, Slowest)>,
}

/// In cycles, the quickest first.
#[derive(Default)]
struct Slowest([u64; WHOLE_TRACES]);

impl Slowest {
    fn admits(&mut self, cycles: u64) -> bool {
        let is_slower = cycles as f64 > MARGIN * self.0[0] as f64;
        if is_slower {
            self.0[0] = cycles;
            self.0.sort_unstable();
        }
        is_slower
    }
}

impl Traces {
    /// What to send of the trace of a launch that has ended.
    pub fn keep(&self, kernel: &Arc<str>, shape: Shape, cycles: u64, trace: LaunchTrace) -> Option<LaunchTrace> {
        let Sent { kernels, blocks } = &mut *self.0.lock();
        let OfKernel { slowest: of_kernel, shapes } = kernels.entry(kernel.clone()).or_default();
        if shapes.len() < MOST_SHAPES && shapes.iter().all(|(known, _)| *known != shape) {
            shapes.push((shape, Slowest::default()));
        }
        let of_shape = shapes.iter_mut().find(|(known, _)| *known == shape);
        let has_room = std::mem::replace(blocks, *blocks + trace.blocks.len()) < MOST_BLOCKS;
        if of_kernel.admits(cycles) | of_shape.is_some_and(|(_, slowest)| slowest.admits(cycles)) {
            return Some(trace);
        }
        has_room.then(|| LaunchTrace { blocks: trace.blocks, sms: trace.sms, ..LaunchTrace::default() })
    }
}

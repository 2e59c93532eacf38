//! When a warp that is being stepped has gone far enough.

use std::sync::Arc;

use softwarp_ir::debug_info::Type;
use softwarp_ir::source::is_toolkit_header;
use softwarp_report::debug::{Goal, Values};

use crate::stepper::{Stepper, WarpId};

/// A goal, with where the warp was when it was set.
#[derive(Default)]
pub struct Errand {
    pub goal: Goal,
    /// The lines of the user's own source that the warp's calls were at, the outermost first.
    lines: Vec<(Arc<str>, u32)>,
    lanes: u64,
    /// For [`Goal::Finish`]: how many frames are left once it has returned, and the function with its result's type.
    outer_frames: usize,
    callee: Option<(usize, Type)>,
}

impl Stepper {
    /// With only the toolkit's, the outermost of those.
    fn own_lines(&self, id: WarpId) -> Vec<(Arc<str>, u32)> {
        let frames = self.frames(&self.code, id);
        let lines = frames.iter().rev().filter_map(|frame| frame.location).map(|at| (at.file.clone(), at.line));
        let own = Vec::from_iter(lines.clone().filter(|(file, _)| !is_toolkit_header(file)));
        if own.is_empty() { lines.take(1).collect() } else { own }
    }
}

impl Errand {
    /// `frame` is the one that the user has chosen.
    pub fn new(goal: Goal, stepper: &mut Stepper, id: WarpId, frame: usize) -> Self {
        let lanes = stepper.active_lanes(id);
        let frames = stepper.frames(&stepper.code, id);
        let function = frames.get(frame).and_then(|own| Some((own.function, own.scopes.first()?.function.as_ref()?)));
        let callee = function.filter(|(_, own)| own.call.is_none()).map(|(number, own)| (number, own.result.clone()));
        Self { goal, lines: stepper.own_lines(id), lanes, outer_frames: frames.len().saturating_sub(frame + 1), callee }
    }

    /// For a warp that has just come to an instruction.
    pub fn is_done(&mut self, stepper: &mut Stepper, id: WarpId) -> bool {
        let (next, lanes) = (stepper.next(id), stepper.active_lanes(id));
        match &mut self.goal {
            Goal::Continue => false,
            Goal::Instructions(left) => {
                *left = left.saturating_sub(1);
                *left == 0
            }
            Goal::Line | Goal::LineOverCalls if stepper.code.is_in_prologue(next) => false,
            Goal::Line | Goal::LineOverCalls => {
                let lines = stepper.own_lines(id);
                let is_in_call = lines.len() > self.lines.len() && lines.starts_with(&self.lines);
                let is_elsewhere = match self.goal {
                    Goal::Line => lines.last() != self.lines.last() || lanes != self.lanes,
                    _ => !is_in_call && (lines != self.lines || lanes & self.lanes == 0),
                };
                self.lines.is_empty() || !lines.is_empty() && is_elsewhere
            }
            Goal::Finish => lanes & self.lanes != 0 && stepper.frames(&stepper.code, id).len() <= self.outer_frames,
            Goal::Barrier => {
                stepper.position(id).is_some_and(|(segment, _)| segment.ends_at_barrier && segment.last() == next)
            }
        }
    }

    /// For one that is done.
    pub fn result(&self, stepper: &mut Stepper, id: WarpId) -> Option<Values> {
        let (function, ty) = self.callee.as_ref().filter(|_| self.goal == Goal::Finish)?;
        stepper.returned(id, *function, ty)
    }
}

//! Discarded fragments.
//!
//! `OpKill` may end an invocation, or make it a helper lane. WGSL's `discard` compiles to it, and promises that the
//! neighbours' derivatives stay right. So where a derivative may follow, the lane *lingers*: it leaves its
//! construct, and goes on as a helper, unless its whole quad is discarded with it.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use softwarp_ir::build::imm;
use softwarp_ir::{self as ir, BlockId, Dest, IntType, MaskOp, Relation, Source, StageOp, Terminator};

use super::{Lookahead, Lowering};
use crate::Output;
use crate::error::Result;

#[derive(Default)]
pub struct Lingering {
    /// Present if a derivative may follow `OpKill`.
    lanes: Option<Dest>,
    /// How many instructions of functions have been lowered, which is the same in each attempt.
    pub position: usize,
    /// By each loop's header: the position at which it is entered.
    loops: FxHashMap<BlockId, usize>,
}

impl Lookahead {
    pub(super) fn may_linger(&self) -> bool {
        self.first_kill.is_some_and(|kill| kill < self.last_derivative)
    }
}

impl Lowering<'_> {
    pub(super) fn note_derivative(&mut self) -> Result<()> {
        self.learnt.last_derivative = self.lingering.position;
        self.live().map(drop)
    }

    pub(super) fn start_lingering(&mut self) {
        self.lingering.lanes = self.known.may_linger().then(|| self.code.mask());
        self.lingering.lanes.into_iter().for_each(|lanes| self.code.assign(lanes, imm(0)));
    }

    pub(super) fn kill(&mut self) -> Result<()> {
        self.learnt.first_kill.get_or_insert(self.lingering.position);
        let Some(lingering) = self.lingering.lanes.filter(|_| self.lingering.position < self.known.last_derivative)
        else {
            return self.terminate();
        };
        self.demote()?;
        self.code.assign(lingering, imm(1));
        self.end_quads(imm(1), 0xf);
        self.leave_construct()
    }

    pub(super) fn terminate(&mut self) -> Result<()> {
        self.demote().map(|()| self.code.end_block(Terminator::Exit))
    }

    /// The compiler has not reckoned with the lanes that linger.
    pub(super) fn unreachable(&mut self) {
        self.lingering.lanes.into_iter().for_each(|lanes| self.end_lanes(lanes.into()));
        self.code.end_block(Terminator::Trap);
    }

    /// Makes helpers of the active lanes.
    pub(super) fn demote(&mut self) -> Result<()> {
        let (live, slots) = (self.live()?, &mut self.outputs.slots);
        let known = slots.slot(Output::Discarded);
        let give =
            ir::Op::Stage(StageOp::Output { slot: known.unwrap_or_else(|| slots.add(Output::Discarded)), words: 1 });
        // `check` may run a block a second time.
        if known.is_none() && self.request.is_observed {
            self.in_prologue(|lowering| {
                lowering.code.effect(give, &[], &[imm(0)]);
                Ok(())
            })?;
        }
        self.code.effect(give, &[], &[imm(1)]);
        self.code.assign(live.into(), imm(0));
        Ok(())
    }

    /// For a branch to the block with this id. A loop may never end for a lane that lingers, since its author meant to
    /// leave that lane out. So it goes round only beside another lane of its quad, and only towards a derivative.
    pub(super) fn limit_lingering(&mut self, target: u32) -> Result<()> {
        let (label, block) = self.block(target)?;
        if self.live.is_none() || !block.iter().rev().take(2).any(|it| it.op == Op::LoopMerge) {
            return Ok(());
        }
        let (now, last) = (self.lingering.position, self.known.last_derivative);
        let (start, goes_back) =
            (*self.lingering.loops.entry(label).or_insert(now), self.labels[label.index()].is_some());
        if goes_back && start < self.learnt.last_derivative {
            self.note_derivative()?;
        }
        let Some(lingering) = self.lingering.lanes.map(Source::from) else { return Ok(()) };
        if goes_back && now <= last {
            let others = self.code.logic(MaskOp::Not, &[lingering]);
            self.end_quads(others, 0);
        } else if !goes_back && now >= last {
            self.end_lanes(lingering);
        }
        Ok(())
    }

    /// Ends the active lanes of each quad in which the condition holds in just those lanes.
    fn end_quads(&mut self, condition: Source, lanes: u32) {
        let in_quad = self.quad_ballot(condition);
        let matches = self.code.compare(Relation::EQ, IntType::U32, in_quad, imm(lanes));
        self.end_lanes(matches);
    }

    fn end_lanes(&mut self, lanes: Source) {
        let [end, rest] = [(); 2].map(|()| self.label());
        self.branch(lanes, end, rest);
        self.place(end);
        self.code.end_block(Terminator::Exit);
        self.place(rest);
    }
}

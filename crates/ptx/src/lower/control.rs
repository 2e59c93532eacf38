//! Branches, and the ways in which a thread stops or pauses.

use softwarp_ir::{BlockId, GridDependency, Op, Terminator};

use super::function::Lowering;
use super::scope::Home;
use crate::error::{Result, malformed};
use crate::syntax::{Labelled, Operand, Ty};

impl<'a> Lowering<'a, '_> {
    /// A stand-in for a label's block, which may not exist yet.
    fn target(&self, name: &str, at: usize) -> Result<BlockId> {
        match self.scopes.label(name) {
            Some((statement, Labelled::Code)) => Ok(BlockId(statement)),
            _ => malformed(at, format!("there is no label `{name}` here")),
        }
    }

    pub fn labelled(&self, operand: &Operand) -> Option<&'a Labelled<'a>> {
        self.scopes.label(operand.name()?.text).map(|(_, labelled)| labelled)
    }

    pub fn branch(&mut self) -> Result<()> {
        self.has(".uni");
        let [label] = self.operands()?;
        let Some(name) = label.name() else { return malformed(label.at, "expected a label") };
        let (taken, otherwise) = (self.target(name.text, name.at)?, self.code.ahead(1));
        self.unresolved.push(self.code.ahead(0));
        match self.code.guard {
            None => self.code.end_block(Terminator::Jump(taken)),
            Some(condition) => {
                self.code.end_block(Terminator::Branch { condition, taken, otherwise });
                self.code.block();
            }
        }
        Ok(())
    }

    pub fn branch_indexed(&mut self) -> Result<()> {
        self.must_have(".idx")?;
        self.has(".uni");
        let [index, list] = self.operands()?;
        let index = self.source(index, Ty::U32)?.lo;
        let Some(Labelled::BranchTargets(names)) = self.labelled(list) else {
            return malformed(list.at, "expected the label of a `.branchtargets`");
        };
        let mut targets = Vec::new();
        for &(name, count) in names {
            if count.is_none() {
                targets.push(self.target(name.text, name.at)?);
            }
            for number in 0..count.unwrap_or(0) {
                targets.push(self.target(&format!("{}{number}", name.text), name.at)?);
            }
            self.check_size(targets.len(), name.at)?;
        }
        self.end_if_guard_holds(|this| {
            this.unresolved.push(this.code.ahead(0));
            this.code.end_block(Terminator::Switch { index, targets });
        });
        Ok(())
    }

    /// Only a branch can be conditional, so other guarded ends get a block of their own.
    fn end_if_guard_holds(&mut self, end: impl FnOnce(&mut Self)) {
        let Some(condition) = self.code.guard.take() else { return end(self) };
        let (taken, otherwise) = (self.code.ahead(1), self.code.ahead(2));
        self.code.end_block(Terminator::Branch { condition, taken, otherwise });
        end(self);
        self.code.block();
    }

    pub fn ret(&mut self) -> Result<()> {
        self.has(".uni");
        self.operands::<0>()?;
        self.end_if_guard_holds(Self::leave);
        Ok(())
    }

    /// Ends the block by leaving the function.
    pub fn leave(&mut self) {
        for (slot, words) in self.framed_results.clone() {
            if let Home::Frame(offset) = slot.home {
                self.load_frame(offset, &words);
            }
        }
        self.code.end_block(if self.is_kernel { Terminator::Exit } else { Terminator::Return });
    }

    pub fn stop(&mut self, end: Terminator) -> Result<()> {
        self.operands::<0>()?;
        self.end_if_guard_holds(|this| this.code.end_block(end));
        Ok(())
    }

    pub fn sleep(&mut self) -> Result<()> {
        let ty = self.ty(&[Ty::U32])?;
        let [nanoseconds] = self.operands()?;
        let nanoseconds = self.source(nanoseconds, ty)?;
        self.code.effect(Op::Sleep, &[], &[nanoseconds]);
        Ok(())
    }

    /// Only a hardware profiler can see the event.
    pub fn performance_event(&mut self) -> Result<()> {
        self.has(".mask");
        let [event] = self.operands()?;
        self.literal(event).map(drop)
    }

    /// Only the machine form cares how many registers a warp has.
    pub fn set_register_limit(&mut self) -> Result<()> {
        let raises = self.must_choose(&[(".inc", true), (".dec", false)])?;
        self.sync_aligned()?;
        self.ty(&[Ty::U32])?;
        let [count] = self.operands()?;
        let count = self.literal(count)?.min(256) as u32;
        self.context.raised_registers = self.context.raised_registers.max(raises.then_some(count));
        Ok(())
    }

    /// A grid starts only once those before it in its stream have finished.
    pub fn grid_dependency(&mut self) -> Result<()> {
        let actions = [(".launch_dependents", GridDependency::Trigger), (".wait", GridDependency::Wait)];
        let action = self.must_choose(&actions)?;
        self.operands::<0>().map(|_| self.code.effect(Op::GridDependency(action), &[], &[]))
    }
}

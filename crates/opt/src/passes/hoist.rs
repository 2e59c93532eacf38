//! Computes invariant values less often, by moving them out of the loops that repeat them.
//!
//! A launch is two more loops around every function, one over its blocks and one over a block's threads. What leaves
//! one of those goes to the function's *prologue*. The hoister decides what can move, and a policy what has room.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::*;

use super::edit::copy;
use crate::analysis::{Cfg, Liveness, Loop, Varies};

/// Instructions that come before a function, in order. None varies both by block and by thread.
pub type Prologue = Vec<(Inst, Varies)>;

/// The values of an instruction's results.
pub type Results = SmallVec<[Source; 2]>;

/// One step outwards.
#[derive(Clone, Copy)]
pub enum Move {
    /// The results take new registers: so many `words`, and any masks.
    ToPrologue {
        varies: Varies,
        words: usize,
    },
    OutOfLoop {
        header: usize,
        in_every_trip: bool,
    },
}

pub trait Policy {
    /// Whether a move is worth the registers that it ties up. One that is allowed is made.
    fn allows(&mut self, inst: &Inst, step: Move) -> bool;
}

/// Where a register gets its value.
#[derive(Clone, Copy, PartialEq)]
enum Site {
    Prologue(Varies),
    Block(usize),
    Several,
}

pub struct Hoister<'a> {
    kernel: &'a Kernel,
    policy: &'a mut dyn Policy,
    cfg: Cfg,
    /// By register.
    sites: Vec<Site>,
    in_prologue: FxHashMap<(Op, SmallVec<[Source; 3]>), Results>,
    pub prologue: Prologue,
}

/// Hoists, and changes nothing else. [`super::simplify`] can hoist as it goes, which finds more.
pub fn hoist(kernel: &Kernel, function: &mut Function, policy: &mut dyn Policy) -> Prologue {
    let single = Liveness::of(function).single_definitions(function);
    let mut hoister = Hoister::new(kernel, function, |reg| single[reg.index()], policy);
    for block in 0..function.blocks.len() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            match hoister.hoist(function, block, &inst) {
                Some(results) => function.blocks[block].insts.extend(copies(&inst, &results)),
                None => function.blocks[block].insts.push(inst),
            }
        }
    }
    hoister.prologue
}

/// What takes the place of an instruction whose results are at hand.
pub(super) fn copies(inst: &Inst, results: &[Source]) -> impl Iterator<Item = Inst> {
    let guard = inst.guard.filter(|_| inst.is_partial());
    let words = inst.writes().zip(results.iter().flat_map(|result| result.words()));
    words.map(move |(dest, word)| Inst { guard, ..copy(dest, word, inst.origin) })
}

impl<'a> Hoister<'a> {
    pub fn new(
        kernel: &'a Kernel,
        function: &Function,
        is_single: impl Fn(Reg) -> bool,
        policy: &'a mut dyn Policy,
    ) -> Self {
        let mut sites = vec![Site::Several; function.regs.len()];
        let mut define = |reg: Reg, block| {
            if is_single(reg) {
                sites[reg.index()] = Site::Block(block);
            }
        };
        function.params.iter().for_each(|reg| define(*reg, 0));
        for (index, block) in function.blocks.iter().enumerate() {
            block.insts.iter().flat_map(Inst::writes).for_each(|reg| define(reg, index));
        }
        Self { kernel, policy, cfg: Cfg::of(function), sites, in_prologue: FxHashMap::default(), prologue: Vec::new() }
    }

    /// What is not constant or in the prologue counts as varying freely.
    pub fn varies(&self, source: Source) -> Varies {
        let of = |reg: Reg| if let Site::Prologue(varies) = self.sites[reg.index()] { varies } else { Varies::FREELY };
        source.words().filter_map(Word::reg).map(of).fold(Varies::NEVER, Varies::or)
    }

    /// Takes an instruction as far out as it can. Gives the values that have to be [copied](copies) in its place.
    pub fn hoist(&mut self, function: &mut Function, block: usize, inst: &Inst) -> Option<Results> {
        let inherent = Varies::inherent(self.kernel, inst);
        if inherent.by_time {
            return None;
        }
        let varies = inst.sources.iter().map(|source| self.varies(*source)).fold(inherent, Varies::or);
        self.move_to_prologue(function, inst, varies).or_else(|| self.move_out_of_loops(function, block, inst))
    }

    /// Equal instructions share one result.
    fn move_to_prologue(&mut self, function: &mut Function, inst: &Inst, varies: Varies) -> Option<Results> {
        if !fits_prologue(varies) {
            return None;
        }
        let key = (inst.op, inst.sources.clone());
        if let Some(results) = self.in_prologue.get(&key) {
            return Some(results.clone());
        }
        let is_mask = |reg: Reg, function: &Function| function.regs[reg.index()] == RegClass::Mask;
        let words = inst.writes().filter(|reg| !is_mask(*reg, function)).count();
        if !self.policy.allows(inst, Move::ToPrologue { varies, words }) {
            return None;
        }
        let word_class = if varies.by_thread() { RegClass::Vector } else { RegClass::Scalar };
        let mut fresh = |reg: Reg| function.new_reg(if is_mask(reg, function) { RegClass::Mask } else { word_class });
        let inst =
            Inst { dests: inst.dests.iter().map(|dest| dest.map(&mut fresh)).collect(), guard: None, ..inst.clone() };
        let results: Results = inst.dests.iter().map(|dest| Source::from(*dest)).collect();
        self.sites.resize(function.regs.len(), Site::Prologue(varies));
        self.prologue.push((inst, varies));
        self.in_prologue.insert(key, results.clone());
        Some(results)
    }

    /// The instruction keeps its registers, so nothing is left to copy.
    fn move_out_of_loops(&mut self, function: &mut Function, block: usize, inst: &Inst) -> Option<Results> {
        if inst.guard.is_some() || inst.writes().any(|reg| self.sites[reg.index()] == Site::Several) {
            return None;
        }
        let mut at = block;
        for Loop { header, latch } in self.cfg.loops.around(block) {
            let preheader = self.cfg.preheader(header);
            let is_available = |reg: Reg| match self.sites[reg.index()] {
                Site::Prologue(_) => true,
                Site::Block(defined_in) => self.cfg.dominates(defined_in, preheader),
                Site::Several => false,
            };
            let step = Move::OutOfLoop { header, in_every_trip: self.cfg.dominates(at, latch) };
            let can_move = preheader < header && self.cfg.dominates(preheader, at) && inst.reads().all(is_available);
            if !(can_move && self.policy.allows(inst, step)) {
                break;
            }
            at = preheader;
        }
        (at != block).then(|| {
            inst.writes().for_each(|reg| self.sites[reg.index()] = Site::Block(at));
            function.blocks[at].insts.push(inst.clone());
            Results::new()
        })
    }
}

/// Whether a value is invariant in one of a launch's two loops.
pub(super) fn fits_prologue(varies: Varies) -> bool {
    !(varies.by_time || varies.by_block && varies.by_thread())
}

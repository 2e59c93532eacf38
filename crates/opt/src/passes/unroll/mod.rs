//! Unrolls loops of one block. A policy chooses which, and how far.

mod counter;
mod simulate;

use softwarp_ir::*;

pub use counter::Counter;
pub use simulate::Simulator;

use super::edit::{InstBuilder, Replacements, replace_blocks};

/// A block that branches to itself, or leaves.
#[derive(Clone, Copy)]
pub struct SelfLoop {
    pub block: usize,
    pub repeats: Guard,
    pub exit: BlockId,
}

pub struct UnrollPlan {
    pub copies: usize,
    pub trips: Trips,
}

/// How a loop's trips relate to the number of copies.
pub enum Trips {
    /// The copies replace the loop.
    Equal,
    Multiple,
    /// The copies repeat while every lane has enough trips left, and the loop as it was does the rest. So lanes stay in
    /// step. It is `divergent` if they may have different numbers of trips.
    Any {
        counter: Counter,
        divergent: bool,
    },
}

pub trait Policy {
    /// It is asked about a function's loops in order, before any has changed.
    fn plan(&mut self, function: &Function, candidate: SelfLoop) -> Option<UnrollPlan>;
}

/// Says whether it has unrolled any.
pub fn unroll(function: &mut Function, policy: &mut dyn Policy) -> bool {
    let plan = |(index, block)| {
        let candidate = SelfLoop::of(index, block)?;
        Some((candidate, policy.plan(function, candidate)?))
    };
    let plans: Vec<_> = function.blocks.iter().enumerate().filter_map(plan).collect();
    if plans.is_empty() {
        return false;
    }
    let mut plans = plans.into_iter().peekable();
    replace_blocks(function, |function, index, block, new| {
        match plans.next_if(|(candidate, _)| candidate.block == index) {
            Some((candidate, plan)) => candidate.unroll(function, block, plan, new),
            None => new.push(block),
        }
    });
    true
}

impl SelfLoop {
    fn of(index: usize, block: &Block) -> Option<Self> {
        let (repeats, exit) = match block.end {
            Terminator::Branch { condition, taken, otherwise } if taken.index() == index => (condition, otherwise),
            Terminator::Branch { condition, taken, otherwise } if otherwise.index() == index => {
                (condition.inverse(), taken)
            }
            _ => return None,
        };
        (exit.index() != index).then_some(Self { block: index, repeats, exit })
    }

    fn unroll(
        self,
        function: &mut Function,
        mut body: Block,
        UnrollPlan { copies, trips }: UnrollPlan,
        new: &mut Replacements,
    ) {
        // A block's own count is for one trip, so only those that have none can hold several.
        let (blocks, each) = if body.written.is_empty() { (1, copies) } else { (copies, 1) };
        let insts = body.insts.iter().cycle().take(each * body.insts.len()).cloned().collect();
        let mut last = Block { insts, end: body.end.clone(), written: body.written.clone() };
        let chain = |last: &Block, new: &mut Replacements| {
            (1..blocks).for_each(|_| new.push(Block { end: Terminator::Jump(new.ahead(1)), ..last.clone() }));
        };
        let Trips::Any { counter, divergent } = trips else {
            chain(&last, new);
            let end = if matches!(trips, Trips::Equal) { Terminator::Jump(self.exit) } else { last.end };
            return new.push(Block { end, ..last });
        };

        // In order: a test for enough trips, the copies and that test again, the loop's own test, and the loop.
        let [unrolled, retest, remainder] = [1, 1 + blocks, 2 + blocks].map(|distance| new.ahead(distance));
        let (origin, mut entry) = (counter.compare.origin, Vec::new());
        let limit = counter.limit(&mut InstBuilder { function, insts: &mut entry, origin }, copies);
        let mut test = |insts: &mut Vec<Inst>, otherwise| {
            let mut builder = InstBuilder { function, insts, origin };
            let enough = counter.is_before(&mut builder, limit);
            let mask = if divergent { in_all_lanes(&mut builder, enough) } else { enough };
            Terminator::Branch { condition: Guard { mask, negated: false }, taken: unrolled, otherwise }
        };
        let end = test(&mut entry, remainder);
        new.push(Block { insts: entry, end, written: 0..0 });
        chain(&last, new);
        last.end = test(&mut last.insts, retest);
        new.push(last);
        body.end.retarget(|target| if target == self.exit { target } else { remainder });
        new.push(Block { insts: vec![counter.compare.clone()], end: body.end.clone(), written: 0..0 });
        new.push(body);
    }
}

fn in_all_lanes(builder: &mut InstBuilder, mask: Reg) -> Reg {
    let members = builder.word(Op::ActiveMask, &[]);
    builder.push(RegClass::Mask, Op::Pseudo(Pseudo::FreeVote), &[members, mask.into()])
}

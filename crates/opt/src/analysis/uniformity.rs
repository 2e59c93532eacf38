//! Uniformity analysis: what each value depends on, and which blocks a warp enters with all its lanes.
//!
//! Lanes that have exited do not count.

use softwarp_ir::*;

use super::dataflow::{self, Facts, Lattice};
use super::{Cfg, Liveness, only_exits};

/// What a value can depend on within one launch. The default is a value that depends on nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Varies {
    pub by_block: bool,
    /// By the warp's number within its block.
    pub by_warp: bool,
    pub by_lane: bool,
    /// It may be different each time a thread reads it: it comes from memory, a clock, or one of several definitions.
    pub by_time: bool,
    /// A card's uniform datapath could not compute it. That has only simple integer arithmetic, on parameters and on
    /// the launch's shape, in code that is not divergent.
    pub needs_vector_unit: bool,
}

impl Varies {
    pub const NEVER: Self =
        Self { by_block: false, by_warp: false, by_lane: false, by_time: false, needs_vector_unit: false };
    pub const FREELY: Self =
        Self { by_block: true, by_warp: true, by_lane: true, by_time: true, needs_vector_unit: true };
    const IN_VECTOR_UNIT: Self = Self { needs_vector_unit: true, ..Self::NEVER };
    const BY_LANE: Self = Self { by_lane: true, ..Self::IN_VECTOR_UNIT };
    const BY_TIME: Self = Self { by_time: true, ..Self::IN_VECTOR_UNIT };

    /// How an instruction's results vary, beyond how its sources do.
    pub fn inherent(kernel: &Kernel, inst: &Inst) -> Self {
        match inst.op {
            Op::Special(special) => Self::special(special),
            Op::Alu(Alu::Int(IntOp::Div | IntOp::Rem | IntOp::Min | IntOp::Max | IntOp::Abs, _)) => {
                Self::IN_VECTOR_UNIT
            }
            Op::Alu(Alu::Copy | Alu::Int(..)) => Self::NEVER,
            Op::Alu(Alu::Convert(Conversion { from: Type::Int(_), to: Type::Int(_), .. })) => Self::NEVER,
            Op::Wave(WaveOp::Spread | WaveOp::Push | WaveOp::Product(_)) => Self::BY_LANE,
            Op::Alu(_) | Op::Wave(_) => Self::IN_VECTOR_UNIT,
            Op::Load { .. } if kernel.fixed_offset(inst).is_some() => Self::NEVER,
            Op::Load { access, .. } if !matches!(access.space, Space::Local | Space::Generic) => Self::BY_TIME,
            // This is true of any operation.
            _ => Self::FREELY,
        }
    }

    fn special(special: Special) -> Self {
        use Special::*;
        match special {
            BlockSize(_) | GridSize(_) => Self::NEVER,
            BlockId(_) => Self { by_block: true, ..Self::NEVER },
            SmId | ClusterId(_) | BlockInCluster(_) | ClusterRank => Self { by_block: true, ..Self::IN_VECTOR_UNIT },
            WarpId => Self { by_warp: true, ..Self::IN_VECTOR_UNIT },
            ThreadId(_) | LaneId => Self::BY_LANE,
            Clock | Timer => Self::BY_TIME,
            WarpsPerSm | SmCount | GridId | DynamicSharedBytes | ClusterSize(_) | ClusterCount(_) | ClusterBlocks
            | ExplicitCluster | GridWorkspace => Self::IN_VECTOR_UNIT,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            by_block: self.by_block | other.by_block,
            by_warp: self.by_warp | other.by_warp,
            by_lane: self.by_lane | other.by_lane,
            by_time: self.by_time | other.by_time,
            needs_vector_unit: self.needs_vector_unit | other.needs_vector_unit,
        }
    }

    /// Whether threads of one block may have different values because of their numbers.
    pub fn by_thread(self) -> bool {
        self.by_warp || self.by_lane
    }
}

impl Lattice for Varies {
    fn join(&mut self, other: &Self) -> bool {
        dataflow::raise(self, self.or(*other))
    }
}

/// The blocks that the lanes of a warp may run apart, because of one branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DivergentRegion {
    /// The block after the branch, or the header of the outermost loop that the branch leaves.
    pub first: usize,
    /// Where the lanes reconverge. It is past the last block if they never do.
    pub join: usize,
}

pub struct Uniformity {
    registers: Vec<Varies>,
    /// For each block, how the set of lanes that enter it varies.
    blocks: Vec<Varies>,
    /// For each block whose end is a divergent branch.
    pub regions: Vec<Option<DivergentRegion>>,
}

impl Uniformity {
    pub fn of(kernel: &Kernel, function: &Function, cfg: &Cfg) -> Self {
        let single = Liveness::of(function).single_definitions(function);
        let initial = single.iter().map(|single| Varies { by_time: !single, ..Varies::NEVER });
        // A function may be called by any lanes.
        let entered = if function.params.is_empty() { Varies::NEVER } else { Varies::BY_LANE };
        let mut initial: Vec<Varies> = initial.chain(function.blocks.iter().map(|_| entered)).collect();
        function.params.iter().for_each(|reg| initial[reg.index()] = Varies::FREELY);

        let mut branches = Branches::new(function, cfg);
        // A step is an instruction, or a block's end. The blocks' facts follow those of the registers.
        let steps = function.blocks.iter().enumerate().flat_map(|(index, block)| {
            let insts = block.insts.iter().filter(|inst| !inst.op.effects().is_bookkeeping && !inst.dests.is_empty());
            insts.map(Some).chain([None]).map(move |inst| (index, inst))
        });
        let block_fact = |block: usize| function.regs.len() + block;
        let mut registers = dataflow::solve(
            initial,
            steps,
            |(block, inst)| {
                let control =
                    inst.map_or(function.blocks[block].end.read().map(Reg::index), |_| Some(block_fact(block)));
                inst.into_iter().flat_map(dataflow::sources).chain(control)
            },
            |(block, inst), facts| {
                let Some(inst) = inst else { return branches.visit(block, facts) };
                let sources = inst.reads().map(|reg| facts[reg.index()]);
                let varies = sources.fold(Varies::inherent(kernel, inst), Varies::or);
                for reg in inst.writes() {
                    // Lanes that skip a divergent block keep their old values, which only a later use can tell.
                    let control = facts[block_fact(block)];
                    let control = Varies { by_lane: control.by_lane && !single[reg.index()], ..control };
                    facts.join(reg.index(), &varies.or(control));
                }
            },
        );
        Self { blocks: registers.split_off(function.regs.len()), registers, regions: branches.regions }
    }

    /// A register that is newer than the analysis may be anything.
    pub fn varies(&self, reg: Reg) -> Varies {
        self.registers.get(reg.index()).copied().unwrap_or(Varies::FREELY)
    }

    /// Whether all the lanes of a warp enter a block together.
    pub fn is_convergent(&self, block: usize) -> bool {
        !self.blocks[block].by_lane
    }
}

/// Marks the blocks that divergent branches control.
struct Branches<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// For each block, the first later one that no path from it jumps past, except to exit.
    joins: Vec<usize>,
    /// For each block, one before which it and all that follow are marked. It keeps nested regions from taking
    /// quadratic time.
    marked_until: Vec<usize>,
    regions: Vec<Option<DivergentRegion>>,
}

impl<'a> Branches<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let count = function.blocks.len();
        let mut branches =
            Self { function, cfg, joins: vec![0; count], marked_until: vec![0; count], regions: vec![None; count] };
        for block in (0..count).rev() {
            let (mut reach, mut next) = (branches.staying(block).fold(block + 1, usize::max), block + 1);
            while next < reach {
                next = branches.joins[next];
                reach = reach.max(next);
            }
            branches.joins[block] = reach;
        }
        branches
    }

    /// The successors in which threads go on.
    fn staying(&self, block: usize) -> impl Iterator<Item = usize> {
        self.cfg.graph.successors(block).iter().copied().filter(|next| !only_exits(&self.function.blocks[*next]))
    }

    fn visit(&mut self, block: usize, facts: &mut Facts<Varies>) {
        let condition = self.function.blocks[block].end.read();
        if condition.is_none_or(|reg| !facts[reg.index()].by_lane) || self.staying(block).count() < 2 {
            return;
        }
        let join = self.joins[block];
        let left = self.cfg.loops.around(block).take_while(|it| it.latch < join).last();
        let mut next = left.map_or(block + 1, |it| it.header);
        self.regions[block] = Some(DivergentRegion { first: next, join });
        while next < join {
            facts.join(self.function.regs.len() + next, &Varies::BY_LANE);
            let marked_until = self.marked_until[next];
            self.marked_until[next] = marked_until.max(join);
            next = marked_until.max(next + 1);
        }
    }
}

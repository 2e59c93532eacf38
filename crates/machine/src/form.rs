//! The machine form, as the timing model reads it.

use smallvec::SmallVec;
use softwarp_ir::{AsyncOp, Function, Origin, Reg, Space};
use softwarp_opt::analysis::{Graph, Liveness, Mentions};

pub struct MachineKernel {
    /// In the kernel's order.
    pub functions: Vec<MachineFunction>,
    /// The most registers that a thread needs at once.
    pub registers: u32,
}

pub struct MachineFunction {
    /// What `exec` runs, as it is. Its blocks are laid out and split into segments.
    /// It gives the same results and counts as the kernel.
    pub function: Function,
    /// For each block, in order. The instructions that none of them executes, and the block's end, take effect with
    /// the last issue, or at once if there is none.
    pub issues: Vec<Vec<Issue>>,
}

impl MachineFunction {
    /// One more than the highest register that the function or its issues name.
    pub fn values(&self) -> usize {
        let named = self.issues.iter().flatten().flat_map(|issue| issue.inputs().chain(issue.writes.iter().copied()));
        named.map(|reg| reg.index() + 1).fold(self.function.regs.len(), usize::max)
    }

    /// Of what the issues and the blocks' ends read.
    pub fn liveness(&self) -> Liveness {
        let mut mentions = Mentions::new(self.issues.len(), self.values());
        for (index, (block, issues)) in self.function.blocks.iter().zip(&self.issues).enumerate() {
            for issue in issues {
                issue.inputs().for_each(|reg| mentions.read(index, reg));
                let keeps = issue.partial && issue.guard.is_some();
                issue.writes.iter().filter(|_| !keeps).for_each(|reg| mentions.kill(index, *reg));
            }
            block.end.read().into_iter().for_each(|reg| mentions.read(index, reg));
        }
        Liveness::solve(mentions, &Graph::of(&self.function))
    }
}

/// One machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub class: Class,
    /// How many more of the block's IR instructions take effect when it issues. An instruction that
    /// ends a segment is never among them.
    pub executes: u32,
    /// What it waits for, and what waits for it. Registers past the function's own stand for values
    /// that only timing sees.
    pub reads: SmallVec<[Reg; 4]>,
    pub writes: SmallVec<[Reg; 2]>,
    /// The mask of a guard or a branch, which has to be ready earlier than `reads`.
    pub guard: Option<Reg>,
    /// Its guard leaves some lanes with earlier values in `writes` that are still needed. If not, the
    /// lives of those values start here.
    pub partial: bool,
    /// An operand that comes straight from the constant cache: `Param` or `Constant`, and its offset.
    pub constant: Option<(Space, u32)>,
    pub origin: Origin,
    /// It is part of a subroutine that all its callers share, so it takes no room among their instructions.
    pub is_out_of_line: bool,
    /// It sets the kernel up. No instruction as written asks for it, so `origin` is only the first of them.
    pub is_prologue: bool,
}

impl Issue {
    pub(crate) fn new(class: Class, origin: Origin) -> Self {
        let (reads, writes) = Default::default();
        Self {
            class,
            executes: 0,
            reads,
            writes,
            guard: None,
            partial: false,
            constant: None,
            origin,
            is_out_of_line: false,
            is_prologue: false,
        }
    }

    /// What it reads, and its guard.
    pub fn inputs(&self) -> impl Iterator<Item = Reg> {
        self.reads.iter().copied().chain(self.guard)
    }
}

/// What decides a machine instruction's pipe and latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// FADD, FMUL, FFMA.
    Fp32,
    /// LDTM and STTM, with their words for each thread.
    TensorMemory(u8),
    /// HADD2, HFMA2.
    Fp16,
    /// IADD3, LOP3, SHF, LEA, SEL, PRMT, FMNMX, ISETP, FSETP, VOTE.
    Integer,
    /// IMAD, and the moves, additions and shifts that are written as one to spare the integer pipe.
    IntegerMultiply,
    /// IMAD.WIDE and IMAD.HI, which take the pipe for twice as long.
    WideMultiply,
    /// DADD, DFMA, DSETP.
    Fp64,
    /// With 64 bits on one side. It takes two turns in the same pipe.
    Fp64Conversion,
    /// MUFU, I2F, F2I, POPC, FLO.
    Special,
    /// HMMA, with its multiply-adds.
    Tensor(u32),
    /// A warp's part of HGMMA, with its multiply-adds and the bytes that it reads from shared memory. Only a wait for
    /// its group sees it end.
    Warpgroup {
        products: u32,
        shared_bytes: u16,
    },
    /// A VLIW instruction, with the slots that it fills.
    Bundle(u32),
    /// Work on uniform registers, which takes only an issue slot.
    Uniform,
    /// S2R.
    SpecialRegister,
    /// LDC of the operand in [`Issue::constant`].
    ConstantLoad,
    /// CS2R.
    Clock,
    /// A load, store or atomic in any space, or a texture's sample. It is the last IR instruction that the issue executes.
    Access,
    /// An access like that, which starts an asynchronous copy or has to do with one's end.
    Transfer(Transfer),
    /// LDGDEPBAR, DEPBAR and their like.
    Group(AsyncOp),
    /// A store or a load of this word of a thread's spill area, which only timing sees.
    Spill(u32),
    Refill(u32),
    /// SHFL, MATCH, REDUX.
    Shuffle,
    /// MEMBAR for a block, and for any wider scope.
    BlockFence,
    DeviceFence,
    /// BRA, BRX, CALL, RET, EXIT: the last issue of its block. It costs more if the warp goes
    /// anywhere but to the next block.
    Branch,
    /// A branch inside an expanded instruction, which only timing sees.
    HiddenBranch {
        taken: bool,
    },
    /// BSSY, BMOV, NOP: it takes only an issue slot.
    Converge,
    /// BSYNC, which pauses its warp as an untaken branch does.
    Reconverge,
    /// BAR and NANOSLEEP: the last issue of its block.
    Barrier,
    Sleep,
    /// A call of `printf`, `assert`, `malloc` or `free`.
    Service,
    /// In AMD's machine code, anything but an access, a permute through LDS, a branch or a barrier. The kernel
    /// describes it.
    Native,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// LDGSTS.
    Copy,
    /// UBLKCP, UTMALDG, UTMASTG.
    Bulk,
    /// UTCHMMA, UTCCP, UTCSHIFT: work for Blackwell's tensor cores.
    TensorCore,
    /// UTCBAR.
    ArriveAfterTensorCore,
    /// ARRIVES.LDGSTSBAR.
    ArriveAfterCopies,
    /// SYNCS.ARRIVE, or any other change to an `mbarrier`.
    Arrive,
    /// A test of an `mbarrier`, which waits for the copies that it counts.
    Test,
}

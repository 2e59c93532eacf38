//! Builds kernels in IR, and runs them.

use std::sync::Arc;

use softwarp_exec::{CompilePolicy, Counts, Environment, GpuLimits, Grid, Program, Shape, Stop, VectorUnit};
use softwarp_ir::*;
use softwarp_memory::{Owner, Storage};

pub struct Builder {
    pub function: Function,
    pub block: usize,
    written: u32,
}

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self { function: Function::default(), block: 0, written: 0 };
        builder.new_block();
        builder
    }

    pub fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block { insts: Vec::new(), end: Terminator::Exit, written: 0..0 });
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    /// Ends the current block, and goes on in another.
    pub fn end(&mut self, end: Terminator, next: BlockId) {
        self.written += 1;
        let block = &mut self.function.blocks[self.block];
        (block.end, block.written) = (end, self.written - 1 - block.insts.len() as u32..self.written);
        self.block = next.index();
    }

    pub fn word(&mut self) -> Reg {
        self.function.new_reg(RegClass::Vector)
    }

    pub fn mask(&mut self) -> Reg {
        self.function.new_reg(RegClass::Mask)
    }

    pub fn pair(&mut self) -> Dest {
        Dest::pair(self.word(), self.word())
    }

    pub fn push(&mut self, op: Op, dests: &[Dest], sources: &[Source]) -> &mut Inst {
        self.written += 1;
        let insts = &mut self.function.blocks[self.block].insts;
        insts.push(Inst::new(op, dests, sources, Origin(self.written - 1)));
        insts.last_mut().unwrap()
    }

    pub fn compute(&mut self, op: Op, sources: &[Source]) -> Source {
        let dest = self.word();
        self.push(op, &[dest.into()], sources);
        dest.into()
    }

    pub fn int(&mut self, op: IntOp, sources: &[Source]) -> Source {
        self.compute(Op::Alu(Alu::Int(op, IntType::U32)), sources)
    }

    pub fn compare(&mut self, relation: Relation, a: Source, b: Source) -> Reg {
        let dest = self.mask();
        self.push(
            Op::Alu(Alu::Compare { relation, ty: Type::Int(IntType::U32), flush: false }),
            &[dest.into()],
            &[a, b],
        );
        dest
    }

    pub fn is_odd(&mut self, word: Source) -> Reg {
        let bit = self.int(IntOp::And, &[word, Source::imm32(1)]);
        self.compare(Relation::NE, bit, Source::imm32(0))
    }

    pub fn as_word(&mut self, mask: Reg) -> Source {
        self.compute(Op::Alu(Alu::Select), &[Source::imm32(1), Source::imm32(0), mask.into()])
    }

    /// The buffer that is the kernel's only parameter.
    pub fn buffer(&mut self) -> Source {
        let buffer = self.pair();
        let words: Vec<Dest> = buffer.words().map(Dest::from).collect();
        self.push(Op::Load { access: Access::plain(Space::Param, 8), signed: false }, &words, &[Source::imm32(0)]);
        buffer.into()
    }

    pub fn thread(&mut self) -> Source {
        let [block, size, thread] = [Special::BlockId, Special::BlockSize, Special::ThreadId]
            .map(|special| self.compute(Op::Special(special(Axis::X)), &[]));
        self.int(IntOp::MadLow, &[block, size, thread])
    }

    /// The buffer starts with a record of `words` for each thread.
    pub fn record(&mut self, words: usize) -> Source {
        let (buffer, thread, address) = (self.buffer(), self.thread(), self.pair());
        self.push(
            Op::Alu(Alu::Int(IntOp::MadWide, IntType::U32)),
            &[address],
            &[thread, Source::imm32(4 * words as u32), buffer],
        );
        address.into()
    }

    pub fn load(&mut self, record: Source, word: usize) -> Source {
        self.compute(
            Op::Load { access: Access { offset: 4 * word as i64, ..Access::plain(Space::Global, 4) }, signed: false },
            &[record],
        )
    }

    pub fn store(&mut self, record: Source, word: usize, value: Source) {
        self.push(
            Op::Store(Access { offset: 4 * word as i64, ..Access::plain(Space::Global, 4) }),
            &[],
            &[record, value],
        );
    }

    pub fn finish(mut self) -> Kernel {
        self.end(Terminator::Exit, BlockId(0));
        Kernel {
            functions: vec![self.function],
            written: (0..self.written).map(|line| Written { text: "".into(), line, location: None }).collect(),
            native: Vec::new(),
            warp_size: 32,
            divergence: Divergence::Independent,
            params: vec![Param { offset: 0, bytes: 8 }],
            shared_bytes: 0,
            reserved_shared_bytes: 0,
            local_bytes: 0,
            dynamic_stack: false,
            constant_bank: 0..0,
            workspace_param: None,
            shader: None,
            source: None,
            bounds: LaunchBounds::default(),
        }
    }
}

pub struct Ran {
    pub buffer: Vec<u32>,
    pub address: u64,
    pub counts: Counts,
    pub stop: Option<Stop>,
    pub compiled_runs: u64,
}

pub fn run(program: Program, blocks: u32, threads: u32, buffer: &[u32]) -> Ran {
    let environment = Arc::new(Environment::new(softwarp_memory::Memory::new(1 << 30)));
    let mut bytes: Vec<u8> = buffer.iter().flat_map(|word| word.to_le_bytes()).collect();
    let allocation = environment.memory.allocate(bytes.len() as u64, Storage::Device, Owner::Program).unwrap();
    let address = allocation.address;
    allocation.write(address, &bytes);
    let machine = GpuLimits { sms: 2, warps_per_sm: 64, blocks_per_sm: 2, clock_mhz: 1000 };
    let shape = Shape { grid: [blocks, 1, 1], block: [threads, 1, 1], ..Shape::default() };
    let grid = Grid::new(Arc::new(program), environment, machine, shape, address.to_le_bytes().into());
    while !grid.is_over() {
        if !grid.work() && grid.stall().is_some() && grid.confirm_stall() {
            grid.stop(Stop::Deadlock);
        }
    }
    allocation.read(address, &mut bytes);
    let (counts, stop) = grid.finish();
    Ran {
        buffer: bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect(),
        address,
        counts,
        stop,
        compiled_runs: grid.compiled_runs(),
    }
}

/// The kernel for each of the host's vector units: interpreted, and as machine code from the start.
pub fn on_each_unit(kernel: &Kernel) -> impl Iterator<Item = (String, Program)> {
    let tiers = |unit: VectorUnit| {
        let policies = [CompilePolicy::Never].into_iter().chain(unit.can_compile().then_some(CompilePolicy::Always));
        policies.map(move |policy| (unit, policy))
    };
    VectorUnit::available().into_iter().flat_map(tiers).map(|(unit, policy)| {
        (format!("{} {policy:?}", unit.name()), Program::compile(kernel.clone(), unit).with_policy(policy))
    })
}

/// Random lanes, in the shapes that have paths of their own: all, none, a run, a few, and any.
pub fn random_lanes(random: &mut fastrand::Rng) -> u32 {
    match random.u8(..8) {
        0..=3 => u32::MAX,
        4 => 0,
        5 => u32::MAX >> random.u32(..32) << random.u32(..16),
        6 => random.u32(..) & random.u32(..) & random.u32(..),
        _ => random.u32(..),
    }
}

//! Lowers PTX, runs a kernel beside its machine form, and checks what timing relies on.

pub mod sass;

use std::sync::Arc;

use softwarp_arch::Gpu;
use softwarp_exec::{Counts, Environment, GpuLimits, Grid, Program, Shape, Stop, VectorUnit};
use softwarp_ir::{Inst, Kernel, Terminator};
use softwarp_machine::{Class, Issue, MachineFunction, MachineKernel};
use softwarp_memory::{Owner, Storage};
use softwarp_ptx::{Module, Placement, Variable};

const CONSTANT_BANK: u64 = 0x7000_0000_1000;

/// The default GPU's pipes, with the instructions of that architecture.
pub fn gpu(sm: u32) -> Gpu {
    Gpu { compute_capability: (sm / 10, sm % 10), ..Gpu::load(Gpu::DEFAULT).unwrap() }
}

/// Every kernel of a module, by name.
pub fn lower(ptx: &str) -> Vec<(String, Kernel)> {
    let module = Module::parse(ptx).unwrap_or_else(|error| panic!("{error}"));
    let address = |(variable, index): (&Variable, u64)| {
        variable.constant_offset.map_or(0x5000_0000_0000 + (index << 20), |offset| CONSTANT_BANK + u64::from(offset))
    };
    let placement = Placement {
        addresses: module.variables().iter().zip(0..).map(address).collect(),
        constant_bank: CONSTANT_BANK..CONSTANT_BANK + u64::from(module.constant_bytes()),
        code_base: 0x100,
    };
    let lower =
        |name: &str| (name.to_owned(), module.lower(name, &placement).unwrap_or_else(|error| panic!("{error}")));
    module.kernel_names().map(lower).collect()
}

/// A kernel that starts with its buffer in `%base`, its thread's number in `%t`, a word of the buffer
/// for each thread at `%own`, and its second parameter in `%n`.
pub fn kernel(body: &str) -> Kernel {
    let ptx = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u64 buffer, .param .u32 count) {{
        .reg .pred %p<99>; .reg .b32 %r<9999>, %t, %n; .reg .f32 %f<999>; .reg .b64 %l<99>, %base, %own;
        .shared .align 16 .b8 tile[16384];
        ld.param.u64 %base, [buffer]; ld.param.u32 %n, [count]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %base;
        {body}
        ret; }}"
    );
    lower(&ptx).remove(0).1
}

/// The form, once it is known to keep its contract.
pub fn compile(kernel: &Kernel, sm: u32, registers: Option<u32>) -> MachineKernel {
    let form = softwarp_machine::compile(kernel, &gpu(sm), registers);
    form.functions.iter().for_each(|function| check(kernel, function));
    form
}

fn check(kernel: &Kernel, MachineFunction { function, issues }: &MachineFunction) {
    assert_eq!(function.blocks.len(), issues.len());
    for (block, issues) in function.blocks.iter().zip(issues) {
        let ender = block.insts.last().filter(|inst| inst.op.ends_segment());
        let plain = &block.insts[..block.insts.len() - usize::from(ender.is_some())];
        assert!(plain.iter().all(|inst| !inst.op.ends_segment()) && ender.is_none_or(|inst| inst.guard.is_none()));
        let (mut executed, mut accesses) = (0, 0);
        for (index, issue) in issues.iter().enumerate() {
            executed += issue.executes as usize;
            assert!(executed <= plain.len() && (issue.origin.0 as usize) < kernel.written.len().max(1));
            match issue.class {
                Class::Access => {
                    let op = plain[executed - 1].op;
                    assert!(issue.executes > 0 && (op.access().is_some() || matches!(op, softwarp_ir::Op::Texture(_))));
                    accesses += usize::from(op.access().is_some());
                }
                Class::Branch | Class::Barrier | Class::Sleep => assert_eq!(index + 1, issues.len()),
                _ => {}
            }
        }
        let needs_issue = |inst: &&Inst| inst.op.access().is_some() && kernel.fixed_offset(inst).is_none();
        assert_eq!(accesses, plain.iter().filter(needs_issue).count());
    }
}

pub fn issues(form: &MachineKernel) -> impl Iterator<Item = &Issue> {
    listing(form).into_iter().flatten().map(|(issue, _)| issue)
}

/// The entry's issues in order, each access with its instruction. Slow paths are left out.
pub fn listing(form: &MachineKernel) -> Vec<Vec<(&Issue, Option<&Inst>)>> {
    let MachineFunction { function, issues } = &form.functions[0];
    let blocks = function.blocks.iter().zip(issues).map(|(block, issues)| {
        let mut executed = 0;
        let is_slow_path = issues.last().is_some_and(|last| last.is_out_of_line);
        let listed = issues.iter().filter(|_| !is_slow_path).map(|issue| {
            executed += issue.executes as usize;
            (issue, (issue.class == Class::Access).then(|| &block.insts[executed - 1]))
        });
        listed.collect()
    });
    blocks.collect()
}

/// The entry's jumps back, as the first and last block of a loop.
pub fn loops(form: &MachineKernel) -> Vec<(usize, usize)> {
    let ends: Vec<&Terminator> = form.functions[0].function.blocks.iter().map(|block| &block.end).collect();
    let edges =
        ends.into_iter().enumerate().flat_map(|(index, end)| end.successors().map(move |next| (next.index(), index)));
    edges.filter(|(head, last)| head <= last).collect()
}

#[derive(Clone, Copy)]
pub enum Argument {
    Word(u32),
    /// This many words into the launch's buffer.
    Pointer(u64),
}

pub struct TestLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: Vec<Argument>,
    pub buffer: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub buffer: Vec<u32>,
    pub counts: Counts,
}

impl TestLaunch {
    /// For a [`kernel`], with one block.
    pub fn simple(threads: u32, count: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(count.into());
        let buffer = (0..1 << 14).map(|_| random.f32().to_bits() ^ random.u32(..256)).collect();
        Self {
            grid: [1; 3],
            block: [threads, 1, 1],
            arguments: vec![Argument::Pointer(0), Argument::Word(count)],
            buffer,
        }
    }

    fn run(&self, program: Program) -> Result<Outcome, Stop> {
        let environment = Arc::new(Environment::new(softwarp_memory::Memory::new(1 << 30)));
        let mut bytes: Vec<u8> = self.buffer.iter().flat_map(|word| word.to_le_bytes()).collect();
        let memory = environment.memory.allocate(bytes.len() as u64, Storage::Device, Owner::Program).unwrap();
        memory.write(memory.address, &bytes);
        let mut params = Vec::new();
        for (param, argument) in program.kernel().params.iter().zip(&self.arguments) {
            let value = match *argument {
                Argument::Word(word) => word.into(),
                Argument::Pointer(words) => memory.address + 4 * words,
            };
            params.resize(param.offset as usize, 0);
            params.extend(&value.to_le_bytes()[..param.bytes as usize]);
        }
        let limits = GpuLimits { sms: 1, warps_per_sm: 64, blocks_per_sm: 1, clock_mhz: 1000 };
        let shape = Shape { grid: self.grid, block: self.block, ..Shape::default() };
        let grid = Grid::new(Arc::new(program), environment, limits, shape, params);
        while !grid.is_over() {
            if !grid.work() && grid.stall().is_some() && grid.confirm_stall() {
                grid.stop(Stop::Deadlock);
            }
        }
        memory.read(memory.address, &mut bytes);
        let buffer = bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect();
        let (counts, stop) = grid.finish();
        stop.map_or(Ok(Outcome { buffer, counts }), Err)
    }

    /// What the kernel gives, and what its form does. Both take one warp at a time.
    pub fn both(&self, kernel: &Kernel, form: &MachineKernel) -> [Result<Outcome, Stop>; 2] {
        let (unit, functions) =
            (VectorUnit::available()[0], form.functions.iter().map(|it| it.function.clone()).collect());
        let programs = [
            Program::compile(kernel.clone(), unit).with_single_warps(),
            Program::stepped(kernel.clone(), functions, unit),
        ];
        programs.map(|program| self.run(program))
    }

    pub fn assert_same(&self, kernel: &Kernel, form: &MachineKernel, what: &str) {
        let [plain, machine] = self.both(kernel, form);
        let plain = plain.unwrap_or_else(|stop| panic!("{stop:?} in {what}"));
        let machine = machine.unwrap_or_else(|stop| panic!("{stop:?} in the form of {what}"));
        assert!(plain.buffer != self.buffer, "nothing is written by {what}");
        assert!(plain.buffer == machine.buffer, "the results differ for {what}");
        assert_eq!(plain.counts, machine.counts, "the counts differ for {what}");
    }
}

//! A kernel that is being checked, and what its code shows before it runs.

pub mod anchors;
mod flow;
mod idioms;
mod sources;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use softwarp_exec::Program;
use softwarp_ir::tensor_memory::{Kind, TensorMemoryOp, Verb};
use softwarp_ir::{
    AtomicOp, BarrierOp, Divergence, Function, GridDependency, Inst, Kernel, Op, Order, Origin, Role, Space, Variable,
    WarpOp, source,
};
use softwarp_opt::analysis::{Graph, LoopTree};

pub use idioms::ValueUse;

use crate::block::SubwordAtomics;
use crate::findings::bytes;
use crate::races::Distance;
use anchors::{Anchors, Symbol};
use flow::Position;

pub struct CheckedKernel {
    pub(crate) name: Arc<str>,
    program: Arc<Program>,
    demangle: fn(&str) -> String,
    /// The variables that share one allocation, as those of an AMD code object do.
    symbols: Vec<Symbol>,
    pub(crate) has_lines: bool,
    pub(crate) has_fences: bool,
    pub(crate) has_mbarriers: bool,
    /// It has `tcgen05.mma` on floats, and none on integers.
    pub(crate) sums_floats_in_tensor_memory: bool,
    pub(crate) waits_for_grid: bool,
    /// The greatest distance at which a thread can be ordered after some other threads and not after the rest.
    pub(crate) partial_order: Option<Distance>,
    pub(crate) subword: SubwordAtomics,
    /// By function: whether it has a compare-and-swap, or calls one that has.
    swaps: Vec<bool>,
    /// The function, the block and the index of each load, store, atomic and call.
    accesses: FxHashMap<Origin, Vec<[usize; 3]>>,
    /// The rest is found when it is first needed.
    functions: Vec<FunctionFacts>,
    is_own: OnceLock<Vec<bool>>,
    used_bytes: Mutex<FxHashMap<(Origin, Op), u64>>,
    sources: Mutex<sources::Sources>,
    /// Keyed by the offsets of the parameters that point to allocations.
    anchors: Mutex<FxHashMap<Vec<u32>, Arc<Anchors>>>,
}

#[derive(Default)]
struct FunctionFacts {
    loops: OnceLock<LoopTree>,
    /// The block and the index of each atomic or volatile load that decides whether its loop goes on.
    polls: OnceLock<Vec<[usize; 2]>>,
}

fn positions(function: &Function) -> impl Iterator<Item = Position<'_>> {
    let blocks = function.blocks.iter().enumerate();
    blocks.flat_map(move |(block, it)| (0..it.insts.len()).map(move |index| Position { function, block, index }))
}

pub fn is_in_toolkit(kernel: &Kernel, origin: Origin) -> bool {
    let location = kernel.written.get(origin.0 as usize).and_then(|written| written.location.as_ref());
    location.is_some_and(|at| source::is_toolkit_header(&at.file))
}

fn partial_order(inst: &Inst) -> Option<Distance> {
    let is_constant = |operand: usize, value| inst.sources[operand].constant() == Some(value);
    match inst.op {
        Op::Fence(..) | Op::ClusterArrive => Some(Distance::Blocks),
        Op::Barrier(op) if op == BarrierOp::Arrive || !is_constant(1, 0) => Some(Distance::Warps),
        Op::Async(_) => Some(Distance::Warps),
        Op::Warp(WarpOp::Sync) if !is_constant(0, u32::MAX.into()) => Some(Distance::Lanes),
        _ => inst.op.access().and_then(|access| match (access.role, access.order) {
            (Role::Mbarrier, _) => Some(Distance::Warps),
            (_, Order::Weak | Order::Volatile | Order::Relaxed) => None,
            _ => Some(Distance::Blocks),
        }),
    }
}

fn functions_that_swap(functions: &[Function]) -> Vec<bool> {
    let mut swaps = vec![false; functions.len()];
    // A compare-and-swap is at most a few calls deep in the function that stands for it.
    for _ in 0..4 {
        for (number, function) in functions.iter().enumerate().rev() {
            swaps[number] = function.insts().any(|inst| match inst.op {
                Op::Call(callee) => swaps[callee.0 as usize],
                op => matches!(op, Op::Atomic(_, AtomicOp::CompareSwap)),
            });
        }
    }
    swaps
}

impl CheckedKernel {
    /// For the middle of a sentence.
    pub(crate) fn title(&self) -> String {
        format!("{} `{}`", self.kernel().noun(), self.name)
    }

    pub fn new(name: Arc<str>, program: Arc<Program>, demangle: fn(&str) -> String, symbols: Vec<Symbol>) -> Self {
        let kernel = program.kernel();
        let insts = || program.functions().iter().flat_map(|optimized| optimized.function.insts());
        let mut accesses = FxHashMap::<_, Vec<_>>::default();
        for (number, optimized) in program.functions().iter().enumerate() {
            let is_listed = |at: &Position| at.inst().op.access().is_some() || matches!(at.inst().op, Op::Call(_));
            for at in positions(&optimized.function).filter(is_listed) {
                accesses.entry(at.inst().origin).or_default().push([number, at.block, at.index]);
            }
        }
        let (is_own, used_bytes, sources, anchors) = Default::default();
        Self {
            name,
            demangle,
            symbols,
            has_lines: kernel.written.iter().any(|written| written.location.is_some()),
            has_fences: insts().any(|inst| matches!(inst.op, Op::Fence(..))),
            sums_floats_in_tensor_memory: insts()
                .filter_map(|inst| match inst.op {
                    Op::TensorMemory(TensorMemoryOp { verb: Verb::Mma(product), .. }) => Some(product.kind != Kind::I8),
                    _ => None,
                })
                .min()
                .unwrap_or(false),
            has_mbarriers: insts().any(|inst| inst.op.access().is_some_and(|access| access.role == Role::Mbarrier)),
            waits_for_grid: insts().any(|inst| inst.op == Op::GridDependency(GridDependency::Wait)),
            partial_order: insts().filter_map(partial_order).max(),
            subword: SubwordAtomics::find(kernel),
            swaps: functions_that_swap(&kernel.functions),
            accesses,
            functions: kernel.functions.iter().map(|_| FunctionFacts::default()).collect(),
            is_own,
            used_bytes,
            sources,
            anchors,
            program: program.clone(),
        }
    }

    /// Each with the number of its function.
    fn accesses(&self, origin: Origin) -> impl Iterator<Item = (usize, Position<'_>)> {
        let found = self.accesses.get(&origin).into_iter().flatten();
        found.map(|&[number, block, index]| (number, Position { function: self.function(number), block, index }))
    }

    fn function(&self, number: usize) -> &Function {
        &self.program.functions()[number].function
    }

    fn loops(&self, function: usize) -> &LoopTree {
        self.functions[function].loops.get_or_init(|| LoopTree::of(&Graph::of(self.function(function))))
    }

    fn polls(&self, number: usize) -> impl Iterator<Item = Position<'_>> + Clone {
        let function = self.function(number);
        let is_poll = |at: &Position| {
            at.inst().op.access().is_some()
                && at.inst().polls()
                && self.loops(number).innermost(at.block).is_some()
                && self.direct_use(number, *at).polls
        };
        let find = || positions(function).filter(is_poll).map(|at| [at.block, at.index]).collect();
        self.functions[number].polls.get_or_init(find).iter().map(move |&[block, index]| Position {
            function,
            block,
            index,
        })
    }

    pub(crate) fn anchors(&self, pointers: Vec<u32>) -> Arc<Anchors> {
        let find = |pointers: &Vec<u32>| Arc::new(anchors::find(&self.program, pointers, &self.symbols));
        self.anchors.lock().entry(pointers).or_insert_with_key(find).clone()
    }

    pub(crate) fn is_amd(&self) -> bool {
        self.kernel().divergence == Divergence::Explicit
    }

    /// Whether the instruction is at a line of the user's own source, or was inlined into one.
    pub(crate) fn is_own(&self, origin: Origin) -> bool {
        let has_own_line = |written| source::own_lines([written].into_iter()).next().is_some();
        self.is_own.get_or_init(|| self.kernel().written.iter().map(has_own_line).collect()).get(origin.0 as usize)
            == Some(&true)
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        self.program.kernel()
    }

    /// The shared memory that cooperative groups reserve. Their accesses to it are not checked for races.
    pub(crate) fn reserved_shared(&self) -> Range<u64> {
        let kernel = self.kernel();
        if kernel.reserved_shared_bytes == 0 {
            0..0
        } else {
            kernel.declared_shared_bytes().into()..kernel.shared_bytes.into()
        }
    }

    /// `end` is that of its space.
    pub(crate) fn range_of(variable: &Variable, end: u64) -> Range<u64> {
        let start = variable.offset.into();
        start..variable.bytes.map_or(end, |bytes| start + u64::from(bytes)).max(start)
    }

    pub(crate) fn name_variable(&self, variable: &Variable, end: u64) -> String {
        self.name_symbol(&variable.symbol, &Self::range_of(variable, end))
    }

    pub(crate) fn name_symbol(&self, symbol: &str, range: &Range<u64>) -> String {
        let name = (self.demangle)(symbol);
        format!("`{}`, which has {}", name.rsplit("::").next().unwrap_or(&name), bytes(range.end - range.start))
    }

    pub(crate) fn shared_variable(&self, offset: u64, end: u64) -> Option<&Variable> {
        let mut variables =
            self.kernel().functions.iter().flat_map(|function| &function.variables).map(|(_, variable)| variable);
        variables.find(|variable| variable.space == Space::Shared && Self::range_of(variable, end).contains(&offset))
    }

    pub(crate) fn name_shared(&self, offset: u64, end: u64) -> String {
        match self.shared_variable(offset, end) {
            Some(variable) => {
                format!("byte {} of {}", offset - u64::from(variable.offset), self.name_variable(variable, end))
            }
            None => format!("byte {offset} of the block's {} of shared memory", bytes(end)),
        }
    }
}

//! Gives registers storage, reusing it by liveness so that the rows stay in the host's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use softwarp_ir::{Function, Inst, Op, Reg, RegClass};
use softwarp_opt::analysis::{Graph, Liveness};
use softwarp_opt::pipeline::interpreter::Optimized;

use super::Purpose;

/// The kinds of storage. Each has its own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterPool {
    /// Values that never outlast a segment. No waiting lane has anything in these rows.
    Transient,
    Vector,
    Mask,
    HoistedScalar,
    HoistedVector,
    HoistedMask,
}

const POOLS: usize = 6;
type Sizes = [u32; POOLS];

pub struct RegisterAllocation {
    pub functions: Vec<Assignment>,
    sizes: Sizes,
    pub entry_words: u32,
}

pub struct Assignment {
    /// By register. `None` for one that nothing mentions.
    pub places: Vec<Option<(RegisterPool, u32)>>,
    pub live: Liveness,
    /// Functions that can reach each other share this number.
    pub cycle: usize,
}

impl RegisterAllocation {
    pub fn new(functions: &[Optimized], purpose: Purpose) -> Self {
        let assign = |function| assign(function, purpose == Purpose::Debugged);
        let (mut assignments, own_sizes): (Vec<_>, Vec<_>) = functions.iter().map(assign).unzip();
        let calls = Graph::new(
            functions.iter().map(|caller| caller.function.insts().flat_map(|inst| callees(inst, functions))),
        );
        let mut order = calls.components(&calls.reverse_postorder());
        let unreached = {
            let mut reached = vec![false; functions.len()];
            order.iter().flatten().for_each(|function| reached[*function] = true);
            (0..functions.len()).filter(move |function| !reached[*function])
        };
        order.extend(unreached.map(|function| vec![function]));

        // A function's rows lie above those of its callers, and hoisted values share with nothing.
        let (mut sizes, mut ends) = (Sizes::default(), vec![Sizes::default(); functions.len()]);
        for (cycle, members) in order.iter().enumerate() {
            let above = members.iter().flat_map(|member| calls.predecessors(*member));
            let mut next = above
                .fold(Sizes::default(), |next, caller| std::array::from_fn(|pool| next[pool].max(ends[*caller][pool])));
            for &member in members {
                next[RegisterPool::Transient as usize] = 0;
                next[RegisterPool::HoistedScalar as usize..]
                    .copy_from_slice(&sizes[RegisterPool::HoistedScalar as usize..]);
                assignments[member].cycle = cycle;
                assignments[member]
                    .places
                    .iter_mut()
                    .flatten()
                    .for_each(|(pool, index)| *index += next[*pool as usize]);
                for pool in 0..POOLS {
                    next[pool] += own_sizes[member][pool];
                    sizes[pool] = sizes[pool].max(next[pool]);
                }
            }
            members.iter().for_each(|member| ends[*member] = next);
        }
        let entry_words = own_sizes[0][RegisterPool::Transient as usize] + own_sizes[0][RegisterPool::Vector as usize];
        Self { functions: assignments, sizes, entry_words }
    }

    pub fn size(&self, pool: RegisterPool) -> u32 {
        self.sizes[pool as usize]
    }
}

/// The functions that an instruction may call.
pub fn callees(inst: &Inst, functions: &[Optimized]) -> Vec<usize> {
    match inst.op {
        Op::Call(callee) => vec![callee.0 as usize],
        Op::CallIndirect => {
            (0..functions.len()).filter(|callee| functions[*callee].function.address.is_some()).collect()
        }
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy)]
struct Interval {
    start: usize,
    end: usize,
    transient: bool,
}

/// An instruction reads at one position and writes at the next, so a result may take the place of
/// a source that it outlives.
fn intervals(function: &Function, live: &Liveness) -> Vec<Option<Interval>> {
    let mut intervals = vec![None::<Interval>; function.regs.len()];
    let mut mention = |reg: Reg, at: usize, transient: bool| {
        let interval = intervals[reg.index()].get_or_insert(Interval { start: at, end: at, transient });
        (interval.end, interval.transient) = (at, interval.transient && transient);
    };
    function.params.iter().chain(&function.results).for_each(|reg| mention(*reg, 0, false));
    let mut at = 0;
    for (block, [entering, leaving]) in function.blocks.iter().zip(live.interval_ends()) {
        entering.into_iter().for_each(|reg| mention(reg, at, false));
        for inst in &block.insts {
            inst.reads().for_each(|reg| mention(reg, at + 1, !inst.op.ends_segment()));
            inst.writes().for_each(|reg| mention(reg, at + 2, !inst.op.ends_segment()));
            at += 2;
        }
        function.end_reads(block).chain(leaving).for_each(|reg| mention(reg, at + 1, false));
        at += 2;
    }
    intervals
}

/// A linear scan, with numbers from 0 in each pool.
fn assign(optimized: &Optimized, keeps_named: bool) -> (Assignment, Sizes) {
    let Optimized { function, hoisted } = optimized;
    let (live, mut places, mut sizes) = (Liveness::of(function), vec![None; function.regs.len()], Sizes::default());
    let mut fresh = |pool: RegisterPool| {
        sizes[pool as usize] += 1;
        sizes[pool as usize] - 1
    };
    for reg in hoisted.iter().flat_map(|(inst, _)| inst.writes()) {
        let pool = match function.regs[reg.index()] {
            RegClass::Scalar => RegisterPool::HoistedScalar,
            RegClass::Vector => RegisterPool::HoistedVector,
            RegClass::Mask => RegisterPool::HoistedMask,
        };
        places[reg.index()] = Some((pool, fresh(pool)));
    }

    let mut intervals = intervals(function, &live);
    for reg in function.names.iter().filter(|_| keeps_named).flat_map(|named| named.value.words()) {
        intervals[reg.index()] =
            intervals[reg.index()].map(|_| Interval { start: 0, end: usize::MAX, transient: false });
    }
    let mentioned = intervals.into_iter().enumerate().filter(|(reg, _)| places[*reg].is_none());
    let mut pending: Vec<(usize, Interval)> = mentioned.filter_map(|(reg, interval)| Some((reg, interval?))).collect();
    pending.sort_by_key(|(_, interval)| interval.start);
    let (mut free, mut occupied) = (<[Vec<u32>; POOLS]>::default(), BinaryHeap::new());
    for (reg, interval) in pending {
        while let Some(&Reverse((end, pool, index))) = occupied.peek()
            && end < interval.start
        {
            free[pool as usize].push(index);
            occupied.pop();
        }
        let pool = match function.regs[reg] {
            RegClass::Mask => RegisterPool::Mask,
            _ if interval.transient => RegisterPool::Transient,
            _ => RegisterPool::Vector,
        };
        let index = free[pool as usize].pop().unwrap_or_else(|| fresh(pool));
        occupied.push(Reverse((interval.end, pool as u8, index)));
        places[reg] = Some((pool, index));
    }
    (Assignment { places, live, cycle: 0 }, sizes)
}

//! IR-to-IR passes that do what `ptxas` does. None changes a result or a count.

mod advance;
mod aggregate;
mod hoist;
mod join;
mod merge;
mod unroll;
mod values;

use softwarp_ir::*;
use softwarp_opt as optimize;

use crate::marks::{self, Notes};
use crate::target::Target;

/// Gives a function whose blocks are those of the machine code, with tallies for its counts.
pub fn run(target: Target, function: &Function) -> (Function, Notes) {
    let (mut function, kernel) = (function.clone(), target.kernel);
    let notes = Notes::take(&mut function);
    // These leave the runs that `run` counts by.
    optimize::arrange(&mut function);
    optimize::simplify_in_place(kernel, &mut function);
    optimize::split(&mut function);
    marks::add_tallies(&mut function);

    join::chains(&mut function);
    straighten(kernel, &mut function);
    aggregate::atomics(target, &mut function);
    hoist::invariants(kernel, &mut function, &notes);
    join::branches(kernel, &mut function, &notes);
    if unroll::loops(target, &mut function, &notes) {
        optimize::simplify_in_place(kernel, &mut function);
        join::chains(&mut function);
    }
    straighten(kernel, &mut function);
    advance::loads(kernel, &mut function);
    (function, notes)
}

/// The work within blocks, which is worth repeating when they have grown.
fn straighten(kernel: &Kernel, function: &mut Function) {
    let tidy = |function: &mut Function| {
        optimize::simplify_in_place(kernel, function);
        optimize::clean_up(function);
    };
    softwarp_opt::webs::separate(function);
    tidy(function);
    values::share(function);
    tidy(function);
    if merge::accesses(function) {
        tidy(function);
    }
}

/// About how many machine instructions these will be.
fn size(kernel: &Kernel, insts: &[Inst], notes: &Notes) -> usize {
    let size = |inst: &Inst| match inst.op {
        _ if marks::is_mark(&inst.op) || notes.is_lane_arithmetic(inst) || kernel.fixed_offset(inst).is_some() => 0,
        Op::Alu(Alu::Mask(_) | Alu::Int(IntOp::MulWide, _) | Alu::Float(FloatOp::Neg | FloatOp::Abs, ..)) => 0,
        Op::Alu(Alu::Int(IntOp::Div | IntOp::Rem, _)) if inst.sources[1].constant().is_some() => 4,
        Op::Alu(Alu::Int(IntOp::Div | IntOp::Rem, _) | Alu::Float(FloatOp::Div | FloatOp::Sqrt, ..)) => 24,
        Op::Alu(Alu::Float(FloatOp::Approx(_) | FloatOp::DivApprox, _, mode)) if !mode.flush => 4,
        Op::Alu(Alu::Int(_, ty)) if ty.bits() == 64 && inst.sources.last().is_some_and(|b| b.constant().is_some()) => 2,
        _ => 1,
    };
    insts.iter().map(size).sum()
}

fn loads_from_afar(inst: &Inst) -> bool {
    matches!(inst.op, Op::Load { access: Access { space: Space::Global | Space::Generic, .. }, .. })
}

/// Appends instructions that each give one new register.
struct Writer<'a> {
    regs: &'a mut Vec<RegClass>,
    insts: &'a mut Vec<Inst>,
    origin: Origin,
}

impl Writer<'_> {
    fn fresh(&mut self, class: RegClass) -> Reg {
        self.regs.push(class);
        Reg(self.regs.len() as u32 - 1)
    }

    fn push(&mut self, class: RegClass, op: Op, sources: &[Source]) -> Reg {
        let dest = self.fresh(class);
        self.insts.push(Inst::new(op, &[dest.into()], sources, self.origin));
        dest
    }

    fn word(&mut self, op: Op, sources: &[Source]) -> Source {
        self.push(RegClass::Vector, op, sources).into()
    }

    fn int(&mut self, op: IntOp, sources: &[Source]) -> Source {
        self.word(Op::Alu(Alu::Int(op, IntType::U32)), sources)
    }

    fn compare(&mut self, relation: Relation, ty: IntType, a: Source, b: Source) -> Reg {
        self.push(RegClass::Mask, Op::Alu(Alu::Compare { relation, ty: Type::Int(ty), flush: false }), &[a, b])
    }
}

fn copy(dest: Reg, value: Word, origin: Origin) -> Inst {
    Inst::new(Op::Alu(Alu::Copy), &[dest.into()], &[value.into()], origin)
}

/// Whether it gives the same results for the same sources, wherever it stands.
fn is_movable(op: &Op) -> bool {
    op.is_pure() && !matches!(op, Op::ActiveMask | Op::Special(Special::Clock | Special::Timer))
}

//! Known-bits analysis: the bits that a register has wherever it is read, which can prove an address aligned.

use softwarp_ir::*;

use super::Liveness;
use super::dataflow::{self, Lattice};

/// `value` is zero outside `known`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub known: u32,
    pub value: u32,
}

impl Bits {
    fn new(known: u32, value: u32) -> Self {
        Self { known, value: value & known }
    }

    fn lowest(count: u32, value: u32) -> Self {
        Self::new(!u32::MAX.unbounded_shl(count), value)
    }

    pub fn zeros(self) -> u32 {
        self.known & !self.value
    }

    /// How many of the lowest bits are known.
    pub fn trailing_known(self) -> u32 {
        self.known.trailing_ones()
    }

    fn either(self, other: Self) -> Self {
        Self::new(self.known & other.known & !(self.value ^ other.value), self.value)
    }

    fn plus(self, other: Self) -> Self {
        Self::lowest(self.trailing_known().min(other.trailing_known()), self.value.wrapping_add(other.value))
    }

    fn times(self, other: Self) -> Self {
        let count = (self.trailing_known() + other.zeros().trailing_ones())
            .min(other.trailing_known() + self.zeros().trailing_ones());
        Self::lowest(count, self.value.wrapping_mul(other.value))
    }

    fn shifted_up(self, by: u32) -> Self {
        Self::new(!(!self.known << by), self.value << by)
    }
}

impl Lattice for Bits {
    fn join(&mut self, other: &Self) -> bool {
        dataflow::raise(self, self.either(*other))
    }
}

/// `None` for a register that nothing writes.
pub struct KnownBits(Vec<Option<Bits>>);

impl KnownBits {
    pub fn of(function: &Function) -> Self {
        let mut initial = vec![None; function.regs.len()];
        let unwritten = Liveness::of(function).live_in[0].to_vec();
        unwritten.iter().chain(&function.params).for_each(|reg| initial[reg.index()] = Some(Bits::default()));
        Self(dataflow::solve(initial, function.insts(), dataflow::sources, |inst, facts| {
            let mut first = first_result(facts, inst);
            inst.writes().for_each(|reg| facts.join(reg.index(), &Some(first.take().unwrap_or_default())));
        }))
    }

    pub fn word(&self, word: Word) -> Bits {
        bits_of(&self.0, word)
    }
}

fn bits_of(registers: &[Option<Bits>], word: Word) -> Bits {
    match word {
        Word::Imm(value) => Bits::new(u32::MAX, value),
        Word::Reg(reg) => registers.get(reg.index()).copied().flatten().unwrap_or_default(),
    }
}

/// The bits of the first word that an instruction writes.
fn first_result(registers: &[Option<Bits>], inst: &Inst) -> Option<Bits> {
    let source = |index: usize| bits_of(registers, inst.sources[index].lo);
    let amount = |index: usize| inst.sources[index].constant().filter(|by| *by < 32).map(|by| by as u32);
    let op = match inst.op {
        Op::Alu(Alu::Copy) => return Some(source(0)),
        Op::Alu(Alu::Select) => return Some(source(0).either(source(1))),
        Op::Alu(Alu::Convert(Conversion { from: Type::Int(_), to: Type::Int(_), mode, .. })) => {
            return (mode.clamp == Clamp::None).then(|| Bits::new(source(0).known & 0xff, source(0).value));
        }
        Op::Alu(Alu::Int(op, ty)) if ty.bits() >= 32 && inst.sources.len() > 1 => op,
        _ => return None,
    };
    let (a, b) = (source(0), source(1));
    Some(match op {
        IntOp::Add => a.plus(b),
        IntOp::Sub => Bits::lowest(a.trailing_known().min(b.trailing_known()), a.value.wrapping_sub(b.value)),
        IntOp::MulLow | IntOp::MulWide => a.times(b),
        IntOp::MadLow | IntOp::MadWide => a.times(b).plus(source(2)),
        IntOp::And => Bits::new(a.known & b.known | a.zeros() | b.zeros(), a.value & b.value),
        IntOp::Or => Bits::new(a.known & b.known | a.value | b.value, a.value | b.value),
        IntOp::Xor => Bits::new(a.known & b.known, a.value ^ b.value),
        IntOp::Shl => amount(1).map_or(Bits::lowest(a.zeros().trailing_ones(), 0), |by| a.shifted_up(by)),
        IntOp::Shr => Bits::new(a.known >> amount(1)?, a.value >> amount(1)?),
        IntOp::Insert => {
            let (field, a) = (!(u32::MAX << amount(3)?) << amount(2)?, a.shifted_up(amount(2)?));
            Bits::new(a.known & field | b.known & !field, a.value & field | b.value & !field)
        }
        _ => return None,
    })
}

//! The operations on general registers alone.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::{Assembler, FIRST_SCALAR, POINTER, ROWS, SCRATCH, STRIP_ROWS, address, emit, scalar};
use crate::allocate::{Instruction, Operand};
use crate::op::{Class, Condition, Load, Op, ScalarOp, Store};

impl Assembler {
    /// Says whether it is one of these.
    pub(super) fn scalar_instruction(&mut self, inst: &Instruction) -> bool {
        let (dest, source, exit) = (FIRST_SCALAR + inst.dest, |at: usize| scalar(inst.sources[at]), self.exit);
        match (inst.op, inst.class) {
            (Op::Number(number), _) => self.load_number(dest, number),
            (Op::StripOffset, _) => emit!(self ; sub X(dest), X(STRIP_ROWS), X(ROWS)),
            (Op::Read(home), Class::Scalar) => self.load_scalar(dest, address(home), 8),
            (Op::Write(home), Class::Scalar) => self.store_scalar(source(0), address(home), 8),
            (Op::Copy, Class::Scalar) => emit!(self ; mov X(dest), X(source(0))),
            (Op::Scalar(op), _) => self.arithmetic(op, dest, &inst.sources),
            (Op::Lane, _) => {
                let words = self.pointer(address(inst.sources[0].home()));
                emit!(self ; ldr W(dest), [XSP(words), X(source(1)), lsl 2]);
            }
            (Op::Pair(number), _) => {
                let (base, offset) = address(inst.sources[0].home());
                self.load_scalar(dest, (base, offset + 8 * i32::from(number)), 8);
            }
            (Op::Load(Load::Scalar(bytes), offset), _) => self.load_scalar(dest, (source(0), offset), bytes),
            (Op::Store(Store::Scalar(bytes), offset), _) => self.store_scalar(source(1), (source(0), offset), bytes),
            (Op::Prefetch(offset), _) => {
                let pointer = self.pointer((source(0), offset));
                emit!(self ; prfm 0, [XSP(pointer), xzr]);
            }
            (Op::Exit(Condition::AnyBit(bits)), _) => {
                self.load_number(SCRATCH, bits.into());
                emit!(self ; tst X(source(0)), X(SCRATCH) ; b.ne =>exit);
            }
            (Op::Exit(Condition::NotBelow), _) => emit!(self ; cmp X(source(0)), X(source(1)) ; b.hs =>exit),
            (Op::Exit(Condition::Outside { first, count }), _) => {
                self.add(SCRATCH, source(0), (first.wrapping_neg() as i32).into());
                self.load_number(POINTER, count.into());
                emit!(self ; cmp W(SCRATCH), W(POINTER) ; b.hs =>exit);
            }
            _ => return false,
        }
        true
    }

    fn load_scalar(&mut self, dest: u8, address: (u8, i32), bytes: u8) {
        let (base, offset) = self.scaled(address, bytes.into(), 1);
        match bytes {
            1 => emit!(self ; ldrb W(dest), [XSP(base), offset]),
            2 => emit!(self ; ldrh W(dest), [XSP(base), offset]),
            4 => emit!(self ; ldr W(dest), [XSP(base), offset]),
            _ => emit!(self ; ldr X(dest), [XSP(base), offset]),
        }
    }

    pub(super) fn store_scalar(&mut self, source: u8, address: (u8, i32), bytes: u8) {
        let (base, offset) = self.scaled(address, bytes.into(), 1);
        match bytes {
            1 => emit!(self ; strb W(source), [XSP(base), offset]),
            2 => emit!(self ; strh W(source), [XSP(base), offset]),
            4 => emit!(self ; str W(source), [XSP(base), offset]),
            _ => emit!(self ; str X(source), [XSP(base), offset]),
        }
    }

    fn arithmetic(&mut self, op: ScalarOp, dest: u8, sources: &[Operand]) {
        let a = scalar(sources[0]);
        let b = match (op, sources[sources.len() - 1]) {
            (ScalarOp::Add, Operand::Number(number)) => return self.add(dest, a, number as i64),
            (_, Operand::Number(number)) => {
                self.load_number(SCRATCH, number);
                SCRATCH
            }
            (_, b) => scalar(b),
        };
        match op {
            ScalarOp::Add => emit!(self ; add X(dest), X(a), X(b)),
            ScalarOp::Sub => emit!(self ; sub X(dest), X(a), X(b)),
            ScalarOp::Mul => emit!(self ; mul X(dest), X(a), X(b)),
            ScalarOp::And => emit!(self ; and X(dest), X(a), X(b)),
            ScalarOp::Or => emit!(self ; orr X(dest), X(a), X(b)),
            ScalarOp::Positive => emit!(self ; bic X(dest), X(a), X(a), asr 63),
            ScalarOp::Shl(amount) => emit!(self ; orr X(dest), xzr, X(a), lsl u32::from(amount)),
            ScalarOp::Shr(amount) => emit!(self ; orr X(dest), xzr, X(a), lsr u32::from(amount)),
            ScalarOp::ZeroExtend => emit!(self ; mov W(dest), W(a)),
            ScalarOp::SignExtend => emit!(self ; sxtw X(dest), W(a)),
            ScalarOp::LowestBit => emit!(self ; rbit X(dest), X(a) ; clz X(dest), X(dest)),
            ScalarOp::HighestBit => emit!(self ; clz X(dest), X(a) ; eor XSP(dest), X(dest), 63),
            ScalarOp::PopCount => {
                emit!(self ; fmov d31, X(a) ; cnt v31.b8, v31.b8 ; addv b31, v31.b8 ; fmov W(dest), s31)
            }
        }
    }
}

//! The operations on general registers alone.

use iced_x86::{Code, Instruction as Machine, MemoryOperand, Register};

use super::{Assembler, Place, ROWS, SCALARS, SCRATCH, STRIP_ROWS, encode, low_word, pointed, scalar};
use crate::allocate::{Instruction, Operand};
use crate::op::{Class, Condition, Home, Load, Op, ScalarOp, Store};

impl Assembler {
    /// Says whether it is one of these.
    pub(super) fn scalar_instruction(&mut self, inst: &Instruction) -> bool {
        let (dest, source) = (|| SCALARS[usize::from(inst.dest)], |at: usize| scalar(inst.sources[at]));
        match (inst.op, inst.class) {
            (Op::Number(number), _) => self.load_number(dest(), number),
            (Op::StripOffset, _) => {
                self.copy(dest(), STRIP_ROWS);
                encode!(self, with2 Code::Sub_r64_rm64, dest(), ROWS);
            }
            (Op::Read(home), Class::Scalar) => encode!(self, with2 Code::Mov_r64_rm64, dest(), self.address(home)),
            (Op::Write(home), Class::Scalar) => encode!(self, with2 Code::Mov_rm64_r64, self.address(home), source(0)),
            (Op::Copy, Class::Scalar) => {
                encode!(self, with2 Code::Mov_r64_rm64, dest(),; @ self.scalar_place(inst.sources[0]))
            }
            (Op::Scalar(op), _) => self.arithmetic(op, dest(), &inst.sources),
            (Op::Lane, _) => {
                let home = inst.sources[0].home();
                let word = MemoryOperand { index: source(1), scale: 4, ..self.address(home) };
                encode!(self, with2 Code::Mov_r32_rm32, low_word(dest()), word);
            }
            (Op::Pair(number), _) => {
                let home = inst.sources[0].home();
                let pair = self.address(Home { offset: home.offset + 8 * i32::from(number), ..home });
                encode!(self, with2 Code::Mov_r64_rm64, dest(), pair);
            }
            (Op::Load(Load::Scalar(bytes), offset), _) => {
                let (code, dest) = match bytes {
                    1 => (Code::Movzx_r32_rm8, low_word(dest())),
                    2 => (Code::Movzx_r32_rm16, low_word(dest())),
                    4 => (Code::Mov_r32_rm32, low_word(dest())),
                    _ => (Code::Mov_r64_rm64, dest()),
                };
                encode!(self, with2 code, dest, pointed(inst, offset));
            }
            (Op::Store(Store::Scalar(bytes), offset), _) => {
                self.copy(SCRATCH, source(1));
                let (code, value) = match bytes {
                    1 => (Code::Mov_rm8_r8, Register::AL),
                    2 => (Code::Mov_rm16_r16, Register::AX),
                    4 => (Code::Mov_rm32_r32, Register::EAX),
                    _ => (Code::Mov_rm64_r64, Register::RAX),
                };
                encode!(self, with2 code, pointed(inst, offset), value);
            }
            (Op::Prefetch(offset), _) => encode!(self, with1 Code::Prefetcht0_m8, pointed(inst, offset)),
            (Op::Exit(Condition::AnyBit(bits)), _) => {
                encode!(self, with2 Code::Test_rm32_imm32, low_word(source(0)), u32::from(bits));
                self.exit(Code::Jne_rel32_64);
            }
            (Op::Exit(Condition::NotBelow), _) => {
                encode!(self, with2 Code::Cmp_r64_rm64, source(0),; @ self.scalar_place(inst.sources[1]));
                self.exit(Code::Jae_rel32_64);
            }
            (Op::Exit(Condition::Outside { first, count }), _) => {
                let rank = MemoryOperand::with_base_displ(source(0), (first.wrapping_neg() as i32).into());
                encode!(self, with2 Code::Lea_r32_m, low_word(SCRATCH), rank);
                encode!(self, with2 Code::Cmp_rm32_imm32, low_word(SCRATCH), count);
                self.exit(Code::Jae_rel32_64);
            }
            _ => return false,
        }
        true
    }

    fn load_number(&mut self, dest: Register, number: u64) {
        match u32::try_from(number) {
            Ok(word) => encode!(self, with2 Code::Mov_r32_imm32, low_word(dest), word),
            Err(_) => encode!(self, with2 Code::Mov_r64_imm64, dest, number),
        }
    }

    fn copy(&mut self, dest: Register, source: Register) {
        if dest != source {
            encode!(self, with2 Code::Mov_r64_rm64, dest, source);
        }
    }

    fn scalar_place(&mut self, operand: Operand) -> Place {
        match operand {
            Operand::Register(_) => scalar(operand).into(),
            Operand::Memory(home) => self.address(home).into(),
            Operand::Number(number) => {
                self.load_number(SCRATCH, number);
                SCRATCH.into()
            }
        }
    }

    fn arithmetic(&mut self, op: ScalarOp, dest: Register, sources: &[Operand]) {
        let (a, number) = (scalar(sources[0]), sources.get(1).copied().and_then(small));
        let [general, immediate] = match (op, number) {
            (ScalarOp::Add, Some(number)) => {
                return encode!(self, with2 Code::Lea_r64_m, dest, MemoryOperand::with_base_displ(a, number.into()));
            }
            (ScalarOp::Mul, Some(number)) => return encode!(self, with3 Code::Imul_r64_rm64_imm32, dest, a, number),
            (ScalarOp::Add, _) => [Code::Add_r64_rm64; 2],
            (ScalarOp::Mul, _) => [Code::Imul_r64_rm64; 2],
            (ScalarOp::Sub, _) => [Code::Sub_r64_rm64, Code::Sub_rm64_imm32],
            (ScalarOp::And, _) => [Code::And_r64_rm64, Code::And_rm64_imm32],
            (ScalarOp::Or, _) => [Code::Or_r64_rm64, Code::Or_rm64_imm32],
            (ScalarOp::Shl(amount) | ScalarOp::Shr(amount), _) => {
                self.copy(dest, a);
                let code = if op == ScalarOp::Shl(amount) { Code::Shl_rm64_imm8 } else { Code::Shr_rm64_imm8 };
                return encode!(self, with2 code, dest, u32::from(amount));
            }
            (ScalarOp::ZeroExtend, _) => return encode!(self, with2 Code::Mov_r32_rm32, low_word(dest), low_word(a)),
            (ScalarOp::SignExtend, _) => return encode!(self, with2 Code::Movsxd_r64_rm32, dest, low_word(a)),
            (ScalarOp::LowestBit, _) => return encode!(self, with2 Code::Tzcnt_r64_rm64, dest, a),
            (ScalarOp::PopCount, _) => return encode!(self, with2 Code::Popcnt_r64_rm64, dest, a),
            (ScalarOp::Positive, _) => {
                self.copy(dest, a);
                self.load_number(SCRATCH, 0);
                encode!(self, with2 Code::Test_rm64_r64, dest, dest);
                return encode!(self, with2 Code::Cmovs_r64_rm64, dest, SCRATCH);
            }
            (ScalarOp::HighestBit, _) => {
                encode!(self, with2 Code::Lzcnt_r64_rm64, dest, a);
                return encode!(self, with2 Code::Xor_rm64_imm8, dest, 63);
            }
        };
        let overwrites_b = dest != a && matches!(sources[1], Operand::Register(_)) && scalar(sources[1]) == dest;
        let result = if overwrites_b { SCRATCH } else { dest };
        self.copy(result, a);
        match number {
            Some(number) => encode!(self, with2 immediate, result, number),
            None => encode!(self, with2 general, result,; @ self.scalar_place(sources[1])),
        }
        self.copy(dest, result);
    }
}

/// A number that an instruction can hold.
fn small(operand: Operand) -> Option<i32> {
    if let Operand::Number(number) = operand { i32::try_from(number as i64).ok() } else { None }
}

//! x86-64 with AVX2 or AVX-512: a routine's frame, its loops and its exits.

mod scalar;
mod vector;

use iced_x86::{Code, Encoder, Instruction as Machine, MemoryOperand, Register};

use crate::allocate::{Instruction, Operand, RegisterFiles};
use crate::code::PAGE_BYTES;
use crate::op::{Area, Class, FloatOp, Home, IntegerOp, Op, Precision};
use crate::pool::{Pool, Words};
use crate::routine::{Repeat, Routine, Stretch};

// The first three are the arguments.
const ROWS: Register = Register::RDI;
const MASKS: Register = Register::RSI;
const FRAME: Register = Register::RDX;
/// The strips that are still to do, and the current one's number and its rows.
const PENDING: Register = Register::R8;
const STRIP: Register = Register::R9;
const STRIP_ROWS: Register = Register::R10;
const POOL: Register = Register::R11;
const SCRATCH: Register = Register::RAX;
/// All but the first are the caller's.
const SCALARS: [Register; 6] =
    [Register::RCX, Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];

/// The last two vector registers and the last mask register are left as scratch.
pub fn register_files(width: usize) -> RegisterFiles {
    let (vectors, masks) = if width == 16 { (30, 6) } else { (14, 0) };
    RegisterFiles { scalars: SCALARS.len() as u8, vectors, masks, reads_memory }
}

fn reads_memory(op: Op, at: usize) -> bool {
    match op {
        Op::Float(FloatOp::Round, ..) | Op::Copy | Op::FirstLane => true,
        // An instruction with a rounding of its own has only registers.
        Op::Float(op, precision, softwarp_ir::Rounding::NearestEven) => {
            at == 1 || op == FloatOp::Sqrt || at == 2 && precision == Precision::Single
        }
        Op::Integer(op) => at == 1 && !matches!(op, IntegerOp::MulHigh { .. }),
        Op::Scalar(_) | Op::Exit(_) | Op::Shift(_) | Op::Compare(..) | Op::CompareDoubles(_) | Op::Select => at == 1,
        _ => false,
    }
}

/// A register, or memory.
#[derive(Clone, Copy)]
enum Place {
    Register(Register),
    Memory(MemoryOperand),
}

impl From<Register> for Place {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<MemoryOperand> for Place {
    fn from(memory: MemoryOperand) -> Self {
        Self::Memory(memory)
    }
}

/// Encodes an instruction. The operand after `@` is a [`Place`].
macro_rules! encode {
    ($self:ident, $with:ident $code:expr, $($before:expr,)* ; @ $place:expr $(, $after:expr)*) => {{
        let machine = match Place::from($place) {
            Place::Register(place) => Machine::$with($code, $($before,)* place $(, $after)*),
            Place::Memory(place) => Machine::$with($code, $($before,)* place $(, $after)*),
        };
        $self.push(machine)
    }};
    ($self:ident, $with:ident $code:expr $(, $operand:expr)*) => {{
        let machine = Machine::$with($code $(, $operand)*);
        $self.push(machine)
    }};
}
use encode;

struct Assembler {
    encoder: Encoder,
    length: usize,
    pool: Pool,
    /// Whether the current stretch is in AVX-512.
    wide: bool,
    /// The ends of the current stretch's jumps to its exit.
    exits: Vec<usize>,
    /// For each jump or address of 32 bits, its end and what it leads to.
    links: Vec<(usize, usize)>,
}

/// Gives a function and then its constants, in a multiple of a vector's size, unless a jump would not reach.
pub fn assemble(routine: Routine) -> Option<Vec<u8>> {
    let (length, wide, exits, links) = Default::default();
    let mut this = Assembler { encoder: Encoder::new(64), length, pool: routine.pool.take(), wide, exits, links };
    let all = routine.stretches.iter().flat_map(|stretch| stretch.before.iter().chain(&stretch.each_strip));
    let last_scalar = all.filter(|inst| inst.class == Class::Scalar).map(|inst| inst.dest).max().unwrap_or(0);
    let saved = &SCALARS[1..=last_scalar.into()];
    let all_strips = Home { area: Area::Stack, offset: routine.stack_bytes() };

    saved.iter().for_each(|register| encode!(this, with1 Code::Push_r64, *register));
    this.enter(routine.stack_bytes() as usize + size_of::<Words>());
    encode!(this, with2 Code::Mov_rm64_r64, this.address(all_strips), Register::RCX);
    encode!(this, with2 Code::Lea_r64_m, POOL, MemoryOperand::with_base_displ(Register::RIP, 0));
    let pool_address = this.length;
    let mut exits = Vec::new();
    for stretch in &routine.stretches {
        this.wide = routine.target.width(stretch.repeat) == 16;
        this.stretch(stretch, all_strips);
        exits.push((std::mem::take(&mut this.exits), stretch.groups().0));
    }
    encode!(this, with2 Code::Xor_r32_rm32, Register::EAX, Register::EAX);
    let end = this.length;
    this.push(Ok(Machine::with(Code::VEX_Vzeroupper)));
    this.push(Ok(Machine::with(Code::Leaveq)));
    saved.iter().rev().for_each(|register| encode!(this, with1 Code::Pop_r64, *register));
    this.push(Ok(Machine::with(Code::Retnq)));

    for ((jumps, group), stretch) in exits.into_iter().zip(0u64..).filter(|((jumps, _), _)| !jumps.is_empty()) {
        jumps.into_iter().for_each(|jump| this.land(jump));
        encode!(this, with2 Code::Mov_r64_imm64, Register::RAX, stretch << 32);
        encode!(this, with3 Code::Imul_r64_rm64_imm8, PENDING, PENDING, group as i32);
        encode!(this, with2 Code::Or_r64_rm64, Register::RAX, PENDING);
        let jump = this.jump(Code::Jmp_rel32_64);
        this.links.push((jump, end));
    }
    let mut bytes = this.encoder.take_buffer();
    bytes.resize(bytes.len().next_multiple_of(size_of::<Words>()), 0);
    for (end, target) in this.links.into_iter().chain([(pool_address, bytes.len())]) {
        bytes[end - 4..end].copy_from_slice(&i32::try_from(target as isize - end as isize).ok()?.to_le_bytes());
    }
    bytes.extend(this.pool.bytes());
    Some(bytes)
}

impl Assembler {
    fn push(&mut self, machine: Result<Machine, iced_x86::IcedError>) {
        let encoded = machine.and_then(|machine| self.encoder.encode(&machine, self.length as u64));
        self.length += encoded.expect("each instruction has operands of its own kinds");
    }

    /// Gives the end of a jump whose target is set later.
    fn jump(&mut self, code: Code) -> usize {
        self.push(Machine::with_branch(code, 0));
        self.length
    }

    fn land(&mut self, jump: usize) {
        self.links.push((jump, self.length));
    }

    fn exit(&mut self, code: Code) {
        let jump = self.jump(code);
        self.exits.push(jump);
    }

    /// Takes stack a page at a time, so that it cannot step over the thread's guard page.
    fn enter(&mut self, bytes: usize) {
        encode!(self, with1 Code::Push_r64, Register::RBP);
        encode!(self, with2 Code::Mov_r64_rm64, Register::RBP, Register::RSP);
        encode!(self, with2 Code::And_rm64_imm8, Register::RSP, -(size_of::<Words>() as i32));
        for taken in (0..bytes).step_by(PAGE_BYTES) {
            if taken > 0 {
                encode!(self, with2 Code::Mov_rm64_r64, MemoryOperand::with_base(Register::RSP), SCRATCH);
            }
            encode!(self, with2 Code::Sub_rm64_imm32, Register::RSP, (bytes - taken).min(PAGE_BYTES) as i32);
        }
    }

    fn stretch(&mut self, stretch: &Stretch, all_strips: Home) {
        encode!(self, with2 Code::Mov_r32_imm32, low_word(PENDING), stretch.groups().1);
        encode!(self, with2 Code::And_r64_rm64, PENDING, self.address(all_strips));
        stretch.before.iter().for_each(|inst| self.instruction(inst));
        if stretch.repeat == Repeat::Once || stretch.each_strip.is_empty() {
            return;
        }
        let start = self.length;
        encode!(self, with2 Code::Tzcnt_r64_rm64, STRIP, PENDING);
        encode!(self, with3 Code::Imul_r64_rm64_imm8, STRIP_ROWS, STRIP, if self.wide { 64 } else { 32 });
        encode!(self, with2 Code::Add_r64_rm64, STRIP_ROWS, ROWS);
        stretch.each_strip.iter().for_each(|inst| self.instruction(inst));
        encode!(self, with2 Code::VEX_Blsr_r64_rm64, PENDING, PENDING);
        let jump = self.jump(Code::Jne_rel32_64);
        self.links.push((jump, start));
    }

    fn instruction(&mut self, inst: &Instruction) {
        let skip = inst.only_if.map(|condition| {
            let condition = SCALARS[usize::from(condition)];
            encode!(self, with2 Code::Test_rm64_r64, condition, condition);
            self.jump(Code::Je_rel32_64)
        });
        if !self.scalar_instruction(inst) {
            self.vector_instruction(inst);
        }
        skip.into_iter().for_each(|jump| self.land(jump));
    }

    fn address(&self, Home { area, offset }: Home) -> MemoryOperand {
        let base = match area {
            Area::Rows => ROWS,
            Area::Masks => MASKS,
            Area::Frame => FRAME,
            Area::StripRows => STRIP_ROWS,
            Area::Stack => Register::RSP,
            Area::Pool => POOL,
            Area::StripMasks => {
                let bytes = if self.wide { 2 } else { 1 };
                return MemoryOperand::with_base_index_scale_displ_size(MASKS, STRIP, bytes, offset.into(), 1);
            }
        };
        MemoryOperand::with_base_displ(base, offset.into())
    }
}

fn scalar(operand: Operand) -> Register {
    SCALARS[usize::from(operand.register())]
}

/// What a load or a store accesses.
fn pointed(inst: &Instruction, offset: i32) -> MemoryOperand {
    MemoryOperand::with_base_displ(scalar(inst.sources[0]), offset.into())
}

/// The low 32 bits of a register of 64.
fn low_word(register: Register) -> Register {
    Register::EAX + (register as u32 - Register::RAX as u32)
}

//! AArch64 with NEON: a routine's frame, its loops and its exits.

mod scalar;
mod vector;

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};

use crate::allocate::{Instruction, Operand, RegisterFiles};
use crate::code::PAGE_BYTES;
use crate::op::{Area, Home};
use crate::pool::{Pool, Words};
use crate::routine::{Repeat, Routine, Stretch};

// The first four are the arguments.
const ROWS: u8 = 0;
const MASKS: u8 = 1;
const FRAME: u8 = 2;
const STRIPS: u8 = 3;
/// The strips that are still to do, and the current one's masks and rows.
const PENDING: u8 = 4;
const STRIP_MASKS: u8 = 5;
const STRIP_ROWS: u8 = 6;
const POOL: u8 = 7;
const FIRST_SCALAR: u8 = 8;
/// For an address, and for anything else.
const POINTER: u8 = 16;
const SCRATCH: u8 = 17;
const STACK: u8 = 31;

/// A vector is two registers, and the last two such pairs are left as scratch.
pub fn register_files(_width: usize) -> RegisterFiles {
    RegisterFiles { scalars: 8, vectors: 14, masks: 0, reads_memory: |_, _| false }
}

macro_rules! emit {
    ($self:ident $($code:tt)*) => { dynasmrt::dynasm!($self.code ; .arch aarch64 $($code)*) };
}
use emit;

struct Assembler {
    code: VecAssembler<Aarch64Relocation>,
    pool: Pool,
    /// The current stretch's.
    exit: DynamicLabel,
}

/// Gives a function and then its constants, in a multiple of a vector's size, unless a branch would not reach.
pub fn assemble(routine: Routine) -> Option<Vec<u8>> {
    let mut code = VecAssembler::new(0);
    let exit = code.new_dynamic_label();
    let mut this = Assembler { code, pool: routine.pool.take(), exit };
    let stack_bytes = routine.stack_bytes() as usize;
    emit!(this
        ; stp d8, d9, [sp, -64]!
        ; stp d10, d11, [sp, 16]
        ; stp d12, d13, [sp, 32]
        ; stp d14, d15, [sp, 48]
        ; adr X(POOL), ->pool
    );
    // A page at a time, so that it cannot step over the thread's guard page.
    for taken in (0..stack_bytes).step_by(PAGE_BYTES) {
        this.add(STACK, STACK, -((stack_bytes - taken).min(PAGE_BYTES) as i64));
        emit!(this ; str xzr, [sp]);
    }
    let exits: Vec<_> = routine.stretches.iter().map(|stretch| (this.stretch(stretch), stretch.groups().0)).collect();
    emit!(this ; mov x0, xzr ; ->end:);
    this.add(STACK, STACK, stack_bytes as i64);
    emit!(this
        ; ldp d14, d15, [sp, 48]
        ; ldp d12, d13, [sp, 32]
        ; ldp d10, d11, [sp, 16]
        ; ldp d8, d9, [sp], 64
        ; ret
    );
    for ((exit, group), stretch) in exits.into_iter().zip(0u64..) {
        emit!(this ; =>exit);
        this.load_number(0, stretch << 32);
        this.load_number(SCRATCH, group.into());
        emit!(this ; madd x0, X(PENDING), X(SCRATCH), x0 ; b ->end);
    }
    emit!(this ; .align size_of::<Words>() ; ->pool:);
    this.code.extend(this.pool.bytes());
    this.code.finalize().ok()
}

impl Assembler {
    /// Gives the label of its exit.
    fn stretch(&mut self, stretch: &Stretch) -> DynamicLabel {
        self.exit = self.code.new_dynamic_label();
        self.load_number(PENDING, stretch.groups().1.into());
        emit!(self ; and X(PENDING), X(PENDING), X(STRIPS));
        stretch.before.iter().for_each(|inst| self.instruction(inst));
        if stretch.repeat != Repeat::Once && !stretch.each_strip.is_empty() {
            emit!(self
                ; strip:
                ; rbit X(SCRATCH), X(PENDING)
                ; clz X(SCRATCH), X(SCRATCH)
                ; add X(STRIP_MASKS), X(MASKS), X(SCRATCH)
                ; add X(STRIP_ROWS), X(ROWS), X(SCRATCH), lsl 5
            );
            stretch.each_strip.iter().for_each(|inst| self.instruction(inst));
            emit!(self ; sub XSP(SCRATCH), XSP(PENDING), 1 ; ands X(PENDING), X(PENDING), X(SCRATCH) ; b.ne <strip);
        }
        self.exit
    }

    fn instruction(&mut self, inst: &Instruction) {
        if let Some(condition) = inst.only_if {
            emit!(self ; cbz X(FIRST_SCALAR + condition), >skipped);
        }
        if !self.scalar_instruction(inst) {
            self.vector_instruction(inst);
        }
        if inst.only_if.is_some() {
            emit!(self ; skipped:);
        }
    }

    fn load_number(&mut self, dest: u8, number: u64) {
        emit!(self ; movz X(dest), number as u32 & 0xffff);
        for shift in [16, 32, 48].into_iter().filter(|shift| number >> shift & 0xffff != 0) {
            emit!(self ; movk X(dest), (number >> shift) as u32 & 0xffff, lsl shift);
        }
    }

    /// Either register may be the stack pointer.
    fn add(&mut self, dest: u8, source: u8, number: i64) {
        match number {
            0..4096 => emit!(self ; add XSP(dest), XSP(source), number as u32),
            -4095..0 => emit!(self ; sub XSP(dest), XSP(source), -number as u32),
            _ => {
                self.load_number(POINTER, number as u64);
                emit!(self ; add XSP(dest), XSP(source), X(POINTER));
            }
        }
    }

    /// A register that holds the sum.
    fn pointer(&mut self, (base, offset): (u8, i32)) -> u8 {
        if offset == 0 {
            return base;
        }
        self.add(POINTER, base, offset.into());
        POINTER
    }

    /// A base and an offset that `ldr` and `str` can hold, for `count` accesses of `bytes` in a row.
    fn scaled(&mut self, (base, offset): (u8, i32), bytes: i32, count: i32) -> (u8, u32) {
        let fits = offset % bytes == 0 && (0..=4096 - count).contains(&(offset / bytes));
        if fits { (base, offset as u32) } else { (self.pointer((base, offset)), 0) }
    }
}

/// A base register and an offset.
fn address(Home { area, offset }: Home) -> (u8, i32) {
    let base = match area {
        Area::Rows => ROWS,
        Area::Masks => MASKS,
        Area::Frame => FRAME,
        Area::StripRows => STRIP_ROWS,
        Area::StripMasks => STRIP_MASKS,
        Area::Stack => STACK,
        Area::Pool => POOL,
    };
    (base, offset)
}

fn scalar(operand: Operand) -> u8 {
    FIRST_SCALAR + operand.register()
}

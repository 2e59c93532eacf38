//! The stack in local memory. It grows upwards, and a callee gets its top as a last parameter.

use softwarp_ir::{Access, Alu, Dest, IntOp, Op, Origin, Reg, Space};

use super::function::{Lowered, Lowering};
use crate::error::{Result, malformed, unsupported};
use crate::limits;
use crate::syntax::Ty;
use softwarp_ir::build::{Builder, imm, low};

/// The top of the stack is always a multiple of this.
const STACK_ALIGN: u32 = 16;

pub(super) struct Frame {
    pub base: Dest,
    pub top: Dest,
    bytes: u32,
    align: u32,
    uses_alloca: bool,
}

impl Frame {
    pub fn new(code: &mut Builder) -> Self {
        Self { base: code.temp(32), top: code.temp(32), bytes: 0, align: STACK_ALIGN, uses_alloca: false }
    }

    pub fn allocate(&mut self, bytes: u64, align: u32, at: usize) -> Result<u32> {
        let offset = self.bytes.next_multiple_of(align);
        if u64::from(offset) + bytes > limits::ON_CHIP_BYTES {
            return unsupported(at, format!("local memory is past the limit of {} bytes", limits::ON_CHIP_BYTES));
        }
        (self.bytes, self.align) = (offset + bytes as u32, self.align.max(align));
        Ok(offset)
    }

    /// Sets `base` and `top` at the start of a finished function, now that the frame's size is known.
    pub fn add_prologue(&self, code: &mut Builder, is_kernel: bool) {
        let mut prologue = Builder::new("", Origin(code.function.blocks[0].written.start));
        std::mem::swap(&mut prologue.function.regs, &mut code.function.regs);
        let mut base = imm(0);
        if !is_kernel {
            let param = prologue.temp(32);
            code.function.params.push(param.lo);
            base = if self.align > STACK_ALIGN { prologue.round_up(param.into(), self.align) } else { param.into() };
        }
        prologue.assign(self.base, base);
        let top = prologue.offset(base, self.bytes.next_multiple_of(STACK_ALIGN).into());
        prologue.assign(self.top, top);
        code.function.blocks[0].insts.splice(..0, std::mem::take(&mut prologue.block().insts));
        code.function.regs = prologue.function.regs;
    }
}

/// The local memory of the deepest chain of calls that does not recurse, and whether more may be needed.
pub(super) fn stack_needs(functions: &[Lowered]) -> (u64, bool) {
    let mut dynamic = functions.iter().any(|function| function.frame.uses_alloca);
    let mut needs: Vec<Option<u64>> = vec![None; functions.len()];
    let mut entered = vec![false; functions.len()];
    entered[0] = true;
    let mut path = vec![(0, functions[0].callees.iter())];
    while let Some((index, callees)) = path.last_mut() {
        let index = *index;
        if let Some(callee) = callees.next().map(|id| id.0 as usize) {
            if !std::mem::replace(&mut entered[callee], true) {
                path.push((callee, functions[callee].callees.iter()));
            } else if needs[callee].is_none() {
                dynamic = true;
            }
            continue;
        }
        let Lowered { frame, callees, .. } = &functions[index];
        let deepest = callees.iter().filter_map(|id| needs[id.0 as usize]).max().unwrap_or(0);
        let padding = if index == 0 { 0 } else { frame.align - STACK_ALIGN };
        let own = if deepest == 0 { frame.bytes } else { frame.bytes.next_multiple_of(STACK_ALIGN) };
        needs[index] = Some(u64::from(padding + own) + deepest);
        path.pop();
    }
    (needs[0].unwrap_or(0), dynamic)
}

impl Lowering<'_, '_> {
    pub fn store_frame(&mut self, offset: u32, words: &[Reg]) {
        for (offset, &word) in (offset..).step_by(4).zip(words) {
            self.code.effect(Op::Store(frame_word(offset)), &[], &[self.frame.base.into(), word.into()]);
        }
    }

    pub fn load_frame(&mut self, offset: u32, words: &[Reg]) {
        for (offset, &word) in (offset..).step_by(4).zip(words) {
            let load = Op::Load { access: frame_word(offset), signed: false };
            self.code.effect(load, &[word.into()], &[self.frame.base.into()]);
        }
    }

    pub fn alloca(&mut self) -> Result<()> {
        let ty = self.ty(&[Ty::U32, Ty::U64])?;
        let ([pointer, size], align) = self.operands_and_optional()?;
        let (pointer, size) = (self.dest(pointer, ty)?, self.source(size, ty)?);
        let align = align.map_or(Ok(0), |align| self.literal(align))?;
        if !(align == 0 || align.is_power_of_two()) || align > limits::ALIGNMENT {
            return malformed(self.opcode.at, format!("an alignment is a power of two up to {}", limits::ALIGNMENT));
        }
        self.frame.uses_alloca = true;
        let start = self.code.round_up(self.frame.top.into(), STACK_ALIGN.max(align as u32));
        let size = self.code.round_up(low(size), STACK_ALIGN);
        self.code.put(self.frame.top, Alu::Int(IntOp::Add, Ty::U32.int()), &[start, size]);
        self.code.assign(pointer, start);
        Ok(())
    }

    pub fn stack_save(&mut self) -> Result<()> {
        let ty = self.ty(&[Ty::U32, Ty::U64])?;
        let [saved] = self.operands()?;
        let saved = self.dest(saved, ty)?;
        self.code.assign(saved, self.frame.top.into());
        Ok(())
    }

    pub fn stack_restore(&mut self) -> Result<()> {
        let ty = self.ty(&[Ty::U32, Ty::U64])?;
        let [saved] = self.operands()?;
        let saved = self.source(saved, ty)?;
        self.code.assign(self.frame.top, low(saved));
        Ok(())
    }
}

fn frame_word(offset: u32) -> Access {
    Access { offset: offset.into(), ..Access::plain(Space::Local, 4) }
}

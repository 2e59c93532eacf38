//! MFMA and WMMA. Their modifiers become moves and changes of sign around the IR's plain product. They ignore EXEC.

use softwarp_ir::wave_product::{Adding, Element, WaveProduct};
use softwarp_ir::{Dest, IntOp, Multiplicand, Op, RegClass, Source, Special, WaveOp, Word};

use super::emit::imm;
use super::function::Lowering;
use super::{Attempt, UNSUPPORTED, registers};
use crate::Processor;
use crate::isa::{Fields, MatrixModifiers, Operand, Part, Type, Value};

const SIGN: u32 = 1 << 31;
const LOW_SIGN: u32 = 1 << 15;

/// CDNA 2's is from the model of Khattak and Mikaitis. The others take as many products at a time as the unit does.
fn adding(processor: Processor, product: &WaveProduct) -> Adding {
    match (product.factors[0], product.sum) {
        (Multiplicand::F32, _) => Adding::Fused(1),
        (_, Element::Half | Element::Bfloat) => Adding::Fused(product.depth),
        _ if processor.is_rdna() => Adding::Fused(2),
        (factor, _) if processor.is_cdna3() => Adding::Fused((128 / factor.bits()) as u8),
        _ => Adding::Pairwise,
    }
}

impl Lowering<'_> {
    pub fn matrix(&mut self, mut product: WaveProduct) -> Attempt {
        let (result, sources) = (&self.instruction.results[0], &self.instruction.sources);
        let (Fields::Matrix(modifiers), Value::Vgpr(first)) = (&self.instruction.fields, result.value) else {
            return Err(UNSUPPORTED);
        };
        let mut operands = [0, 1, 2].map(|index| self.matrix_words(&sources[index]));
        if self.setting.is_rdna() {
            self.modify_wmma(&mut product, modifiers.clamp, &mut operands);
        } else {
            self.modify_mfma(&product, *modifiers, &mut operands)?;
        }
        product.adding = adding(self.setting.processor(), &product);
        let sums: Vec<Dest> = (0..result.words).map(|_| self.fresh(RegClass::Vector).into()).collect();
        self.push(Op::Wave(WaveOp::Product(product)), &sums, &operands.concat());
        for (sum, register) in sums.into_iter().zip((first..).map(registers::vector)) {
            let position = 16 * u32::from(result.part == Part::High);
            let word =
                if result.ty.is_half() { self.insert(register.into(), sum.into(), position, 16) } else { sum.into() };
            self.copy(register, word.lo);
        }
        Ok(())
    }

    /// A constant stands for every element.
    fn matrix_words(&mut self, operand: &Operand) -> Vec<Source> {
        let word = |index: u8| match (operand.value, operand.constant().unwrap_or(0)) {
            (Value::Vgpr(first), _) => registers::vector(first + u16::from(index)).into(),
            (_, bits) if operand.ty == Type::F64 => imm((bits >> (index % 2 * 32)) as u32),
            (_, bits) if operand.ty.is_half() => imm(u32::from(bits as u16) * 0x1_0001),
            (_, bits) => Word::Imm(bits as u32).into(),
        };
        (0..operand.words).map(word).collect()
    }

    fn change_words<'w>(&mut self, words: impl IntoIterator<Item = &'w mut Source>, op: IntOp, bits: u32) {
        words.into_iter().filter(|_| bits != 0).for_each(|word| *word = self.word(op, *word, bits));
    }

    fn modify_wmma(&mut self, product: &mut WaveProduct, saturates: bool, [left, right, sums]: &mut [Vec<Source>; 3]) {
        let sources = &self.instruction.sources;
        let signs = |source: &Operand| (source.negate, source.upper.is_some_and(|upper| upper.negate));
        for ((factor, words), source) in product.factors.iter_mut().zip([left, right]).zip(sources) {
            match (*factor, signs(source)) {
                (Multiplicand::U8, (true, _)) => *factor = Multiplicand::S8,
                (Multiplicand::U4, (true, _)) => *factor = Multiplicand::S4,
                (_, (low, high)) => {
                    self.change_words(words, IntOp::Xor, (LOW_SIGN * u32::from(low)) | (SIGN * u32::from(high)))
                }
            }
        }
        let ((negates, is_absolute), sign) =
            (signs(&sources[2]), if sources[2].ty.is_half() { LOW_SIGN } else { SIGN });
        self.change_words(&mut *sums, IntOp::Shr, 16 * u32::from(sources[2].part == Part::High));
        self.change_words(&mut *sums, IntOp::And, !sign * u32::from(is_absolute));
        self.change_words(sums, IntOp::Xor, sign * u32::from(negates));
        if saturates {
            product.sum = Element::SaturatedInteger;
        }
    }

    fn modify_mfma(
        &mut self,
        product: &WaveProduct,
        modifiers: MatrixModifiers,
        operands: &mut [Vec<Source>; 3],
    ) -> Attempt {
        let MatrixModifiers { parts_power, part, pattern, .. } = modifiers;
        if product.sum == Element::Double {
            let negated = if self.setting.processor().is_cdna3() { pattern } else { 0 };
            for (index, words) in operands.iter_mut().enumerate() {
                self.change_words(
                    words.iter_mut().skip(1).step_by(2),
                    IntOp::Xor,
                    SIGN * u32::from(negated >> index & 1),
                );
            }
            return Ok(());
        }
        let [left, right, last] = operands;
        if product.sparse {
            let (set, bits) = (if parts_power & 3 == 0 { u32::from(part) } else { 0 }, 128 / product.factors[0].bits());
            self.change_words(&mut *last, IntOp::Shr, set * bits % 32);
            last.splice(..0, self.matrix_words(&self.instruction.results[0]));
            return Ok(());
        }
        if 1 << parts_power > product.blocks || parts_power > 0 && part >> parts_power != 0 {
            return Err("broadcasts a block that the instruction does not have");
        }
        let size = 64 >> parts_power;
        self.rearrange(left, (0, size), if parts_power == 0 { 0 } else { size * u32::from(part) });
        match u32::from(pattern) {
            0 => {}
            pattern @ (1 | 2) => self.rearrange(right, (0, 32), 32 * (pattern - 1)),
            3 => self.rearrange(right, (16, 64), 0),
            pattern => self.rearrange(right, (0, 16), 16 * (pattern - 4)),
        }
        Ok(())
    }

    /// Each lane reads the lane `(its own + turn) % size + first`.
    fn rearrange(&mut self, words: &mut [Source], (turn, size): (u32, u32), first: u32) {
        if (turn, size) != (0, 64) {
            let lane = self.special(Special::LaneId);
            let steps = [(IntOp::Add, turn), (IntOp::And, size - 1), (IntOp::Add, first)];
            let lane = steps.into_iter().fold(lane, |lane, (op, number)| self.word(op, lane, number));
            words.iter_mut().for_each(|word| *word = self.pull(*word, lane));
        }
    }
}

//! Vector arithmetic.

use super::operand::constant;
use super::{Text, commas};
use crate::isa::tables::traits::*;
use crate::isa::{
    Dpp, DppPattern, Encoding, Extension, Instruction, MatrixModifiers, Opcode, Operand, Part, Rest, Type, Value,
    VectorModifiers, VectorOp,
};

impl Text {
    pub(super) fn vector(&mut self, instruction: &Instruction, modifiers: &VectorModifiers) {
        let Instruction { results, row, encoding, .. } = instruction;
        let sources = &instruction.sources[..instruction.sources.len() - usize::from(row.has(TIED))];
        let is_long = matches!(encoding, Encoding::Vop3 | Encoding::Vop3p);
        self.name += match (modifiers.extension, encoding) {
            (Extension::Sdwa, _) => "_sdwa",
            (Extension::Dpp(_) | Extension::Dpp8 { .. }, _) if is_long => "_e64_dpp",
            (Extension::Dpp(_) | Extension::Dpp8 { .. }, _) => "_dpp",
            _ if row.has(NO_SUFFIX) => "",
            (_, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc) => "_e32",
            (_, Encoding::Vop3) if !row.is_long_only() => "_e64",
            _ => "",
        };
        if self.processor.is_rdna3() && *encoding == Encoding::Vopc {
            self.name = self.name.trim_end_matches("_dpp").into();
        }
        // RDNA 3 names the half of a register that a 16-bit operand is.
        let names_halves = self.processor.is_rdna3() && *encoding != Encoding::Vop3p;
        let named = |operand: &Operand| match operand.value {
            Value::Vgpr(_) if names_halves && operand.ty.is_half() => {
                operand.signed(operand.plain() + if operand.part == Part::High { ".h" } else { ".l" })
            }
            _ => operand.to_string(),
        };
        results.iter().for_each(|result| self.operand(named(result)));
        for (index, source) in sources.iter().enumerate() {
            match source.value {
                _ if *encoding == Encoding::Vopd && source.ty == Type::Mask => {}
                Value::Literal(bits) if row.has([0, LITERAL_SECOND, LITERAL_LAST][index]) => {
                    self.operand(format_args!("{bits:#x}"));
                }
                Value::Literal(bits) if row.has(LITERAL_SECOND) => self.operand(constant(bits)),
                _ if *encoding == Encoding::Vop3p && !row.has(MIX) => self.operand(source.plain()),
                // LLVM takes the exponent of `v_ldexp_f16` for a whole word.
                _ if source.ty == Type::I16 && sources[0].ty == Type::F16 && !names_halves => {
                    self.operand(Operand { ty: Type::I32, ..*source });
                }
                _ if row.has(MIX) => self.operand(Operand { ty: Type::F16, ..*source }),
                _ => self.operand(named(source)),
            }
        }

        let high = |operand: &Operand| operand.part == Part::High;
        if row.has(EITHER_SIGN) {
            self.bits("neg_lo", false, sources.iter().map(|source| matches!(source.ty, Type::I8x4 | Type::I4x8)));
        } else if *encoding == Encoding::Vop3p {
            self.bits("op_sel", false, sources.iter().map(high));
            if row.has(MIX) {
                self.bits("op_sel_hi", false, sources.iter().map(|source| source.ty == Type::F16));
            } else {
                let uppers = || sources.iter().map(|source| source.upper);
                self.bits("op_sel_hi", true, uppers().map(|upper| upper.is_none_or(|upper| upper.part == Part::High)));
                self.bits("neg_lo", false, sources.iter().map(|source| source.negate));
                self.bits("neg_hi", false, uppers().map(|upper| upper.is_some_and(|upper| upper.negate)));
            }
        } else if let [Operand { part: Part::Byte(byte), .. }] = results[..]
            && is_long
        {
            self.bits("op_sel", false, [false, false, byte & 1 != 0, byte & 2 != 0].into_iter());
        } else if is_long && row.opcode != Opcode::Vector(VectorOp::Select) {
            let is_listed = |result: &&Operand| result.ty != Type::Mask || modifiers.extension == Extension::None;
            let (tied, results) = (row.has(TIED).then_some(false), results.iter().filter(is_listed));
            self.bits("op_sel", false, sources.iter().map(high).chain(tied).chain(results.map(high)));
        }
        self.flag(modifiers.clamp, "clamp");
        self.flag(modifiers.scale > 0, format_args!("mul:{}", 2 * modifiers.scale));
        self.flag(modifiers.scale < 0, "div:2");

        match modifiers.extension {
            Extension::None => {}
            Extension::Sdwa => self.sdwa(instruction, modifiers.rest),
            Extension::Dpp(dpp) => self.dpp(dpp),
            Extension::Dpp8 { lanes, fetch_inactive } => {
                self.modifier(format_args!("dpp8:[{}]", commas(lanes)));
                self.flag(fetch_inactive, "fi:1");
            }
            Extension::Permute { fetch_inactive, zero_if_missing } => {
                self.bits("op_sel", false, [fetch_inactive, zero_if_missing].into_iter());
            }
        }
    }

    pub(super) fn matrix(&mut self, instruction: &Instruction, modifiers: &MatrixModifiers) {
        let (sources, &MatrixModifiers { parts_power, part, pattern, clamp }) = (&instruction.sources, modifiers);
        instruction.results.iter().chain(sources).for_each(|operand| self.operand(operand.plain()));
        self.flag(parts_power != 0, format_args!("cbsz:{parts_power}"));
        self.flag(part != 0, format_args!("abid:{part}"));
        if self.processor.is_cdna3() && instruction.results[0].ty == Type::F64 {
            self.bits("neg", false, (0..3).map(|bit| pattern >> bit & 1 == 1));
        } else {
            self.flag(pattern != 0, format_args!("blgp:{pattern}"));
        }
        self.bits("op_sel", false, sources.iter().map(|source| source.part == Part::High));
        self.bits("neg_lo", false, sources.iter().map(|source| source.negate));
        self.bits("neg_hi", false, sources.iter().map(|source| source.upper.is_some_and(|upper| upper.negate)));
        self.flag(clamp, "clamp");
    }

    fn bits(&mut self, name: &str, usual: bool, bits: impl Iterator<Item = bool> + Clone) {
        if bits.clone().any(|bit| bit != usual) {
            self.modifier(format_args!("{name}:[{}]", commas(bits.map(u8::from))));
        }
    }

    fn sdwa(&mut self, instruction: &Instruction, rest: Rest) {
        let name = |operand: &Operand| match operand.part {
            Part::Whole => "DWORD".into(),
            Part::Low => "WORD_0".into(),
            Part::High => "WORD_1".into(),
            Part::Byte(byte) => format!("BYTE_{byte}"),
        };
        if instruction.encoding != Encoding::Vopc && !instruction.sources[0].ty.is_float_byte() {
            let rest = match rest {
                Rest::Zero => "PAD",
                Rest::SignExtend => "SEXT",
                Rest::Keep => "PRESERVE",
            };
            self.modifier(format_args!("dst_sel:{} dst_unused:UNUSED_{rest}", name(&instruction.results[0])));
        }
        for (index, source) in instruction.sources.iter().take(2).enumerate() {
            self.modifier(format_args!("src{index}_sel:{}", name(source)));
        }
    }

    fn dpp(&mut self, Dpp { pattern, row_mask, bank_mask, zero_if_missing, fetch_inactive }: Dpp) {
        self.modifier(match pattern {
            DppPattern::Quad(lanes) => format!("quad_perm:[{}]", commas(lanes)),
            DppPattern::RowShiftLeft(count) => format!("row_shl:{count}"),
            DppPattern::RowShiftRight(count) => format!("row_shr:{count}"),
            DppPattern::RowRotateRight(count) => format!("row_ror:{count}"),
            DppPattern::RowMirror => "row_mirror".into(),
            DppPattern::HalfRowMirror => "row_half_mirror".into(),
            DppPattern::WaveShiftLeft => "wave_shl:1".into(),
            DppPattern::WaveRotateLeft => "wave_rol:1".into(),
            DppPattern::WaveShiftRight => "wave_shr:1".into(),
            DppPattern::WaveRotateRight => "wave_ror:1".into(),
            DppPattern::Broadcast15 => "row_bcast:15".into(),
            DppPattern::Broadcast31 => "row_bcast:31".into(),
            DppPattern::RowShare(lane) if self.processor.is_cdna() => format!("row_newbcast:{lane}"),
            DppPattern::RowShare(lane) => format!("row_share:{lane}"),
            DppPattern::RowXor(mask) => format!("row_xmask:{mask}"),
        });
        self.modifier(format_args!("row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}"));
        self.flag(zero_if_missing, "bound_ctrl:1");
        self.flag(fetch_inactive, "fi:1");
    }
}

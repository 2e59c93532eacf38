//! Registers and constants.

use std::fmt::{self, Display};

use crate::isa::{FIRST_AGPR, InlineFloat, Operand, Special, Value};

const FLOAT_NAMES: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const INLINE_INTEGERS: std::ops::RangeInclusive<i64> = -16..=64;

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.signed(self.plain()))
    }
}

impl Operand {
    /// Puts its modifiers around a text.
    pub(super) fn signed(&self, text: String) -> String {
        // The halves of a pair have their signs among the instruction's modifiers.
        match (self.negate && self.upper.is_none(), self.absolute) {
            (true, true) => format!("-|{text}|"),
            (true, false) if self.constant().is_some() => format!("neg({text})"),
            (true, false) => format!("-{text}"),
            (false, true) => format!("|{text}|"),
            (false, false) if self.sign_extend => format!("sext({text})"),
            (false, false) => text,
        }
    }

    /// Without its modifiers.
    pub(super) fn plain(&self) -> String {
        let registers = |file: &str, first: u16| match self.words {
            1 => format!("{file}{first}"),
            words => format!("{file}[{first}:{}]", u32::from(first) + u32::from(words) - 1),
        };
        match self.value {
            Value::Vgpr(first @ FIRST_AGPR..) => registers("a", first - FIRST_AGPR),
            Value::Vgpr(first) => registers("v", first),
            Value::Sgpr(first) => registers("s", first.into()),
            Value::Ttmp(first) => registers("ttmp", first.into()),
            Value::Special(special) if self.words == 2 => special.name().trim_end_matches("_lo").into(),
            Value::Special(special) => special.name().into(),
            Value::Integer(value) => value.to_string(),
            Value::Float(value) if self.is_wide() => wide_constant(value.double),
            Value::Float(value) if self.is_narrow() => self.narrow_constant(value.half.into()),
            Value::Float(value) => constant(value.single),
            Value::Literal(bits) if self.is_wide() => wide_constant(bits.into()),
            Value::Literal(bits) if self.is_narrow() => self.narrow_constant(bits),
            Value::Literal(bits) => constant(bits),
            Value::Target(address) => format!("{address:#x}"),
            Value::Counters(counters) => format!("{counters:?}"),
            Value::Field(field) => format!("{field:?}"),
        }
    }

    fn is_narrow(&self) -> bool {
        self.ty.is_half() || self.ty.is_pair_of_halves() && (self.upper.is_some() || self.ty.is_float())
    }

    fn narrow_constant(&self, bits: u32) -> String {
        if !self.ty.is_half() && bits > 0xffff {
            return constant(bits);
        }
        let float = float_name(|float| self.ty.is_float() && u32::from(float.half) == bits);
        spelled((bits as i16).into(), float, u64::from(bits as u16))
    }
}

fn float_name(is: impl Fn(&InlineFloat) -> bool) -> Option<&'static str> {
    InlineFloat::ALL.iter().position(is).map(|index| FLOAT_NAMES[index])
}

/// A literal that an inline constant could stand for is written as that constant.
fn spelled(integer: i64, float: Option<&str>, bits: u64) -> String {
    match float {
        _ if INLINE_INTEGERS.contains(&integer) => integer.to_string(),
        Some(name) => name.into(),
        None => format!("{bits:#x}"),
    }
}

pub(super) fn constant(bits: u32) -> String {
    spelled((bits as i32).into(), float_name(|float| float.single == bits), bits.into())
}

fn wide_constant(bits: u64) -> String {
    let name = float_name(|float| float.double == bits);
    spelled(bits as i64, if name == Some(FLOAT_NAMES[8]) { Some("0.15915494309189532") } else { name }, bits)
}

impl Special {
    fn name(self) -> &'static str {
        match self {
            Self::VccLow => "vcc_lo",
            Self::VccHigh => "vcc_hi",
            Self::ExecLow => "exec_lo",
            Self::ExecHigh => "exec_hi",
            Self::FlatScratchLow => "flat_scratch_lo",
            Self::FlatScratchHigh => "flat_scratch_hi",
            Self::XnackMaskLow => "xnack_mask_lo",
            Self::XnackMaskHigh => "xnack_mask_hi",
            Self::M0 => "m0",
            Self::Null => "null",
            Self::SharedBase => "src_shared_base",
            Self::SharedLimit => "src_shared_limit",
            Self::PrivateBase => "src_private_base",
            Self::PrivateLimit => "src_private_limit",
            Self::ExitingWaveId => "src_pops_exiting_wave_id",
            Self::VccIsZero => "src_vccz",
            Self::ExecIsZero => "src_execz",
            Self::Scc => "src_scc",
        }
    }
}

/// Operands in consecutive registers, as the one range that the text has.
pub(super) fn joined<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Option<Operand> {
    operands.into_iter().copied().reduce(|first, next| Operand { words: first.words + next.words, ..first })
}

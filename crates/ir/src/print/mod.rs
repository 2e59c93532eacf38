//! The IR as text, for tests and for a pass's author.
//!
//! ```text
//! function sum(v0) -> (v5)
//! b0:
//!     m1 = compare.lt.s32 v0, 16
//!     @!m1 v5 = load.global.b32 [v2:v3 + 8]
//!     branch m1, b1, b2
//! ```
//!
//! A register is `v` (vector), `s` (scalar) or `m` (mask), and a pair is `low:high`. The alternate form, `{:#}`, adds
//! each instruction's origin and what each block counts.

mod mnemonic;

use std::fmt::{Display, Formatter, Result};

use crate::{Access, Function, Guard, Inst, Kernel, Op, Reg, RegClass, Signature, Source, Terminator, Word};

/// A part of a function, which needs the function for its registers' classes.
pub struct InFunction<'a, T>(&'a Function, T);

impl Function {
    /// Shows an instruction, a block's end or an operand.
    pub fn show<T>(&self, part: T) -> InFunction<'_, T> {
        InFunction(self, part)
    }

    fn list<T>(&self, parts: impl IntoIterator<Item = T>) -> String
    where
        for<'a> InFunction<'a, T>: Display,
    {
        list(parts.into_iter().map(|part| self.show(part)))
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.functions.iter().try_for_each(|function| function.fmt(f))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "function {}({})", self.name, self.list(self.params.iter().copied()))?;
        if !self.results.is_empty() {
            write!(f, " -> ({})", self.list(self.results.iter().copied()))?;
        }
        for (index, block) in self.blocks.iter().enumerate() {
            write!(f, "\nb{index}:")?;
            if f.alternate() && !block.written.is_empty() {
                write!(f, "  ; counts {:?}", block.written)?;
            }
            for inst in &block.insts {
                write!(f, "\n    {}", self.show(inst))?;
                if f.alternate() {
                    write!(f, "  ; {}", inst.origin.0)?;
                }
            }
            write!(f, "\n    {}", self.show(&block.end))?;
        }
        writeln!(f)
    }
}

impl Display for InFunction<'_, &Inst> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Self(function, inst) = *self;
        inst.guard.map_or(Ok(()), |guard| write!(f, "@{} ", function.show(guard)))?;
        if !inst.dests.is_empty() {
            write!(f, "{} = ", function.list(inst.dests.iter().map(|dest| Source::from(*dest))))?;
        }
        let mut sources: Vec<String> = inst.sources.iter().map(|source| function.show(*source).to_string()).collect();
        let access = if let Op::CheckAlignment(access, _) = &inst.op { Some(access) } else { inst.op.access() };
        access.into_iter().for_each(|access| bracket_address(access, &mut sources));
        write!(f, "{}{}{}", inst.op, if sources.is_empty() { "" } else { " " }, list(sources))
    }
}

/// The instruction may be one that the verifier is complaining of, so no source need be there.
fn bracket_address(access: &Access, sources: &mut Vec<String>) {
    let index = access.index.and_then(|index| {
        let extension = if index.signed { "signed " } else { "" };
        Some(format!(" + {} * {extension}{}", index.scale, sources.pop()?))
    });
    let offset = match access.offset {
        0 => String::new(),
        offset => format!(" {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
    };
    if let Some(base) = sources.first_mut() {
        *base = format!("[{base}{}{offset}]", index.unwrap_or_default());
    }
}

impl Display for InFunction<'_, &Terminator> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.1 {
            Terminator::Jump(target) => write!(f, "jump b{}", target.0),
            Terminator::Branch { condition, taken, otherwise } => {
                write!(f, "branch {}, b{}, b{}", self.0.show(*condition), taken.0, otherwise.0)
            }
            Terminator::Switch { index, targets } => {
                let targets = list(targets.iter().map(|target| format!("b{}", target.0)));
                write!(f, "switch {}, {targets}", self.0.show(Source::from(*index)))
            }
            Terminator::Return => f.write_str("return"),
            Terminator::Exit => f.write_str("exit"),
            Terminator::Trap => f.write_str("trap"),
        }
    }
}

impl Display for InFunction<'_, Guard> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{}", if self.1.negated { "!" } else { "" }, self.0.show(self.1.mask))
    }
}

impl Display for InFunction<'_, Source> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let word = |word| match word {
            Word::Reg(reg) => self.0.show(reg).to_string(),
            Word::Imm(small) if (small as i32).unsigned_abs() < 1 << 16 => (small as i32).to_string(),
            Word::Imm(bits) => format!("{bits:#x}"),
        };
        f.write_str(&self.1.words().map(word).collect::<Vec<_>>().join(":"))
    }
}

impl Display for InFunction<'_, Reg> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let class = match self.0.regs.get(self.1.index()) {
            Some(RegClass::Vector) => 'v',
            Some(RegClass::Scalar) => 's',
            Some(RegClass::Mask) => 'm',
            None => '?',
        };
        write!(f, "{class}{}", self.1.0)
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let [results, sources] =
            [&self.results, &self.sources].map(|operands| list(operands.iter().map(mnemonic::word)));
        write!(f, "({sources}) -> ({results})")
    }
}

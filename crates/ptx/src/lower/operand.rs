//! Checks operands against the types that an instruction wants, and gives their IR form.

use smallvec::SmallVec;
use softwarp_ir::{Alu, Dest, Guard, IntOp, MaskOp, Reg, RegClass, Source};

use super::function::Lowering;
use super::scope::{Register, Symbol};
use crate::error::{Result, malformed};
use crate::syntax::{Constant, Operand, OperandKind, Ty};
use softwarp_ir::build::{constant, high, imm, low, pair};

/// The words of a value of any width, low first.
pub(super) type Words = SmallVec<[Source; 4]>;

/// How a register's width may differ from the instruction's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Exact,
    /// `ld`, `st` and `cvt` take wider registers.
    OrWider,
}

impl Register {
    /// Its first one or two words.
    pub fn value(self) -> Dest {
        Dest { lo: self.first, hi: (self.ty.bits() > 32).then_some(Reg(self.first.0 + 1)) }
    }
}

/// An operand, or one element of a vector register.
#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    Operand(&'a Operand<'a>),
    Register(Register, usize),
}

impl Element<'_> {
    pub fn is_sink(self) -> bool {
        matches!(self, Self::Operand(Operand { kind: OperandKind::Sink, .. }))
    }
}

impl<'a> From<&'a Operand<'a>> for Element<'a> {
    fn from(operand: &'a Operand<'a>) -> Self {
        Self::Operand(operand)
    }
}

fn check(register: Register, ty: Ty, fit: Fit, at: usize) -> Result<Register> {
    let (have, want) = (register.ty.bits(), ty.bits());
    if register.lanes > 1 {
        malformed(at, "expected a scalar, found a vector")
    } else if have == want || (fit == Fit::OrWider && have > want && ty != Ty::Pred) {
        Ok(register)
    } else {
        malformed(at, format!("expected an operand of type `{ty}`, found a register of type `{}`", register.ty))
    }
}

impl<'a> Lowering<'a, '_> {
    /// The register that an operand names, if it names one. Any offset is the caller's to add.
    pub fn named_register(&mut self, operand: &'a Operand<'a>) -> Result<Option<Register>> {
        let OperandKind::Symbol { name, component, .. } = operand.kind else { return Ok(None) };
        let Some(Symbol::Register(register)) = self.try_lookup(name)? else { return Ok(None) };
        let Some(component) = component else { return Ok(Some(register)) };
        let names = [[".x", ".r"], [".y", ".g"], [".z", ".b"], [".w", ".a"]];
        match (0..register.lanes).zip(names).find(|(_, names)| names.contains(&component)) {
            Some((index, _)) if register.lanes > 1 => Ok(Some(register.element(index))),
            _ => malformed(operand.at, format!("`{name}` has no element `{component}`")),
        }
    }

    /// The register to write. A sink gets one that nothing reads.
    pub fn dest_register(&mut self, element: impl Into<Element<'a>>, ty: Ty, fit: Fit) -> Result<Register> {
        let operand = match element.into() {
            Element::Register(register, at) => return check(register, ty, fit, at),
            Element::Operand(operand) => operand,
        };
        match (&operand.kind, self.named_register(operand)?) {
            (OperandKind::Symbol { offset: 0, .. }, Some(register)) => check(register, ty, fit, operand.at),
            (OperandKind::Sink, _) => {
                let class = if ty == Ty::Pred { RegClass::Mask } else { RegClass::Vector };
                Ok(Register { first: self.code.registers(class, ty.words()), ty, lanes: 1 })
            }
            (kind, _) => {
                if let OperandKind::Symbol { name, .. } = kind {
                    self.lookup(name, operand.at)?;
                }
                malformed(operand.at, "expected a register to write")
            }
        }
    }

    pub fn dest(&mut self, element: impl Into<Element<'a>>, ty: Ty) -> Result<Dest> {
        self.dest_register(element, ty, Fit::Exact).map(Register::value)
    }

    /// `d`, or `d|p` with a predicate.
    pub fn dest_and_predicate(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Result<(Dest, Option<Dest>)> {
        let OperandKind::Both(both) = &operand.kind else { return Ok((self.dest(operand, ty)?, None)) };
        let dests = (self.dest(&both[0], ty)?, self.dest(&both[1], Ty::Pred)?);
        // The first write may be to the guard itself, and must not decide the second.
        if let Some(guard) = self.code.guard.filter(|guard| guard.mask == dests.0.lo) {
            let saved = self.code.mask();
            self.code.compute_into(saved, Alu::Copy, &[guard.mask.into()]);
            self.code.guard = Some(Guard { mask: saved.lo, ..guard });
        }
        Ok((dests.0, Some(dests.1)))
    }

    /// Writes the words of a `ty` to a register that may be wider. A narrow value comes extended to a word.
    pub fn write_extended(&mut self, register: Register, ty: Ty, words: &[Source]) {
        let fill = match words.last() {
            Some(&top) if ty.signed() && register.ty.words() > ty.words() => {
                self.code.int(IntOp::Shr, Ty::S32.int(), &[top, imm(31)])
            }
            _ => imm(0),
        };
        for (index, reg) in register.words().enumerate() {
            self.code.assign(reg.into(), words.get(index).copied().unwrap_or(fill));
        }
    }

    pub fn source_words(&mut self, element: impl Into<Element<'a>>, ty: Ty, fit: Fit) -> Result<Words> {
        let words = |register: Register| register.words().take(ty.words() as usize).map(Source::from).collect();
        let operand = match element.into() {
            Element::Register(register, at) => return check(register, ty, fit, at).map(words),
            Element::Operand(operand) => operand,
        };
        let at = operand.at;
        let is_integer = ty.float().is_none() && (8..=64).contains(&ty.bits());
        let value = match (&operand.kind, self.named_register(operand)?) {
            (OperandKind::Symbol { offset: 0, .. }, Some(register)) => return check(register, ty, fit, at).map(words),
            (&OperandKind::Symbol { offset, .. }, Some(register)) if is_integer => {
                self.code.offset(check(register, ty, fit, at)?.value().into(), offset)
            }
            (&OperandKind::Symbol { name, component, offset }, None) if self.try_lookup(name)?.is_none() => {
                let value = self.special_register(name, component, ty, at)?;
                if ty == Ty::Pred { value } else { self.code.offset(value, offset) }
            }
            (OperandKind::Symbol { .. } | OperandKind::Element { .. }, None) if is_integer => {
                self.address_of(operand)?
            }
            (OperandKind::Not(inner), _) if ty == Ty::Pred => {
                let mask = self.source(&**inner, ty)?;
                self.code.logic(MaskOp::Not, &[mask])
            }
            (OperandKind::Constant(value), _) => match value.bits_as(ty) {
                Some(bits) => constant(bits, 64),
                None => return malformed(at, format!("this constant is not of type `{ty}`")),
            },
            _ => return malformed(at, format!("expected a value of type `{ty}`")),
        };
        Ok([low(value), high(value), imm(0), imm(0)].into_iter().take(ty.words() as usize).collect())
    }

    pub fn source_fitted(&mut self, element: impl Into<Element<'a>>, ty: Ty, fit: Fit) -> Result<Source> {
        let words = self.source_words(element, ty, fit)?;
        Ok(words.get(1).map_or(words[0], |&high| pair(words[0], high)))
    }

    pub fn source(&mut self, element: impl Into<Element<'a>>, ty: Ty) -> Result<Source> {
        self.source_fitted(element, ty, Fit::Exact)
    }

    /// The common kind: a destination, and then sources, of these types.
    pub fn typed_operands<const N: usize>(&mut self, dest: Ty, sources: [Ty; N]) -> Result<(Dest, [Source; N])> {
        let operands = self.counted_operands(N + 1)?;
        let dest = self.dest(&operands[0], dest)?;
        let mut values = [imm(0); N];
        for ((value, operand), ty) in values.iter_mut().zip(&operands[1..]).zip(sources) {
            *value = self.source(operand, ty)?;
        }
        Ok((dest, values))
    }

    /// Lowers an instruction that is one IR operation.
    pub fn direct<const N: usize>(&mut self, alu: Alu, dest: Ty, sources: [Ty; N]) -> Result<()> {
        let (dest, sources) = self.typed_operands(dest, sources)?;
        self.code.put(dest, alu, &sources);
        Ok(())
    }

    /// The elements of a list in braces or of a vector register, or else the operand alone.
    pub fn elements(&mut self, operand: &'a Operand<'a>) -> Result<Vec<Element<'a>>> {
        Ok(match (&operand.kind, self.named_register(operand)?) {
            (OperandKind::Vector(elements), _) => elements.iter().map(Element::from).collect(),
            (OperandKind::Symbol { offset: 0, .. }, Some(vector)) if vector.lanes > 1 => {
                (0..vector.lanes).map(|index| Element::Register(vector.element(index), operand.at)).collect()
            }
            _ => vec![operand.into()],
        })
    }

    pub fn vector(&mut self, operand: &'a Operand<'a>, lanes: u32) -> Result<Vec<Element<'a>>> {
        match self.elements(operand)? {
            elements if elements.len() == lanes as usize => Ok(elements),
            elements => malformed(operand.at, format!("expected {lanes} elements, found {}", elements.len())),
        }
    }

    /// Takes `.v2`, `.v4` or `.v8`.
    pub fn lanes(&mut self) -> u32 {
        self.choose(&[(".v2", 2), (".v4", 4), (".v8", 8)]).unwrap_or(1)
    }

    pub fn literal(&self, operand: &Operand) -> Result<u64> {
        match operand.kind {
            OperandKind::Constant(Constant::Int { bits, .. }) => Ok(bits),
            _ => malformed(operand.at, "expected an integer constant"),
        }
    }

    pub fn guard(&mut self, operand: &'a Operand<'a>) -> Result<Guard> {
        let (operand, negated) =
            if let OperandKind::Not(inner) = &operand.kind { (&**inner, true) } else { (operand, false) };
        match self.source(operand, Ty::Pred)?.lo.reg() {
            Some(mask) => Ok(Guard { mask, negated }),
            None => malformed(operand.at, "a guard must be a predicate register"),
        }
    }
}

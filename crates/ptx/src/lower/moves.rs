//! `mov`, and the packing of vectors into words that it shares with loads and stores.

use softwarp_ir::{Alu, Axis, Source};

use super::function::Lowering;
use super::operand::{Element, Fit, Words};
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::imm;

const MOVABLE: [Ty; 13] = [Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64];

impl<'a> Lowering<'a, '_> {
    pub fn mov(&mut self) -> Result<()> {
        let (lanes, ty) = (self.lanes(), self.ty(&MOVABLE)?);
        let [dest, source] = self.operands()?;
        if lanes > 1 {
            return self.move_vector(dest, source, ty, lanes);
        }
        let (dests, sources) = (self.elements(dest)?, self.elements(source)?);
        let part = |operand: &Operand, count: usize| match Ty::untyped(ty.bits() / count.max(1) as u32) {
            _ if count == 1 => Ok(ty),
            Some(part) if matches!(count, 2 | 4) && ty.float().is_none() => Ok(part),
            _ => malformed(operand.at, format!("a `{ty}` is not made of {count} parts")),
        };
        let words = self.gather(&sources, part(source, sources.len())?, Fit::Exact)?;
        self.scatter(&dests, part(dest, dests.len())?, Fit::Exact, &words)
    }

    fn move_vector(&mut self, dest: &'a Operand<'a>, source: &'a Operand<'a>, ty: Ty, lanes: u32) -> Result<()> {
        self.allow(ty != Pred)?;
        let dests = self.vector(dest, lanes)?;
        let special = source.name().filter(|_| lanes == 4 && ty.words() == 1).and_then(|name| {
            let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| self.vector_special(name.text, axis));
            Some([x?, y?, z?, imm(0)])
        });
        let mut words: Words = special.into_iter().flatten().collect();
        if words.is_empty() {
            for element in self.vector(source, lanes)? {
                // Through temporaries, as the elements may trade places.
                let parts = self.source_words(element, ty, Fit::Exact)?;
                words.extend(parts.into_iter().map(|word| self.code.compute(Alu::Copy, 32, &[word])));
            }
        }
        for (&element, words) in dests.iter().zip(words.chunks(ty.words() as usize)) {
            self.scatter(&[element], ty, Fit::Exact, words)?;
        }
        Ok(())
    }

    /// The words that these elements make when they lie side by side.
    pub fn gather(&mut self, elements: &[Element<'a>], ty: Ty, fit: Fit) -> Result<Words> {
        let mut words = Words::new();
        for &element in elements {
            words.extend(self.source_words(element, ty, fit)?);
        }
        let in_a_word = (32 / ty.bits()).max(1) as usize;
        Ok(words.chunks(in_a_word).map(|parts| self.code.pack(parts, ty.bits())).collect())
    }

    /// The reverse of `gather`. A narrow value that is alone in its word must come extended.
    pub fn scatter(&mut self, elements: &[Element<'a>], ty: Ty, fit: Fit, words: &[Source]) -> Result<()> {
        for (index, &element) in (0..).zip(elements) {
            let register = self.dest_register(element, ty, fit)?;
            let (word, position) = ((index * ty.bits() / 32) as usize, index * ty.bits() % 32);
            let needs_extending = register.ty.bits() > ty.bits() && elements.len() > 1;
            if ty.bits() < 32 && (position > 0 || needs_extending) {
                let field = self.code.extract(words[word], position, ty.bits(), ty.signed());
                self.write_extended(register, ty, &[field]);
            } else {
                self.write_extended(register, ty, &words[word..][..ty.words() as usize]);
            }
        }
        Ok(())
    }
}

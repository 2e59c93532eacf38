//! The contents of a `.section`, which compilers fill with DWARF.

use super::token::Token;
use super::{Name, Parser};
use crate::error::Result;

pub enum Datum<'a> {
    Label(Name<'a>),
    /// So many bytes of a sum: the constant, and each symbol with whether it is subtracted.
    Value(usize, u64, Vec<(Name<'a>, bool)>),
}

impl<'a> Parser<'a> {
    /// From the opening brace.
    pub fn section(&mut self) -> Result<Vec<Datum<'a>>> {
        self.expect(b'{')?;
        let mut data = Vec::new();
        while !self.eat(b'}') {
            let Some(power) = [".b8", ".b16", ".b32", ".b64"].iter().position(|ty| self.eat_word(ty)) else {
                data.push(Datum::Label(self.name()?));
                self.expect(b':')?;
                continue;
            };
            data.push(self.sum(1 << power)?);
            while self.eat(b',') {
                data.push(self.sum(1 << power)?);
            }
        }
        Ok(data)
    }

    fn sum(&mut self, bytes: usize) -> Result<Datum<'a>> {
        let (mut constant, mut symbols, mut is_negated) = (0, Vec::new(), false);
        while matches!(self.token, Token::Name | Token::Dotted) {
            symbols.push((self.advance(), is_negated));
            is_negated = self.sees(b'-') && self.peek().0 == Token::Name && self.eat(b'-');
            if !is_negated {
                constant = self.offset()? as u64;
                break;
            }
        }
        if symbols.is_empty() {
            constant = self.integer()?;
        }
        Ok(Datum::Value(bytes, constant, symbols))
    }
}

//! The statements of a function, and their operands.

use super::constant::WARP_SIZE_NAME;
use super::token::Token;
use super::{Instruction, Labelled, Name, Operand, OperandKind, Parser, Prototype, SourcePosition, Statement};
use crate::error::{Result, unsupported};
use crate::limits;

impl<'a> Parser<'a> {
    /// Gives each statement within a pair of braces to `accept`.
    pub fn body(&mut self, accept: &mut impl FnMut(Statement<'a>) -> Result<()>) -> Result<()> {
        self.expect(b'{')?;
        while !self.eat(b'}') {
            let (at, token) = (self.at(), self.token);
            match token {
                Token::Name => {
                    let name = self.advance();
                    if self.eat(b':') {
                        accept(Statement::Label(name, self.labelled()?))?;
                    } else {
                        accept(Statement::Instruction(self.instruction(at, None, name)?))?;
                    }
                }
                Token::Mark(b'@') => {
                    self.advance();
                    let guard = self.guard()?;
                    let opcode = self.take(Token::Name, "an instruction")?;
                    accept(Statement::Instruction(self.instruction(at, Some(guard), opcode)?))?;
                }
                Token::Mark(b'{') => {
                    accept(Statement::Open)?;
                    self.nested(|parser| parser.body(accept))?;
                    accept(Statement::Close)?;
                }
                Token::Mark(b';') => drop(self.advance()),
                Token::Dotted if self.eat_word(".loc") => accept(self.location()?)?,
                Token::Dotted if self.eat_word(".pragma") => {
                    if self.pragma()? {
                        accept(Statement::NoUnroll)?;
                    }
                }
                _ => {
                    let external = self.linkage();
                    if !self.sees_declaration() {
                        return self.expected("a statement or `}`");
                    }
                    for declaration in self.declarations(external)? {
                        accept(Statement::Declaration(Box::new(declaration)))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn labelled(&mut self) -> Result<Labelled<'a>> {
        if self.eat_word(".branchtargets") {
            self.list(b';', |parser| Ok((parser.name()?, parser.name_count()?))).map(Labelled::BranchTargets)
        } else if self.eat_word(".calltargets") {
            self.list(b';', Self::name).map(Labelled::CallTargets)
        } else if self.eat_word(".callprototype") {
            let results = self.parameters()?;
            self.expect(b'_')?;
            let params = self.parameters()?;
            while self.calling_directive()? {}
            self.expect(b';')?;
            Ok(Labelled::Prototype(Prototype { results, params }))
        } else {
            Ok(Labelled::Code)
        }
    }

    fn location(&mut self) -> Result<Statement<'a>> {
        let position = self.source_position()?;
        let mut inlined_at = None;
        while self.eat(b',') {
            if self.eat_word("inlined_at") {
                inlined_at = Some(self.source_position()?);
            } else if self.eat_word("function_name") && matches!(self.token, Token::Name | Token::Dotted) {
                self.advance();
                self.offset()?;
            } else {
                return self.expected("`function_name` and a label, or `inlined_at`");
            }
        }
        Ok(Statement::Location { position, inlined_at })
    }

    fn source_position(&mut self) -> Result<SourcePosition> {
        Ok(SourcePosition { file: self.count()?, line: self.count()?, column: self.count()? })
    }

    fn guard(&mut self) -> Result<Operand<'a>> {
        let at = self.at();
        let negated = self.eat(b'!');
        let name = self.take(Token::Name, "a predicate")?;
        let plain = Operand { at: name.at, kind: OperandKind::Symbol { name: name.text, component: None, offset: 0 } };
        Ok(if negated { Operand { at, kind: OperandKind::Not(Box::new(plain)) } } else { plain })
    }

    fn instruction(&mut self, at: usize, guard: Option<Operand<'a>>, opcode: Name<'a>) -> Result<Instruction<'a>> {
        let mut modifiers = Vec::new();
        while self.token == Token::Dotted {
            if modifiers.len() == limits::MODIFIERS {
                return unsupported(self.at(), format!("modifiers are past the limit of {}", limits::MODIFIERS));
            }
            modifiers.push(self.advance());
        }
        let mut operands = Vec::new();
        while !self.sees(b';') {
            if !operands.is_empty() && !self.eat(b',') {
                return self.expected("`,` or `;`");
            }
            let at = self.at();
            // Anywhere but in a call, a parenthesis starts a constant.
            operands.push(if opcode.text == "call" && self.eat(b'(') {
                Operand { at, kind: OperandKind::List(self.list(b')', Self::operand)?) }
            } else {
                let first = self.operand()?;
                if self.eat(b'|') {
                    Operand { at, kind: OperandKind::Both(Box::new([first, self.operand()?])) }
                } else {
                    first
                }
            });
        }
        let text = self.since(at);
        self.advance();
        Ok(Instruction { text, guard, opcode, modifiers, operands })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let at = self.at();
        let is_symbol = |(token, text)| token == Token::Name && text != WARP_SIZE_NAME;
        let kind = match self.token {
            _ if is_symbol((self.token, self.text())) => self.symbol()?,
            Token::Mark(b'_') => (self.advance(), OperandKind::Sink).1,
            Token::Mark(b'{') => {
                self.advance();
                OperandKind::Vector(self.nested(|parser| parser.list(b'}', Self::operand))?)
            }
            Token::Mark(b'[') => {
                self.advance();
                self.nested(Self::address)?
            }
            Token::Mark(sign @ (b'!' | b'-')) if is_symbol(self.peek()) => {
                self.advance();
                let inner = self.operand()?;
                if sign == b'!' { OperandKind::Not(Box::new(inner)) } else { OperandKind::Negated(Box::new(inner)) }
            }
            _ => OperandKind::Constant(self.constant()?),
        };
        Ok(Operand { at, kind })
    }

    fn symbol(&mut self) -> Result<OperandKind<'a>> {
        let name = self.advance().text;
        if self.eat(b'[') {
            let index = Box::new(self.nested(Self::operand)?);
            self.expect(b']')?;
            return Ok(OperandKind::Element { array: name, index });
        }
        let component = (self.token == Token::Dotted).then(|| self.advance().text);
        Ok(OperandKind::Symbol { name, component, offset: self.offset()? })
    }

    fn address(&mut self) -> Result<OperandKind<'a>> {
        let first = self.operand()?;
        if self.eat(b',') {
            return self
                .list(b']', Self::operand)
                .map(|rest| OperandKind::Indexed([first].into_iter().chain(rest).collect()));
        }
        self.expect(b']')?;
        self.eat_word(".unified");
        Ok(OperandKind::Address(Box::new(first)))
    }
}

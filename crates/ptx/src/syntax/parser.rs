//! A cursor over the tokens, which the rest of the grammar is written on.

use logos::{Lexer, Logos};

use super::Name;
use super::token::Token;
use crate::error::{Result, malformed, unsupported};
use crate::limits;

pub struct Parser<'a> {
    lexer: Lexer<'a, Token>,
    pub(super) token: Token,
    depth: usize,
    /// The size of the initialisers so far.
    pub(super) initial_bytes: u64,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        let mut lexer = Token::lexer(text);
        lexer.bump(start);
        let mut parser = Self { lexer, token: Token::End, depth: 0, initial_bytes: 0 };
        parser.advance();
        parser
    }

    pub fn at(&self) -> usize {
        self.lexer.span().start
    }

    pub(super) fn text(&self) -> &'a str {
        self.lexer.slice()
    }

    /// The text from `at` up to the current token.
    pub(super) fn since(&self, at: usize) -> Name<'a> {
        Name { text: &self.lexer.source()[at..self.at()], at }
    }

    /// Gives the current token's text, and moves to the next.
    pub(super) fn advance(&mut self) -> Name<'a> {
        let passed = Name { text: self.text(), at: self.at() };
        self.token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid));
        passed
    }

    pub(super) fn peek(&self) -> (Token, &'a str) {
        let mut ahead = self.lexer.clone();
        (ahead.next().and_then(|token| token.ok()).unwrap_or(Token::Invalid), ahead.slice())
    }

    pub(super) fn sees(&self, mark: u8) -> bool {
        self.token == Token::Mark(mark)
    }

    pub(super) fn eat(&mut self, mark: u8) -> bool {
        self.sees(mark) && (self.advance(), true).1
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.text() == word && (self.advance(), true).1
    }

    pub(super) fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{}`", mark as char)) }
    }

    pub(super) fn take(&mut self, token: Token, what: &str) -> Result<Name<'a>> {
        if self.token == token { Ok(self.advance()) } else { self.expected(what) }
    }

    pub(super) fn name(&mut self) -> Result<Name<'a>> {
        self.take(Token::Name, "a name")
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let rest = &self.lexer.source()[self.at()..];
        let found = match self.token {
            Token::End => "the end of the text".into(),
            Token::Invalid if rest.starts_with("/*") => "a comment that does not end".into(),
            Token::Invalid if rest.starts_with('"') => "a string that does not end".into(),
            Token::Invalid => format!("the character {:?}", rest.chars().next().unwrap_or_default()),
            _ => format!("`{}`", self.text()),
        };
        malformed(self.at(), format!("expected {what}, found {found}"))
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return unsupported(self.at(), format!("nesting is past the limit of {} levels", limits::NESTING));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items between commas, perhaps none, and then the mark that closes them.
    pub(super) fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.eat(close) {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if self.eat(close) {
                return Ok(items);
            }
            if !self.eat(b',') {
                return self.expected(&format!("`,` or `{}`", close as char));
            }
        }
    }

    /// Passes over braces whose contents do not matter.
    pub(super) fn skip_braces(&mut self) -> Result<()> {
        self.expect(b'{')?;
        while !self.eat(b'}') {
            if matches!(self.token, Token::End | Token::Invalid) {
                return self.expected("`}`");
            }
            self.advance();
        }
        Ok(())
    }
}

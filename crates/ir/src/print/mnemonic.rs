//! An operation's name and modifiers. They come from the names in the source, so a new variant needs no table.

use std::fmt::{Debug, Display, Formatter, Result};

use crate::{Access, Alu, FloatMode, MatrixStorage, Mma, Op, Order, Relation, Type, WarpOp};

/// `Min { keep_nan: true, xor_sign: false }` is `min.keep_nan`, and `ThreadId(X)` is `thread_id.x`.
pub fn word(value: impl Debug) -> String {
    let text = format!("{value:?}");
    let mut parts: Vec<String> = Vec::new();
    let (mut field, mut previous) = ("", "");
    for token in text.split([' ', ',', '(', ')', '{', '}', '[', ']']).filter(|token| !token.is_empty()) {
        match (std::mem::take(&mut field), token) {
            (_, "false" | "None" | "Int" | "Float") => {}
            // A variant often has the name of the structure that it holds.
            ("", token) if previous == token => {}
            (name, "Some") => field = name,
            (_, name) if name.ends_with(':') => field = name.trim_end_matches(':'),
            (name, "true") if !name.is_empty() => parts.push(name.to_owned()),
            ("", token) => parts.push(snake_case(token)),
            (name, token) => parts.push(format!("{name}={}", snake_case(token))),
        }
        previous = token;
    }
    parts.join(".")
}

fn snake_case(name: &str) -> String {
    let starts_word = |(index, letter): (usize, char)| index > 0 && letter.is_ascii_uppercase();
    let letters = |(index, letter)| starts_word((index, letter)).then_some('_').into_iter().chain([letter]);
    name.char_indices().flat_map(letters).collect::<String>().to_ascii_lowercase()
}

#[derive(Default)]
struct Mnemonic(Vec<String>);

impl Mnemonic {
    fn text(mut self, text: impl ToString) -> Self {
        self.0.push(text.to_string());
        self
    }

    fn word(self, value: impl Debug) -> Self {
        self.text(word(value))
    }

    fn flag(self, name: &str, is_set: bool) -> Self {
        if is_set { self.text(name) } else { self }
    }

    fn unless_default<T: Debug + Default + PartialEq>(self, value: T) -> Self {
        if value == T::default() { self } else { self.word(value) }
    }

    fn ty(self, ty: Type) -> Self {
        match ty {
            Type::Int(ty) => self.word(ty),
            Type::Float(ty) => self.word(ty),
        }
    }

    fn mode(self, mode: FloatMode) -> Self {
        self.unless_default(mode.rounding).flag("flush", mode.flush).unless_default(mode.clamp)
    }

    fn relation(self, relation: Relation) -> Self {
        let names = ["never", "lt", "eq", "le", "gt", "ne", "ge", "ordered"];
        self.text(names[usize::from(relation.0 & Relation::ORDERED.0)])
            .flag("or_nan", relation.includes(Relation::UNORDERED))
    }

    fn alu(self, alu: Alu) -> Self {
        match alu {
            Alu::Copy | Alu::Select | Alu::Mask(_) => self.word(alu),
            Alu::Classify(classes, ty) => self.text(format!("classify.{:#07b}", classes.0)).word(ty),
            Alu::Int(op, ty) => self.word(op).word(ty),
            Alu::Float(op, ty, mode) => self.word(op).word(ty).mode(mode),
            Alu::Math(step, ty, mode) => self.word(step).word(ty).mode(mode),
            Alu::Compare { relation, ty, flush } => self.text("compare").relation(relation).ty(ty).flag("flush", flush),
            Alu::Convert(its) => self.text("convert").ty(its.to).ty(its.from).mode(its.mode).flag("whole", its.whole),
        }
    }

    fn access(self, access: Access) -> Self {
        let sized = self.word(access.space).text(format!("b{}", 8 * u32::from(access.bytes)));
        let ordered = if access.order == Order::Weak { sized } else { sized.word(access.order).word(access.scope) };
        (ordered.unless_default(access.caching).unless_default(access.role))
            .flag("unaligned", access.unaligned)
            .flag("partial", access.partial)
            .flag("spoils", access.spoils)
            .flag("suspends", access.suspends)
    }

    fn product(self, product: Mma) -> Self {
        let shape = self.text(format!("{}x{}x{}", product.rows, product.columns, product.depth));
        (shape.word(product.result).word(product.factors[0]).word(product.factors[1]).word(product.addend))
            .flag("a_shared", product.held[0] != MatrixStorage::Registers)
            .flag("b_shared", product.held[1] != MatrixStorage::Registers)
            .flag("sparse", product.sparse.is_some())
            .flag("negated", product.negated)
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let name = Mnemonic::default();
        let mnemonic = match *self {
            Self::Alu(alu) => name.alu(alu),
            Self::Special(special) => name.word(special),
            Self::Load { access, signed } => name.text("load").access(access).flag("signed", signed),
            Self::Store(access) => name.text("store").access(access),
            Self::Atomic(access, op) => name.text("atomic").word(op).access(access),
            Self::CheckAlignment(access, action) => name.text("check_alignment").word(action).access(access),
            Self::Warp(WarpOp::Mma(product)) => name.text("warp.mma").product(product),
            Self::Call(callee) => name.text(format!("call.f{}", callee.0)),
            Self::Pseudo(pseudo) => name.word(pseudo),
            // The arms above only shorten what this would print.
            _ => name.word(self),
        };
        f.write_str(&mnemonic.0.join("."))
    }
}

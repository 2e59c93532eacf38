//! An expression of the debugged program's language. The command parses it, and the program's process evaluates it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expression {
    Integer(u64),
    /// By its bits, since JSON has no infinity.
    Double(u64),
    Float(u32),
    /// A variable, a built-in such as `threadIdx`, an enumerator or a register.
    Name(String),
    Member(Box<Self>, String),
    Index(Box<Self>, Box<Self>),
    /// `first@count`: so many values from there on, as in gdb.
    Slice(Box<Self>, u32),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<Self>, Box<Self>),
    /// To a type by its name, with so many `*`.
    Cast(String, u32, Box<Self>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unary {
    Negate,
    Not,
    Complement,
    Dereference,
    AddressOf,
    IsNan,
    IsInfinite,
    Absolute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

//! A kernel's source: its functions, scopes and variables.

use std::collections::HashMap;
use std::ops::Range;

use super::{Type, Types};
use crate::SourceLocation;

/// The range of all instructions.
pub const EVERYWHERE: Range<u32> = 0..u32::MAX;

#[derive(Debug, Default)]
pub struct SourceInfo {
    pub types: Types,
    /// Those that the kernel reaches.
    pub functions: Vec<Scope>,
    pub globals: Vec<Variable>,
    pub enumerators: HashMap<String, (Type, i64)>,
}

/// A function, a copy of an inlined one, or a block.
#[derive(Debug, Default)]
pub struct Scope {
    /// Of the instructions as written.
    pub range: Range<u32>,
    /// `None` for a block.
    pub function: Option<Function>,
    pub variables: Vec<Variable>,
    pub inner: Vec<Scope>,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub result: Type,
    /// Present if it was inlined.
    pub call: Option<SourceLocation>,
}

#[derive(Debug)]
pub struct Variable {
    /// With its namespaces, if it is global.
    pub name: String,
    pub ty: Type,
    /// Where it is declared. 0 for a parameter.
    pub line: u32,
    /// For each range of instructions in which it has a value.
    pub locations: Vec<(Range<u32>, Vec<Piece>)>,
}

/// A variable, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub storage: Storage,
    /// `None` if it is the whole.
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    Missing,
    /// The value itself.
    Value(Term),
    /// Its address.
    Memory(Term),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Constant(u64),
    Register(String),
    Offset(Box<Term>, u64),
    Load(Box<Term>),
}

impl SourceInfo {
    /// Those around an instruction, the outermost first.
    pub fn scopes_at(&self, instruction: u32) -> Vec<&Scope> {
        fn around(scopes: &[Scope], instruction: u32) -> Option<&Scope> {
            scopes.iter().find(|scope| scope.range.contains(&instruction))
        }
        std::iter::successors(around(&self.functions, instruction), |scope| around(&scope.inner, instruction)).collect()
    }

    /// Each function and each inlined copy, with its name less any template arguments.
    pub fn bodies(&self) -> Vec<(&str, Range<u32>)> {
        let (mut pending, mut bodies) = (Vec::from_iter(&self.functions), Vec::new());
        while let Some(scope) = pending.pop() {
            bodies.extend(
                scope.function.as_ref().and_then(|own| Some((own.name.split('<').next()?, scope.range.clone()))),
            );
            pending.extend(&scope.inner);
        }
        bodies
    }
}

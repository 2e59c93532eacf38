//! What `nvcc -G` says of a kernel's source: its functions, scopes, variables and types.

pub mod location;
mod read;
pub mod types;

use std::collections::HashMap;
use std::ops::Range;

use softwarp_ir::SourceLocation;

use location::Piece;
use types::{Type, Types};

type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

#[derive(Default)]
pub struct SourceInfo {
    pub types: Types,
    /// Those that the kernel reaches.
    pub functions: Vec<Scope>,
    pub globals: Vec<Variable>,
    pub enumerators: HashMap<String, (Type, i64)>,
}

/// A function, a copy of an inlined one, or a block.
#[derive(Default)]
pub struct Scope {
    /// Of the instructions as written.
    pub range: Range<u32>,
    /// `None` for a block.
    pub function: Option<Function>,
    pub variables: Vec<Variable>,
    pub inner: Vec<Scope>,
}

pub struct Function {
    pub name: String,
    pub result: Type,
    /// Present if it was inlined.
    pub call: Option<SourceLocation>,
}

pub struct Variable {
    /// With its namespaces, if it is global.
    pub name: String,
    pub ty: Type,
    /// Where it is declared. 0 for a parameter.
    pub line: u32,
    /// For each range of instructions in which it has a value.
    pub locations: Vec<(Range<u32>, Vec<Piece>)>,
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

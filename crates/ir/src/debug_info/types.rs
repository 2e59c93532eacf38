//! The program's types.

use std::collections::HashMap;
use std::sync::Arc;

use crate::FloatType;

/// Damaged DWARF may have a type that contains itself.
pub const MOST_DEPTH: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    /// Also what the debugger does not know, such as a function.
    #[default]
    Void,
    Integer {
        bytes: u64,
        is_signed: bool,
    },
    Bool,
    Char,
    Float(FloatType),
    Enumeration(u64, Arc<[(String, i64)]>),
    Pointer(Arc<Type>),
    Reference(Arc<Type>),
    /// With 0 elements if it does not say.
    Array(Arc<Type>, u64),
    Structure(u64, Arc<[Member]>),
    /// An entry of [`Types`]. Qualifiers and `typedef`s are this too.
    Entry(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Empty for a base class or an anonymous union, whose members count as the outer type's.
    pub name: String,
    pub ty: Type,
    pub offset: u64,
    /// For a bit field: its first bit from `offset`, and its width.
    pub bits: Option<(u32, u32)>,
}

#[derive(Debug, Default)]
pub struct Types {
    pub entries: HashMap<u64, Type>,
    pub names: HashMap<String, Type>,
}

impl Type {
    pub const INT: Self = Self::Integer { bytes: 4, is_signed: true };
    pub const UNSIGNED: Self = Self::Integer { bytes: 4, is_signed: false };
    pub const LONG: Self = Self::Integer { bytes: 8, is_signed: true };

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Array(..) | Self::Structure(..))
    }
}

impl Types {
    /// Never [`Type::Entry`].
    pub fn resolve(&self, ty: &Type) -> Type {
        let chain =
            std::iter::successors(Some(ty), |ty| if let Type::Entry(key) = ty { self.entries.get(key) } else { None });
        chain.take(MOST_DEPTH).find(|ty| !matches!(ty, Type::Entry(_))).cloned().unwrap_or_default()
    }

    pub fn size_of(&self, ty: &Type) -> u64 {
        let (mut ty, mut count) = (self.resolve(ty), 1u64);
        for _ in 0..MOST_DEPTH {
            let bytes = match &ty {
                Type::Array(element, length) => {
                    (count, ty) = (count.saturating_mul(*length), self.resolve(element));
                    continue;
                }
                Type::Integer { bytes, .. } | Type::Enumeration(bytes, _) | Type::Structure(bytes, _) => *bytes,
                Type::Void | Type::Bool | Type::Char | Type::Entry(_) => 1,
                Type::Float(ty) => u64::from(ty.bits() / 8),
                Type::Pointer(_) | Type::Reference(_) => 8,
            };
            return count.saturating_mul(bytes);
        }
        0
    }

    /// For a cast. C's own names work without DWARF too.
    pub fn named(&self, name: &str) -> Option<Type> {
        let has = |word: &str| name.split(' ').any(|own| own == word);
        let is_builtin =
            name.split(' ').all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word));
        let bytes = [("char", 1), ("short", 2), ("long", 8)]
            .into_iter()
            .find(|(word, _)| has(word))
            .map_or(4, |(_, bytes)| bytes);
        match name {
            "float" => Some(Type::Float(FloatType::F32)),
            "double" => Some(Type::Float(FloatType::F64)),
            "half" | "__half" => Some(Type::Float(FloatType::F16)),
            "nv_bfloat16" | "__nv_bfloat16" => Some(Type::Float(FloatType::Bf16)),
            "bool" => Some(Type::Bool),
            "char" => Some(Type::Char),
            _ if is_builtin => Some(Type::Integer { bytes, is_signed: !has("unsigned") }),
            _ => self.names.get(name).cloned(),
        }
    }
}

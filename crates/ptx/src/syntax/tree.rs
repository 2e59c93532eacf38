//! What the parser gives. Each `at` is a byte offset into the text.

use softwarp_ir::LaunchBounds;

use super::{Constant, StateSpace, Ty};

#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub text: &'a str,
    pub at: usize,
}

pub struct Header {
    pub target: crate::Target,
    /// Compiled with `-G`.
    pub debug: bool,
}

pub enum Item<'a> {
    Variables(Vec<Declaration<'a>>),
    /// If it has a body, the parser stands at its start.
    Function(FunctionHead<'a>),
    Alias {
        alias: Name<'a>,
        target: Name<'a>,
    },
    File {
        index: u32,
        name: String,
    },
    /// With where its braces start.
    Section(Name<'a>, usize),
}

#[derive(Debug)]
pub struct Declaration<'a> {
    pub name: Name<'a>,
    pub space: StateSpace,
    pub external: bool,
    pub managed: bool,
    /// A reference to a texture, sampler or surface.
    pub opaque: bool,
    pub ty: Ty,
    /// The elements of a vector type, else 1.
    pub lanes: u32,
    pub align: u32,
    /// 0 for an array of no stated length.
    pub bytes: u64,
    /// The `N` of `%r<N>`.
    pub count: Option<u32>,
    pub initial: Initializer<'a>,
}

#[derive(Debug, Default)]
pub struct Initializer<'a> {
    pub bytes: Vec<u8>,
    pub pointers: Vec<(Name<'a>, Relocation)>,
}

/// Where and how an initialiser holds a symbol's address.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: usize,
    pub bytes: usize,
    pub generic: bool,
    pub addend: i64,
    pub mask: u64,
}

impl Relocation {
    pub fn select(mask: u64, value: u64) -> u64 {
        (value & mask).checked_shr(mask.trailing_zeros()).unwrap_or(0)
    }
}

#[derive(Debug, Default)]
pub struct Prototype<'a> {
    pub results: Vec<Declaration<'a>>,
    pub params: Vec<Declaration<'a>>,
}

pub struct FunctionHead<'a> {
    pub at: usize,
    pub name: Name<'a>,
    pub is_kernel: bool,
    pub has_body: bool,
    pub prototype: Prototype<'a>,
    pub bounds: LaunchBounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Open,
    Close,
    Declaration(Box<Declaration<'a>>),
    Label(Name<'a>, Labelled<'a>),
    Location {
        position: SourcePosition,
        inlined_at: Option<SourcePosition>,
    },
    /// `.pragma "nounroll"`.
    NoUnroll,
    Instruction(Instruction<'a>),
}

#[derive(Debug)]
pub enum Labelled<'a> {
    Code,
    /// A count stands for that many labels, numbered from 0.
    BranchTargets(Vec<(Name<'a>, Option<u32>)>),
    CallTargets(Vec<Name<'a>>),
    Prototype(Prototype<'a>),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    /// The whole of it, without the semicolon.
    pub text: Name<'a>,
    pub guard: Option<Operand<'a>>,
    pub opcode: Name<'a>,
    pub modifiers: Vec<Name<'a>>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Debug)]
pub struct Operand<'a> {
    pub at: usize,
    pub kind: OperandKind<'a>,
}

#[derive(Clone, Debug)]
pub enum OperandKind<'a> {
    /// `a`, `a.x` or `a+4`.
    Symbol {
        name: &'a str,
        component: Option<&'a str>,
        offset: i64,
    },
    /// `!p`.
    Not(Box<Operand<'a>>),
    Constant(Constant),
    /// `_`.
    Sink,
    /// `[a]`.
    Address(Box<Operand<'a>>),
    /// `a[i]`.
    Element {
        array: &'a str,
        index: Box<Operand<'a>>,
    },
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `a|b`.
    Both(Box<[Operand<'a>; 2]>),
    /// `[a, {b, c}]`: a texture, a surface or a tensor, and then coordinates.
    Indexed(Vec<Operand<'a>>),
    /// `-a`.
    Negated(Box<Operand<'a>>),
}

impl<'a> Operand<'a> {
    /// The name, if the operand is no more than one.
    pub fn name(&self) -> Option<Name<'a>> {
        match self.kind {
            OperandKind::Symbol { name, component: None, offset: 0 } => Some(Name { text: name, at: self.at }),
            _ => None,
        }
    }
}

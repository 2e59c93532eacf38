//! What instructions do, whatever their generation and encoding.
//!
//! An opcode leaves types to the operands: `v_add_f16`, `v_add_nc_u32` and `v_pk_add_i16` are all [`VectorOp::Add`].
//! Sources are named `a`, `b`, `c` in order.

mod memory;
mod scalar;
mod vector;

pub use memory::*;
pub use scalar::*;
pub use vector::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    Scalar(ScalarOp),
    Control(ControlOp),
    Vector(VectorOp),
    Memory(MemoryOp),
    Image(ImageOp),
    Matrix(softwarp_ir::wave_product::WaveProduct),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    /// `!a & b`.
    AndNotFirst,
    OrNotFirst,
    /// `a & !b`.
    AndNotSecond,
    OrNotSecond,
}

/// Which register numbers M0 is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relative {
    Source,
    Result,
    Both,
    /// M0's low half for the source, and its high half for the result.
    Each,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

//! GCN 5, CDNA 2 and 3, and RDNA 1 to 3 machine code: bits in, typed instructions out, and LLVM's text from those.

mod decode;
mod fields;
mod instruction;
mod opcode;
mod operand;
mod print;
mod tables;

pub use decode::{DecodeError, Decoder, Problem};
pub use fields::*;
pub use instruction::*;
pub use opcode::*;
pub use operand::*;
pub use tables::mnemonics;

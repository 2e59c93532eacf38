//! The grammar of PTX. It knows the general form of an instruction, and no particular one.

mod body;
mod constant;
mod declaration;
mod item;
mod parser;
mod section;
mod token;
mod tree;
mod types;

pub use constant::Constant;
pub use parser::Parser;
pub use section::Datum;
pub use token::Token;
pub use tree::*;
pub use types::{StateSpace, Ty};

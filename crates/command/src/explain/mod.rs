//! From profiles to what they mean: launches folded together, their bottlenecks, and the report for a terminal.

pub mod diagnosis;
mod kernels;
mod names;
mod nouns;
pub mod numbers;
mod shape;
mod sources;
pub mod terminal;
mod totals;

pub use kernels::{Kernel, Kernels};
pub use names::{name_list, printable, short_name};
pub use nouns::Nouns;
pub use shape::Shape;
pub use sources::Sources;
pub use totals::Totals;

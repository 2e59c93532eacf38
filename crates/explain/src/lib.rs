//! Says what profiles mean: folds launches together, finds their bottlenecks, and makes the terminal report and the
//! data of the HTML page.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod arithmetic;
pub mod comparison;
pub mod diagnosis;
mod kernels;
mod names;
mod nouns;
pub mod numbers;
pub mod occupancy;
pub mod page;
mod quantities;
mod shape;
mod sources;
pub mod terminal;
#[cfg(test)]
mod tests;
mod totals;

pub use kernels::{Kernel, Kernels, SHADER_ACCURACY};
pub use names::{capitalized, name_list, printable, short_name};
pub use nouns::Nouns;
pub use quantities::Quantity;
pub use shape::{LaunchShape, Residency};
pub use sources::Sources;
pub use totals::Totals;

//! What a program's processes report, and how it reaches the command.
//!
//! Internal to softwarp: the JSON that these types give is stable, and the types are not.

pub mod channel;
pub mod debug;
mod document;
pub mod examination;
pub mod expression;
pub mod filter;
mod kernel_name;
pub mod metrics;
mod model;
mod profile;
pub mod registers;
pub mod trace;

pub use document::*;
pub use kernel_name::NameForm;
pub use metrics::{Metric, Metrics};
pub use model::*;
pub use profile::*;

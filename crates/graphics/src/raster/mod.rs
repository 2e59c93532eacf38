//! From a primitive's positions to the quads that it covers.

mod clip;
mod setup;
mod walk;

pub use setup::{MOST_WIDTH, Outline, Planes, Setup};
pub use walk::{Area, Quad};

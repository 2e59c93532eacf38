//! What can be found out about a function without changing it.

mod bits;
mod cfg;
pub mod dataflow;
mod definitions;
mod dominators;
mod graph;
mod idioms;
mod liveness;
mod loops;
mod persistent;
mod uniformity;

pub use bits::{Bits, KnownBits};
pub use cfg::{Cfg, is_tally, only_exits};
pub use definitions::{Definitions, use_counts};
pub use dominators::Dominators;
pub use graph::Graph;
pub use idioms::Idioms;
pub use liveness::{Liveness, Mentions};
pub use loops::{Loop, LoopTree};
pub use persistent::{PersistentArray, RegSet};
pub use uniformity::{DivergentRegion, Uniformity, Varies};

//! Writes output files without harm to the files that are there.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod destination;
mod paths;
mod replace;

pub use destination::Destination;
pub use paths::{FileIdentity, folder_of, follow_links};
pub use replace::{EXECUTABLE, PLAIN, draft_in, replace, replace_durably};

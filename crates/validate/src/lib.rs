//! Compares the timing model with measurements of cards, by running the programs of `validation/`.
//!
//! Internal to softwarp: nothing here is a stable interface.

pub mod accuracy;
pub mod answers;
pub mod figure;
pub mod plan;
pub mod plot;
pub mod record;
pub mod simulate;
pub mod table;

use std::path::{Path, PathBuf};

/// The published measurements.
pub fn published() -> PathBuf {
    folder().join("figures.csv")
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../validation")
}

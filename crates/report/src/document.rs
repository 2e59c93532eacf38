//! The whole report of one run.

use serde::{Deserialize, Serialize};

use crate::{Finding, Launch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub gpu: String,
    /// In the order of submission.
    pub launches: Vec<Launch>,
    pub findings: Vec<Finding>,
    /// What softwarp could not do. With any, the launches and findings may be incomplete.
    pub failures: Vec<Failure>,
}

impl Report {
    /// Fields may be added under the same number, and never changed or removed.
    pub const SCHEMA: u32 = 1;

    pub fn new(gpu: String) -> Self {
        Self { schema: Self::SCHEMA, gpu, launches: Vec::new(), findings: Vec::new(), failures: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Unsupported,
    Internal,
}

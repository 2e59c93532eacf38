//! What can be wrong with a description, and where.

use std::fmt;

/// Where a value was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    File(String),
    Line(String, usize),
    /// An option of the command line, as it was typed.
    Option(String),
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(text) | Self::Option(text) => f.write_str(text),
            Self::Line(file, line) => write!(f, "{file}:{line}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{name}` is neither a preset nor a file; the nearest preset is `{nearest}`")]
    Unknown { name: String, nearest: String },
    #[error("there is no preset of `{name}`; {advice}")]
    NoPreset { name: String, advice: String },
    #[error("{provenance}: {problem}")]
    Invalid { provenance: Provenance, problem: String },
}

impl Provenance {
    pub(crate) fn invalid(&self, problem: impl fmt::Display) -> Error {
        Error::Invalid { provenance: self.clone(), problem: problem.to_string() }
    }
}

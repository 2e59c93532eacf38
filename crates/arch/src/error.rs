//! What can be wrong with a description, and where.

use std::fmt;

use strsim::normalized_damerau_levenshtein as likeness;

/// Where a value was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(String),
    Line(String, usize),
    /// An option of the command line, as it was typed.
    Option(String),
}

impl fmt::Display for Origin {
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
    #[error("{origin}: {problem}")]
    Invalid { origin: Origin, problem: String },
}

impl Origin {
    pub(crate) fn invalid(&self, problem: impl fmt::Display) -> Error {
        Error::Invalid { origin: self.clone(), problem: problem.to_string() }
    }
}

/// The candidate that `name` is most likely a slip for.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> &'a str {
    let name = name.to_lowercase();
    let field = |key: &'_ str| key.rsplit('.').next().unwrap_or_default().to_owned();
    // The last part counts for more, so that a key in the wrong table finds its own.
    let likeness = |key: &str| likeness(&name, key) + 3.0 * likeness(&field(&name), &field(key));
    candidates.into_iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a))).unwrap_or_default()
}

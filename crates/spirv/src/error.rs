//! Why a shader cannot run.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", instruction.iter().map(|text| format!("{text}: ")).collect::<String>())]
pub struct Error {
    /// It may be valid SPIR-V, which softwarp does not support.
    pub is_unsupported: bool,
    /// Its number, its text and any source line.
    pub instruction: Option<String>,
    pub problem: String,
}

pub fn damaged<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error { is_unsupported: false, instruction: None, problem: problem.into() })
}

pub fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error { is_unsupported: true, instruction: None, problem: format!("softwarp does not support {what}") })
}

pub fn ensure(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { damaged(problem) }
}

pub trait OrDamaged<T> {
    fn or_damaged(self, problem: &str) -> Result<T>;
}

impl<T> OrDamaged<T> for Option<T> {
    fn or_damaged(self, problem: &str) -> Result<T> {
        self.map_or_else(|| damaged(problem), Ok)
    }
}

impl Error {
    /// The innermost instruction is the one that is named.
    pub(crate) fn at(self, instruction: impl FnOnce() -> String) -> Self {
        Self { instruction: self.instruction.or_else(|| Some(instruction())), ..self }
    }
}

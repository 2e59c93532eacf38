//! Descriptions of GPUs.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod gpu;

pub use gpu::*;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no GPU is called `{0}`")]
    Unknown(String),
    #[error(transparent)]
    Malformed(#[from] toml::de::Error),
}

impl Gpu {
    pub const DEFAULT: &str = "h100";

    /// The preset of that name.
    pub fn load(name: &str) -> Result<Self, Error> {
        match name {
            Self::DEFAULT => Ok(toml::from_str(include_str!("../presets/h100.toml"))?),
            _ => Err(Error::Unknown(name.to_owned())),
        }
    }
}

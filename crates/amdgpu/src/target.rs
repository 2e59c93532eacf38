//! The processors that code is built for, and the features that it may require.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Processor {
    Gfx900,
    Gfx906,
    Gfx1010,
    Gfx1030,
}

impl Processor {
    pub const ALL: [Self; 4] = [Self::Gfx900, Self::Gfx906, Self::Gfx1010, Self::Gfx1030];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Gfx900 => "gfx900",
            Self::Gfx906 => "gfx906",
            Self::Gfx1010 => "gfx1010",
            Self::Gfx1030 => "gfx1030",
        }
    }

    /// RDNA (gfx10), as against GCN (gfx9).
    pub const fn is_rdna(self) -> bool {
        matches!(self, Self::Gfx1010 | Self::Gfx1030)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    pub const fn lanes(self) -> u32 {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }
}

/// A target ID, such as `gfx906:sramecc+:xnack-`. A feature of `None` goes with either setting, in code or in a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: Processor,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl From<Processor> for Target {
    fn from(processor: Processor) -> Self {
        Self { processor, sramecc: None, xnack: None }
    }
}

impl Target {
    /// `None` for a processor or a feature that is not supported.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let name = parts.next()?;
        let mut target = Self::from(Processor::ALL.into_iter().find(|processor| processor.name() == name)?);
        for part in parts {
            match part {
                "sramecc+" | "sramecc-" => target.sramecc = Some(part.ends_with('+')),
                "xnack+" | "xnack-" => target.xnack = Some(part.ends_with('+')),
                _ => return None,
            }
        }
        Some(target)
    }

    pub fn runs_on(self, gpu: Self) -> bool {
        let agree = |code: Option<bool>, gpu: Option<bool>| code.zip(gpu).is_none_or(|(code, gpu)| code == gpu);
        self.processor == gpu.processor && agree(self.sramecc, gpu.sramecc) && agree(self.xnack, gpu.xnack)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

//! The processors that code is built for, and the features that it may require.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Processor {
    Gfx900,
    Gfx906,
    Gfx1010,
    Gfx1030,
    Gfx90a,
    Gfx942,
    Gfx1100,
}

impl Processor {
    pub const ALL: [Self; 7] =
        [Self::Gfx900, Self::Gfx906, Self::Gfx1010, Self::Gfx1030, Self::Gfx90a, Self::Gfx942, Self::Gfx1100];

    /// With its number in an ELF file's flags.
    const fn identity(self) -> (&'static str, u32) {
        match self {
            Self::Gfx900 => ("gfx900", 0x2c),
            Self::Gfx906 => ("gfx906", 0x2f),
            Self::Gfx1010 => ("gfx1010", 0x33),
            Self::Gfx1030 => ("gfx1030", 0x36),
            Self::Gfx90a => ("gfx90a", 0x3f),
            Self::Gfx942 => ("gfx942", 0x4c),
            Self::Gfx1100 => ("gfx1100", 0x41),
        }
    }

    pub const fn name(self) -> &'static str {
        self.identity().0
    }

    /// The major and minor versions and the stepping, which its name gives in hexadecimal.
    pub fn version(self) -> [u32; 3] {
        let digits = u32::from_str_radix(&self.name()[3..], 16).expect("a name is gfx and digits");
        [10 * (digits >> 12) + (digits >> 8 & 15), digits >> 4 & 15, digits & 15]
    }

    pub(crate) const fn machine_number(self) -> u32 {
        self.identity().1
    }

    /// From gfx10 on. The others have the encodings of gfx9.
    pub const fn is_rdna(self) -> bool {
        matches!(self, Self::Gfx1010 | Self::Gfx1030 | Self::Gfx1100)
    }

    pub const fn is_rdna3(self) -> bool {
        matches!(self, Self::Gfx1100)
    }

    pub const fn is_cdna(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942)
    }

    pub const fn is_cdna3(self) -> bool {
        matches!(self, Self::Gfx942)
    }

    /// Whether a work-item's x, y and z all start in `v0`, in ten bits each.
    pub const fn packs_work_item_ids(self) -> bool {
        self.is_cdna() || self.is_rdna3()
    }

    /// Whether the hardware finds a wave's scratch, with no descriptor or offset in registers.
    pub const fn has_architected_scratch(self) -> bool {
        self.is_cdna3() || self.is_rdna3()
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

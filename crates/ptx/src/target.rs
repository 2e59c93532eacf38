//! What PTX is built for, and which GPUs run it.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// 90 for `sm_90`.
    pub number: u32,
    pub reach: Reach,
}

/// In the order of a driver's preference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// That architecture, and all after it.
    #[default]
    Later,
    /// `sm_100f`: those of them with the same major number.
    Family,
    /// `sm_90a`: that architecture alone.
    Exact,
}

impl Target {
    /// Reads `sm_90a`, or `compute_90a`.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let variants = [('a', Reach::Exact), ('f', Reach::Family)];
        let variant = variants.into_iter().find_map(|(suffix, reach)| Some((rest.strip_suffix(suffix)?, reach)));
        let (number, reach) = variant.unwrap_or((rest, Reach::Later));
        Some(Self { number: number.parse().ok()?, reach })
    }

    pub fn runs_on(self, gpu: u32) -> bool {
        match self.reach {
            Reach::Later => self.number <= gpu,
            Reach::Family => self.number <= gpu && self.number / 10 == gpu / 10,
            Reach::Exact => self.number == gpu,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, ["", "f", "a"][self.reach as usize])
    }
}

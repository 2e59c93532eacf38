//! What each vendor calls the parts of a GPU.

use crate::Resource;

/// Nouns are singular, and take an `s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub sm: &'static str,
    /// The indefinite article of `sm`.
    pub article: &'static str,
    pub sub_core: &'static str,
    pub block: &'static str,
    pub warp: &'static str,
    pub thread: &'static str,
    /// A thread's own.
    pub registers: &'static str,
    pub shared: &'static str,
}

impl Terms {
    pub const NVIDIA: Self = Self {
        sm: "SM",
        article: "an",
        sub_core: "sub-core",
        block: "block",
        warp: "warp",
        thread: "thread",
        registers: "registers",
        shared: "shared memory",
    };

    /// Such as "warps and registers".
    pub fn resources(&self, resources: &[Resource]) -> String {
        let name = |resource: &Resource| match resource {
            Resource::Warps => format!("{}s", self.warp),
            Resource::Blocks => format!("{}s", self.block),
            // AMD's SGPRs count too.
            Resource::Registers => "registers".to_owned(),
            Resource::Shared => self.shared.to_owned(),
            Resource::Barriers => "named barriers".to_owned(),
        };
        resources.iter().map(name).collect::<Vec<_>>().join(" and ")
    }
}

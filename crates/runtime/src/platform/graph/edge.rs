//! A graph's edges. One that lets a kernel start early holds it back to the end, which is allowed too.

use crate::platform::{Handle, Result, Work, ensure};

pub type Dependency = (Handle, EdgeKind);

/// What a node waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    /// The end of the earlier node.
    #[default]
    Full,
    /// The start of all the earlier kernel's blocks.
    LaunchCompletion,
    /// The earlier kernel's own signal. The later one synchronises with it in its code.
    Programmatic,
    /// As `Programmatic`, but from the start of all the earlier kernel's blocks.
    ProgrammaticLaunchCompletion,
}

impl EdgeKind {
    pub(super) fn check(self, from: &Work, to: &Work) -> Result<()> {
        ensure(match self {
            Self::Full => true,
            Self::LaunchCompletion => from.kernel().is_some(),
            Self::Programmatic | Self::ProgrammaticLaunchCompletion => from.kernel().and(to.kernel()).is_some(),
        })
    }
}

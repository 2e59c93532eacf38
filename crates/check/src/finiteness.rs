//! What `--first-nan` reports, of a kernel's instruction or of a library call: a result that is worse than its operands.

use softwarp_report::{FindingKind, Severity};

use crate::State;
use crate::findings::Draft;
use crate::sites::SiteId;

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finiteness {
    Finite,
    Infinite,
    Nan,
}

impl Finiteness {
    pub(crate) fn of(value: f64) -> Self {
        match value {
            _ if value.is_nan() => Self::Nan,
            _ if value.is_infinite() => Self::Infinite,
            _ => Self::Finite,
        }
    }
}

impl State {
    /// Unless one has been reported. The first place is the maker's.
    pub(crate) fn report_first_nan(
        &mut self,
        maker: &str,
        made: Finiteness,
        places: Vec<(SiteId, String)>,
        notes: Vec<String>,
    ) {
        if std::mem::take(&mut self.seeks_nan) {
            self.find((FindingKind::NotFinite, Severity::Error, [places[0].0, SiteId::default()]), |_| Draft {
                headline: format!(
                    "{maker} makes the first {}",
                    if made == Finiteness::Nan { "NaN" } else { "infinity" }
                ),
                places,
                notes,
                help: "guard the operands, scale them, or compute in a wider type".to_owned(),
            });
        }
    }
}

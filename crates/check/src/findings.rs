//! Findings, each sent when it is first seen and counted from then on.

use rustc_hash::FxHashMap;
use softwarp_report::channel::Record;
use softwarp_report::{Detail, Finding, FindingKind, Severity};

use crate::sites::SiteId;
use crate::{Host, State};

/// The sites are those that it is about, with 0 for none.
pub type Key = (FindingKind, Severity, [SiteId; 2]);

/// The text of a finding, from its first occurrence.
pub struct Draft {
    pub headline: String,
    /// The sites of its key come first.
    pub places: Vec<(SiteId, String)>,
    pub notes: Vec<String>,
    pub help: String,
}

pub struct Findings {
    /// Each with the count that has not been sent.
    known: FxHashMap<(Key, u64), (Finding, u64)>,
    grown: Vec<(Key, u64)>,
    host: &'static dyn Host,
}

impl Findings {
    pub fn new(host: &'static dyn Host) -> Self {
        Self { known: FxHashMap::default(), grown: Vec::new(), host }
    }

    pub fn take_grown(&mut self) -> Vec<Finding> {
        let again = |key| {
            let (finding, count) = self.known.get_mut(&key)?;
            let detail = Detail { count: std::mem::take(count), ..finding.detail.clone()? };
            Some(Finding { detail: Some(detail), ..finding.clone() })
        };
        std::mem::take(&mut self.grown).into_iter().filter_map(again).collect()
    }
}

impl State {
    pub(crate) fn find(&mut self, key: Key, draft: impl FnOnce(&Self) -> Draft) {
        self.find_about(key, 0, draft);
    }

    /// `subject` tells apart the findings that only it can, in code without lines.
    pub(crate) fn find_about(
        &mut self,
        (kind, severity, sites): Key,
        subject: u64,
        draft: impl FnOnce(&Self) -> Draft,
    ) {
        if let Some(journal) = &mut self.journal {
            return journal.has_failed = true;
        }
        // The callers of a race could come in any pair.
        let mut sites = sites.map(|site| self.sites.first_alike(site, kind != FindingKind::DataRace));
        sites.sort_by_key(|site| (site.0 == 0, site.0));
        let key = ((kind, severity, sites), subject);
        if let Some((_, count)) = self.findings.known.get_mut(&key) {
            self.findings.grown.extend((*count == 0).then_some(key));
            *count += 1;
            return;
        }
        let finding = self.compose(key.0, subject, draft(self));
        self.findings.host.found(&finding);
        self.findings.host.send(Record::Finding(finding.clone()));
        self.findings.known.insert(key, (finding, 0));
    }

    fn compose(
        &self,
        (kind, severity, sites): Key,
        subject: u64,
        Draft { headline, places, mut notes, help }: Draft,
    ) -> Finding {
        let kernels = || places.iter().filter_map(|(site, _)| self.sites.kernel(*site));
        let kernel = kernels().next().map(|checked| checked.name.to_string());
        if let Some(bare) = kernels().find(|checked| !checked.has_lines) {
            notes.push(format!("build with {} to see source lines", bare.kernel().line_flag()));
        }
        let places: Vec<_> = places.into_iter().map(|(site, label)| self.sites.place(site, label)).collect();
        let pointed = places.iter().take(sites.iter().filter(|site| site.0 != 0).count());
        let mut locations: Vec<_> = pointed.filter_map(|place| place.location.clone()).collect();
        locations.dedup();
        let subject = (subject != 0).then(|| format!("{subject}"));
        let detail = Detail { count: 1, places, notes, help: Some(help), subject };
        Finding {
            kind,
            severity,
            kernel,
            message: format!("{headline}{detail}"),
            locations,
            left_out: false,
            detail: Some(detail),
        }
    }
}

pub fn bytes(count: u64) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}

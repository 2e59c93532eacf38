//! Merges the findings that name the same lines, whichever instruction, kernel or process they come from.

use std::collections::HashMap;

use softwarp_report::{Detail, Finding, FindingKind, Report, Severity};

use super::suppressions::Suppressions;

pub struct Merger {
    suppressions: Suppressions,
    /// Each with whether it is suppressed.
    findings: Vec<(Finding, bool)>,
    indices: HashMap<(FindingKind, Vec<String>, bool), usize>,
}

/// What makes two findings the same: their source lines, or without those, their kernel and its memory or instructions.
fn identity(finding: &Finding) -> Vec<String> {
    let mut parts: Vec<_> = match &finding.detail {
        _ if !finding.locations.is_empty() && finding.kind != FindingKind::ApiError => {
            // A helper's bug is its caller's as often as its own. The callers of a race could come in any pair.
            let first = finding.detail.iter().flat_map(|detail| detail.places.first());
            let callers = first.filter(|_| finding.kind != FindingKind::DataRace).flat_map(|place| &place.callers);
            finding.locations.iter().chain(callers).map(ToString::to_string).collect()
        }
        Some(Detail { subject: Some(subject), .. }) => finding.kernel.iter().chain([subject]).cloned().collect(),
        Some(detail) => {
            let headline = finding.message.lines().next().filter(|_| finding.kernel.is_none()).map(str::to_owned);
            let lines = finding.locations.iter().map(ToString::to_string);
            detail
                .places
                .iter()
                .map(|place| place.code.clone())
                .chain(finding.kernel.clone())
                .chain(headline)
                .chain(lines)
                .collect()
        }
        None => vec![finding.message.clone()],
    };
    parts.sort();
    parts
}

impl Merger {
    pub fn new(suppressions: Suppressions) -> Self {
        Self { suppressions, findings: Vec::new(), indices: HashMap::new() }
    }

    pub fn suppresses(&self, finding: &Finding) -> bool {
        self.suppressions.cover(finding)
    }

    pub fn add(&mut self, mut finding: Finding) {
        let is_suppressed = self.suppressions.cover(&finding);
        let index =
            *self.indices.entry((finding.kind, identity(&finding), is_suppressed)).or_insert(self.findings.len());
        let detail = finding.detail.get_or_insert_with(|| Detail { count: 1, ..Detail::default() });
        let (added, _) = (detail.count, detail.subject.take());
        let Some((known, _)) = self.findings.get_mut(index) else {
            return self.findings.push((finding, is_suppressed));
        };
        let count = added + known.detail.as_ref().map_or(0, |detail| detail.count);
        if (known.severity, finding.severity) == (Severity::Warning, Severity::Error) {
            *known = finding;
        }
        known.detail.iter_mut().for_each(|detail| detail.count = count);
    }

    /// Errors come first.
    pub fn finish(mut self, report: &mut Report) {
        self.findings.sort_by_key(|(finding, _)| finding.severity == Severity::Warning);
        for (finding, is_suppressed) in self.findings {
            if is_suppressed { &mut report.suppressed } else { &mut report.findings }.push(finding);
        }
    }
}

//! Files that name the findings to leave out.

use std::fs::File;
use std::path::PathBuf;

use regex_lite::Regex;
use serde::{Deserialize, Deserializer, de};
use softwarp_report::{Finding, FindingKind, Location};

use crate::error::{Error, Result, USAGE};
use crate::text;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppressions {
    #[serde(default)]
    suppress: Vec<Rule>,
}

/// A rule suppresses a finding that matches all of its fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    kind: Option<FindingKind>,
    #[serde(default, deserialize_with = "pattern")]
    kernel: Option<Regex>,
    file: Option<PathBuf>,
    line: Option<u32>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

impl Suppressions {
    pub fn load(paths: &[PathBuf], with_default: bool) -> Result<Self> {
        let mut all =
            Self::parse(if with_default { include_str!("default.toml") } else { "" }).expect("the default is valid");
        for path in paths {
            let own = File::open(path)
                .and_then(text::read_typed)
                .map_err(|error| error.to_string())
                .and_then(|text| Self::parse(&text));
            let refuse = |why: String| {
                Error::new(USAGE, format!("cannot read the suppressions in {}: {}", path.display(), why.trim_end()))
            };
            all.suppress.extend(own.map_err(refuse)?.suppress);
        }
        Ok(all)
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
        let parsed: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        for (rule, number) in parsed.suppress.iter().zip(1..) {
            let has_empty_file = rule.file.as_ref().is_some_and(|file| file.file_name().is_none());
            if has_empty_file || rule.kernel.as_ref().is_some_and(|pattern| pattern.as_str().is_empty()) {
                return Err(format!("entry {number} has an empty `file` or `kernel`, which would match any"));
            } else if rule.file.is_none() && rule.line.is_some() {
                return Err(format!("entry {number} has a `line` and no `file`"));
            } else if rule.file.is_none() && rule.kind.is_none() && rule.kernel.is_none() {
                return Err(format!("entry {number} would hide everything; give it a `kind`, a `kernel` or a `file`"));
            }
        }
        Ok(parsed)
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        self.suppress.iter().any(|Rule { kind, kernel, file, line, .. }| {
            let is_there = |file: &PathBuf| {
                let file = file.strip_prefix(".").unwrap_or(file);
                finding.locations.iter().any(|at: &Location| {
                    std::path::Path::new(&at.file).ends_with(file) && line.is_none_or(|line| line == at.line)
                })
            };
            kind.is_none_or(|kind| kind == finding.kind)
                && kernel
                    .as_ref()
                    .is_none_or(|pattern| finding.kernel.as_ref().is_some_and(|name| pattern.is_match(name)))
                && file.as_ref().is_none_or(is_there)
        })
    }
}

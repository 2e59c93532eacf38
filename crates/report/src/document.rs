//! The whole report of one program.

use serde::{Deserialize, Serialize};

use crate::{Finding, LaunchReport};

/// `Launches` is any sequence, so that a long one can be written without being held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report<Launches = Vec<LaunchReport>> {
    pub schema: u32,
    pub gpu: String,
    /// Under `profile`: how well that GPU's timing agrees with measurements of the card, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<String>,
    /// In the order of submission.
    pub launches: Launches,
    pub findings: Vec<Finding>,
    /// Under `check`: the findings that a suppression covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suppressed: Vec<Finding>,
    /// What softwarp could not do. With any, the launches and findings may be incomplete.
    pub failures: Vec<Failure>,
    /// What the user should know about the run, such as that its cycles may vary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Report {
    /// Fields may be added under the same number, and never changed or removed.
    pub const SCHEMA: u32 = 1;

    pub fn new(gpu: String) -> Self {
        let (launches, findings, suppressed, failures, notes) = Default::default();
        Self { schema: Self::SCHEMA, gpu, validation: None, launches, findings, suppressed, failures, notes }
    }

    pub fn with_launches<Launches>(self, launches: Launches) -> Report<Launches> {
        let Self { schema, gpu, validation, findings, suppressed, failures, notes, .. } = self;
        Report { schema, gpu, validation, launches, findings, suppressed, failures, notes }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Unsupported,
    Internal,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_from_before_profiles_loads_and_is_written_the_same() {
        let json = serde_json::json!({
            "schema": 1, "gpu": "h100", "findings": [], "failures": [],
            "launches": [{
                "kernel": "saxpy", "process": 0, "device": 0, "stream": 0, "grid": [4096, 1, 1], "block": [256, 1, 1],
                "warp_instructions": 655360, "thread_instructions": 20971520, "host_seconds": 0.002,
            }],
        });
        let report: Report = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(report.launches[0].profile, None);
        assert_eq!(serde_json::to_value(report).unwrap(), json);
    }

    /// The file has the first launch of a report of the first release, for an NVIDIA, an AMD and a historical GPU.
    #[test]
    fn the_profiles_of_the_first_release_are_read_whole() {
        let launches: Vec<serde_json::Value> =
            serde_json::from_str(include_str!("../tests/frozen/launches-1.json")).unwrap();
        assert_eq!(launches.len(), 3);
        for mut json in launches {
            assert!(json["metrics"].as_object().unwrap().keys().all(|name| crate::Metric::parse(name).is_some()));
            // The command adds this field as it writes.
            json.as_object_mut().unwrap().remove("bottlenecks");
            let launch: LaunchReport = serde_json::from_value(json.clone()).unwrap();
            assert_eq!(serde_json::to_value(launch).unwrap(), json);
        }
    }
}

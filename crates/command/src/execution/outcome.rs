//! The results of an execution, and their JSON report.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use softwarp_arch::Gpu;
use softwarp_explain::diagnosis::{Bottleneck, bottlenecks};
use softwarp_explain::{Kernels, Quantity, Totals};
use softwarp_report::channel::Process;
use softwarp_report::{LaunchReport, Report};

use super::Spool;
use super::gpus::Gpus;
use crate::error::Result;
use crate::report_file::ReportFile;

pub struct Outcome {
    pub status: u8,
    /// The program's, with 128 added to a signal's number.
    pub own_status: u8,
    /// By connection.
    pub processes: BTreeMap<usize, Process>,
    /// Under `check`: the allocations that were never freed, and their bytes.
    pub leaked: (u64, u64),
    /// The quantities that the JSON has besides each launch's own metrics.
    pub more_metrics: Vec<&'static Quantity>,
    pub gpu: Gpu,
    pub kernels: Kernels,
    /// Present if a report needs each launch.
    pub spool: Option<Spool>,
    pub gpus: Gpus,
    /// Without its launches.
    pub report: Report,
    pub(super) json_file: Option<ReportFile>,
}

impl Outcome {
    /// Does nothing without `--json`.
    pub fn write_json(&mut self) -> Result<()> {
        let (Some(file), Some(spool)) = (&self.json_file, &mut self.spool) else { return Ok(()) };
        file.write(&self.report.clone().with_launches(Launches {
            spool: RefCell::new(spool),
            gpus: &self.gpus,
            more_metrics: &self.more_metrics,
        }))
    }
}

/// Serialises the launches one at a time, each with its bottlenecks.
struct Launches<'a> {
    spool: RefCell<&'a mut Spool>,
    gpus: &'a Gpus,
    more_metrics: &'a [&'static Quantity],
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    launch: LaunchReport,
    /// Present if the launch ran on another GPU than the report's.
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bottlenecks: Option<Vec<Bottleneck>>,
}

impl Serialize for Launches<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(None)?;
        for launch in self.spool.borrow_mut().stored() {
            let super::SpooledLaunch { connection, mut launch, .. } = launch.map_err(S::Error::custom)?;
            let gpu = self.gpus.of(connection);
            let totals = Totals::of(&launch);
            if let Some((totals, profile)) = totals.as_ref().zip(launch.profile.as_mut()) {
                let values = self.more_metrics.iter().filter_map(|each| Some((&each.name, each.of(totals, gpu)?)));
                values.for_each(|(name, value)| profile.metrics.set_named(name, value));
            }
            let bottlenecks = totals.map(|totals| bottlenecks(&totals, gpu));
            let gpu = Some(&*gpu.name).filter(|&name| name != self.gpus.reported().name);
            sequence.serialize_element(&Explained { launch, gpu, bottlenecks })?;
        }
        sequence.end()
    }
}

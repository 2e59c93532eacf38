//! The metrics that the diagnosis cannot do without. Every GPU's profile has them.

use softwarp_arch::Gpu;
use softwarp_report::{Action, Metric};

use crate::{Residency, Totals};

/// Utilisations and throughputs are shares from 0 to 1. Counts are those of the average launch.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub residency: Residency,
    /// The share of the time in which the average SM has a block.
    pub active_share: f64,
    pub divergent_branches: f64,
    pub issue_utilisation: f64,
    pub l1_throughput: f64,
    pub l2_throughput: f64,
    pub dram_throughput: f64,
    pub l1_sectors: f64,
    pub l2_sectors: f64,
    pub bulk_load_sectors: f64,
    pub dram_bytes: f64,
    pub link_read_bytes: f64,
    pub link_write_bytes: f64,
    pub peer_read_bytes: f64,
    pub peer_write_bytes: f64,
    pub migrated_bytes: f64,
}

impl Evidence {
    /// `None` if one is missing, since to take it for zero would put the blame on another cause.
    pub fn of(totals: &Totals, gpu: &Gpu) -> Option<Self> {
        Some(Self {
            residency: totals.shape.residency(gpu)?,
            active_share: totals.ratio(Metric::ActiveCycles, Metric::Cycles)?,
            divergent_branches: totals.get(Metric::DivergentBranches)?,
            issue_utilisation: totals.share(Metric::IssueUtilisation)?,
            l1_throughput: totals.share(Metric::L1Throughput)?,
            l2_throughput: totals.share(Metric::L2Throughput)?,
            dram_throughput: totals.share(Metric::DramThroughput)?,
            l1_sectors: totals.get(Metric::L1Sectors)?,
            l2_sectors: totals.get(Metric::L2Sectors)?,
            bulk_load_sectors: totals.bulk_sectors(Action::Load),
            dram_bytes: totals.dram_bytes()?,
            link_read_bytes: totals.get(Metric::LinkReadBytes)?,
            link_write_bytes: totals.get(Metric::LinkWriteBytes)?,
            // Reports of the first release lack these two, since it kept a peer's memory as the GPU's own.
            peer_read_bytes: totals.get(Metric::PeerReadBytes).unwrap_or_default(),
            peer_write_bytes: totals.get(Metric::PeerWriteBytes).unwrap_or_default(),
            migrated_bytes: totals.get(Metric::MigratedBytes)?,
        })
    }
}

//! Causes in memory latency and bandwidth.

use softwarp_report::{Metric, Pipe, Space, Stall};

use super::{Case, Words};
use crate::Nouns;
use crate::diagnosis::waste::FOR_MEMORY;
use crate::numbers::{bandwidth, bytes, percent, share};
use crate::totals::copies_in_bulk;

impl Case<'_> {
    /// "12 MiB at 2,400 GB/s"
    fn flow(self, count: f64) -> String {
        format!("{} at {}", bytes(count), bandwidth(share(count, self.totals.mean_ns())))
    }

    /// Explains how a level can be the bottleneck although its throughput is far from the peak.
    fn crowding(self, metric: Metric) -> &'static str {
        let is_far = self.totals.share(metric).is_some_and(|load| load < 0.5 * self.under_way());
        if is_far { " Requests queue all the same: they come in bursts, or crowd a part of the way there." } else { "" }
    }

    pub(super) fn dram_bandwidth(self) -> Words {
        let (flow, busy) = (self.flow(self.evidence.dram_bytes), self.load(Metric::DramThroughput));
        let again = match share(self.totals.get(Metric::DramRereadBytes).unwrap_or_default(), self.evidence.dram_bytes)
        {
            part @ 0.1.. => format!(" About {} of that has been read before.", percent(part)),
            _ => String::new(),
        };
        let (cache, shared) =
            (if self.gpu.design().memory.has_data_cache { "a cache or in " } else { "" }, self.nouns.shared);
        (
            format!(
                "the kernel moves {flow} to and from DRAM, which is busy {busy}.{again}{}",
                self.crowding(Metric::DramThroughput)
            ),
            format!(
                "Only moving fewer bytes will help much: use smaller types, reuse data while it is in {cache}{shared}, or \
                 fuse kernels that pass over the same data."
            ),
        )
    }

    pub(super) fn infinity_cache_bandwidth(self) -> Words {
        let (metric, hits) = (Metric::InfinityCacheThroughput, self.totals.show(Metric::L2HitRate));
        let text = format!("the Infinity Cache is busy {}, with {hits} hits in L2.", self.load(metric));
        (text + self.crowding(metric), self.move_fewer_bytes())
    }

    fn move_fewer_bytes(self) -> String {
        let Nouns { block, shared, .. } = self.nouns;
        if self.line.is_some_and(copies_in_bulk) {
            return "Copy fewer bytes for each result: use larger tiles, or share a copy among a cluster's blocks by multicast."
                .to_owned();
        }
        format!(
            "Move fewer bytes: keep what a {block} uses more than once in {shared} or registers, or use smaller types."
        )
    }

    pub(super) fn l2_bandwidth(self) -> Words {
        let flow = self.flow(self.evidence.l2_sectors * f64::from(self.gpu.l1.sector_bytes));
        let (busy, hits) = (self.load(Metric::L2Throughput), self.totals.show(Metric::L1HitRate));
        (
            format!(
                "L2 serves {flow} and is busy {busy}, with {hits} hits in {}.{}",
                self.nouns.l1,
                self.crowding(Metric::L2Throughput)
            ),
            self.move_fewer_bytes(),
        )
    }

    pub(super) fn l1_bandwidth(self) -> Words {
        if self.line.is_some_and(|line| line.accesses.is_empty() && line.pipe_cycles.contains_key(&Pipe::Tensor)) {
            let (busy, place) = (self.load_in_an_sm(Metric::L1Throughput), self.place());
            return (
                format!("shared memory is busy {busy}, most of all with the operands of the products on {place}."),
                "Use a wider `wgmma`, so that each tile of A serves more columns, or keep A in registers.".to_owned(),
            );
        }
        let is_shared = self.line.is_some_and(|line| line.accesses.iter().any(|each| each.space == Space::Shared));
        let what = match is_shared && !self.nouns.is_amd {
            true if self.nouns.is_historical => "shared memory",
            true => "shared memory, which has L1's banks,",
            false if self.nouns.is_historical => "the way to memory",
            false => self.nouns.l1,
        };
        self.nearby_bandwidth(what, Metric::L1Throughput)
    }

    pub(super) fn lds_bandwidth(self) -> Words {
        self.nearby_bandwidth("LDS", Metric::LdsThroughput)
    }

    fn nearby_bandwidth(self, what: &str, metric: Metric) -> Words {
        let thread = self.nouns.thread;
        (
            format!("{what} is busy {}, most of all for {}.", self.load_in_an_sm(metric), self.place()),
            format!(
                "Do more arithmetic for each load: let each {thread} work out several results from values that it keeps \
                 in registers, and use wide loads such as `float4`."
            ),
        )
    }

    pub(super) fn memory_latency(self) -> Words {
        let (waits, thread) = (self.waits_for_loads("global memory", Stall::LongScoreboard), self.nouns.thread);
        (
            format!(
                "{waits} Bandwidth is not the limit: memory is at {} of its peak.",
                self.totals.show(Metric::MemoryThroughput)
            ),
            format!(
                "Have more bytes in flight: let each {thread} load several independent values before it uses any, or use \
                 wide loads such as `float4`."
            ),
        )
    }

    pub(super) fn copy_latency(self) -> Words {
        (
            format!(
                "{} Bandwidth is not the limit: memory is at {} of its peak.",
                self.waits("for bulk copies", &[Stall::LongScoreboard]),
                self.totals.show(Metric::MemoryThroughput)
            ),
            "Have more copies in flight: start each several steps before its use, with a stage of shared memory for each."
                .to_owned(),
        )
    }

    pub(super) fn shared_latency(self) -> Words {
        (
            self.waits_for_loads(&format!("results from {}", self.nouns.shared), Stall::ShortScoreboard),
            "Load several independent values before using any, or keep them in registers.".to_owned(),
        )
    }

    pub(super) fn scalar_latency(self) -> Words {
        (
            self.waits_for_loads("scalar loads", Stall::ShortScoreboard),
            "A wave loads its arguments, and whatever has one address in all lanes, through the scalar cache. Give each wave \
             more work, and load such values before a loop or several at once."
                .to_owned(),
        )
    }

    fn waits_for_loads(self, what: &str, reason: Stall) -> String {
        let instruction = if self.totals.shape.is_amd_code() { "at `s_waitcnt` " } else { "" };
        self.waits(&format!("{instruction}for {what}"), &[reason])
    }

    pub(super) fn mapped_memory(self) -> Words {
        let flow = self.flow(self.evidence.link_read_bytes + self.evidence.link_write_bytes);
        let peak = bandwidth(f64::from(self.gpu.link.megabytes_per_second) / 1000.0);
        (
            format!(
                "the kernel reaches the host's memory over the link, moving {flow}. The link carries {peak} each way."
            ),
            "Copy the data to device memory first, above all if it is used more than once.".to_owned(),
        )
    }

    pub(super) fn peer_memory(self) -> Words {
        let flow = self.flow(self.evidence.peer_read_bytes + self.evidence.peer_write_bytes);
        let peak = bandwidth(f64::from(self.gpu.link.peer_megabytes_per_second) / 1000.0);
        (
            format!("the kernel reaches another GPU's memory, moving {flow}. The link carries {peak} each way."),
            "Run the kernel on the GPU that has the data, or copy that over first if it is used more than once."
                .to_owned(),
        )
    }

    pub(super) fn page_migration(self) -> Words {
        let (migrated, stalls) = (self.totals.show(Metric::MigratedBytes), self.stalls_for(&FOR_MEMORY));
        (
            format!("page faults bring {migrated} of managed memory from the host while the kernel runs: {stalls}."),
            format!("Call `{}MemPrefetchAsync` before the launch, or fill the data on the device.", self.nouns.runtime),
        )
    }

    pub(super) fn constant_misses(self) -> Words {
        let size = bytes(self.gpu.constant_cache.bytes.into());
        (
            self.waits("for constants that missed in their cache", &[Stall::ImcMiss]),
            format!(
                "Keep the constants in use at one time within the cache's {size}, or move large tables to {}.",
                self.nouns.shared
            ),
        )
    }
}

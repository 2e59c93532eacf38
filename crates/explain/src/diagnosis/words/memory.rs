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
        if is_far {
            " Requests still queue, because they come in bursts or concentrate on a few slices or channels."
        } else {
            ""
        }
    }

    pub(super) fn dram_bandwidth(self) -> Words {
        let (flow, busy) = (self.flow(self.evidence.dram_bytes), self.load(Metric::DramThroughput));
        let again = match share(self.totals.get(Metric::DramRereadBytes).unwrap_or_default(), self.evidence.dram_bytes)
        {
            part @ 0.1.. => format!(" About {} of that is read more than once.", percent(part)),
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
                "The kernel is memory-bound, so move fewer bytes: use smaller types, reuse data while it is in \
                 {cache}{shared}, or fuse kernels that use the same data."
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
            return "Raise the arithmetic intensity: use larger tiles, or TMA multicast within a cluster.".to_owned();
        }
        format!("Move fewer bytes: keep data that a {block} reuses in {shared} or registers, or use smaller types.")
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
                format!("shared memory is busy {busy}, mostly with the MMA operands of {place}."),
                "Use a wider `wgmma`, so that each tile of A serves more columns, or keep A in registers.".to_owned(),
            );
        }
        let is_shared = self.line.is_some_and(|line| line.accesses.iter().any(|each| each.space == Space::Shared));
        let what = match is_shared && !self.nouns.is_amd {
            true if self.nouns.is_historical => "shared memory",
            true => "shared memory, which uses L1's data banks,",
            false if self.nouns.is_historical => "the memory pipeline",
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
            format!("{what} is busy {}, mostly for {}.", self.load_in_an_sm(metric), self.place()),
            format!(
                "Do more arithmetic per load: let each {thread} compute several results from values in registers \
                 (register tiling), and use vectorised loads such as `float4`."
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
                "Keep more bytes in flight: let each {thread} issue several independent loads before it uses any, or \
                 use vectorised loads such as `float4`."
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
            "Deepen the pipeline: start each copy several iterations before its use, with one stage of shared memory \
             per copy."
                .to_owned(),
        )
    }

    pub(super) fn shared_latency(self) -> Words {
        (
            self.waits_for_loads(&format!("results from {}", self.nouns.shared), Stall::ShortScoreboard),
            "Issue several independent loads before using any, or keep them in registers.".to_owned(),
        )
    }

    pub(super) fn scalar_latency(self) -> Words {
        (
            self.waits_for_loads("scalar loads", Stall::ShortScoreboard),
            "Kernel arguments and uniform addresses are loaded through the scalar cache. Give each wave more work, \
             and hoist those loads out of loops or batch them."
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
                "the kernel accesses mapped host memory (zero-copy), moving {flow}. The link to the host carries \
                 {peak} each way."
            ),
            "Copy the data to device memory first, especially if it is used more than once.".to_owned(),
        )
    }

    pub(super) fn peer_memory(self) -> Words {
        let flow = self.flow(self.evidence.peer_read_bytes + self.evidence.peer_write_bytes);
        let peak = bandwidth(f64::from(self.gpu.link.peer_megabytes_per_second) / 1000.0);
        (
            format!(
                "the kernel accesses another GPU's memory (peer-to-peer), moving {flow}. The link between GPUs carries {peak} each way."
            ),
            "Run the kernel on the GPU that has the data, or copy the data first if it is used more than once."
                .to_owned(),
        )
    }

    pub(super) fn page_migration(self) -> Words {
        let (migrated, stalls) = (self.totals.show(Metric::MigratedBytes), self.stalls_for(&FOR_MEMORY));
        (
            format!("page faults migrate {migrated} of managed memory from the host while the kernel runs: {stalls}."),
            format!(
                "Call `{}MemPrefetchAsync` before the launch, or initialise the data on the device.",
                self.nouns.runtime
            ),
        )
    }

    pub(super) fn constant_misses(self) -> Words {
        let size = bytes(self.gpu.constant_cache.bytes.into());
        (
            self.waits("for constant cache misses", &[Stall::ImcMiss]),
            format!(
                "Keep the working set of constants within the cache's {size}, or move large tables to {}.",
                self.nouns.shared
            ),
        )
    }
}

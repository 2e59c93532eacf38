//! Causes in the launch configuration.

use softwarp_arch::{Demand, Resource};
use softwarp_report::RegisterSource;

use super::{Case, Words};
use crate::numbers::{bytes, counted, duration, percent};
use crate::{Nouns, Residency};

impl Case<'_> {
    pub(super) fn launch_overhead(self) -> Words {
        let took = duration(self.totals.mean_ns());
        (
            format!("the kernel takes only {took}, and much of that is launch latency and cold caches."),
            "Give each launch more work, or fuse it with the kernels around it. To judge the code itself, profile a \
             larger input."
                .to_owned(),
        )
    }

    pub(super) fn too_few_blocks(self) -> Words {
        let Nouns { sm, short_sm, block, warp, thread, .. } = self.nouns;
        let (shape, sms) = (&self.totals.shape, u64::from(self.gpu.sm.count));
        let Residency { blocks_per_sm, waves, theoretical_occupancy } = self.evidence.residency;
        let (blocks, room) = (shape.blocks(), blocks_per_sm * sms);
        let grid = format!("the grid has {} of {}", counted(blocks, block), counted(shape.threads().into(), thread));
        let mut advice = format!("Launch more {thread}s with less work each");
        let text = if blocks <= sms * 3 / 4 {
            if shape.warps(self.gpu) > 2 {
                advice += &format!(", or the same {thread}s in smaller {block}s");
            }
            let idle = sms - blocks;
            format!("{grid}, and a {block} runs on one {sm}: {idle} of the {sms} {short_sm}s are idle.")
        } else {
            let filled = percent(waves * theoretical_occupancy);
            format!("{grid}. That fills {filled} of the {warp} slots: too few {warp}s to hide latency.")
        };
        (text, format!("{advice}. This GPU holds {} of this size at once.", counted(room, block)))
    }

    pub(super) fn tail_wave(self) -> Words {
        let Nouns { sm, block, round, .. } = self.nouns;
        let (shape, sms) = (&self.totals.shape, u64::from(self.gpu.sm.count));
        let Residency { blocks_per_sm, waves, .. } = self.evidence.residency;
        let wave = if waves > 1.0 { blocks_per_sm * sms } else { sms };
        let (blocks, left) = (counted(shape.blocks(), block), (shape.blocks() - 1) % wave + 1);
        (
            format!(
                "{blocks} run {wave} at a time, so {sm}s are idle during the last, partial {round} of {left} (the \
                 tail effect)."
            ),
            format!("Make the grid a multiple of {wave} {block}s, or split the work into many more, shorter {block}s."),
        )
    }

    pub(super) fn uneven_blocks(self) -> Words {
        let (Nouns { sm, block, .. }, active) = (self.nouns, percent(self.evidence.active_share));
        (
            format!(
                "the average {sm} has work for only {active} of the time, because some {block}s finish long after the \
                 rest."
            ),
            format!("Balance the work among the {block}s, or use more and smaller ones, with the longest first."),
        )
    }

    pub(super) fn short_blocks(self) -> Words {
        let Nouns { block, thread, .. } = self.nouns;
        let blocks = counted(self.totals.shape.blocks(), block);
        let rate = counted(self.gpu.launch.blocks_per_microsecond.into(), block);
        (
            format!("the {blocks} finish faster than the GPU can launch them, at {rate} per microsecond."),
            format!("Use fewer, larger {block}s, or give each {thread} several elements in a grid-stride loop."),
        )
    }

    pub(super) fn partial_warps(self) -> Words {
        let (Nouns { block, warp, thread, .. }, shape) = (self.nouns, &self.totals.shape);
        let (threads, lanes) = (shape.threads(), shape.lanes(self.gpu));
        let taken = shape.warps(self.gpu) * lanes;
        (
            format!(
                "a {block} of {} takes whole {warp}s, so {} of their {taken} lanes are always inactive.",
                counted(threads.into(), thread),
                taken - threads
            ),
            format!("Make the {block} size a multiple of {lanes} {thread}s, such as {} or {}.", 4 * lanes, 8 * lanes),
        )
    }

    pub(super) fn low_occupancy(self) -> Words {
        let (Nouns { article, sm, warp, .. }, shape, gpu) = (self.nouns, &self.totals.shape, self.gpu);
        let vague =
            |resource| (format!("of its {}", gpu.design().terms.resources(&[resource])), self.try_another_block_size());
        let limiters = shape.limited_by.iter().map(|&each| self.limiter(each).unwrap_or_else(|| vague(each)));
        let (limits, mut advice): (Vec<_>, Vec<_>) = limiters.unzip();
        advice.dedup();
        let warps = self.evidence.residency.blocks_per_sm * u64::from(shape.warps(gpu));
        let text = format!(
            "{article} {sm} holds only {warps} of its {} {warp}s, because {}. That is too few to hide the latency of \
             {}, {}.",
            gpu.sm.max_warps,
            limits.join(" and "),
            self.place(),
            self.line_stalls()
        );
        (text, advice.join(" "))
    }

    /// Why the resource limits occupancy, and what to try. `None` if the profile lacks its amount.
    fn limiter(self, resource: Resource) -> Option<Words> {
        let Nouns { article, short_sm, block, warp, thread, registers, shared, is_amd, .. } = self.nouns;
        let (shape, gpu) = (&self.totals.shape, self.gpu);
        let (threads, blocks) = (shape.threads(), self.evidence.residency.blocks_per_sm as u32);
        let alone = Demand { threads, wave_size: shape.wave_size, ..Demand::default() };
        let wanted = (2 * blocks).min(gpu.occupancy(alone).blocks_per_sm).max(blocks + 1);
        let fits = |demand| gpu.occupancy(demand).blocks_per_sm >= wanted;
        let gain = format!("{article} {short_sm} would hold {wanted} {block}s instead of {blocks}");
        let resize = || self.try_another_block_size();
        let with_vectors = |registers_per_thread| Demand { registers_per_thread, ..alone };
        let with_scalars = |scalar_registers| Demand { scalar_registers, ..alone };
        Some(match resource {
            Resource::Registers if is_amd && gpu.occupancy(with_vectors(shape.registers?)).blocks_per_sm > blocks => {
                let used = shape.scalar_registers?;
                let fitting = (1..used).rfind(|&count| fits(with_scalars(count)));
                let advice =
                    |count| format!("With {count} SGPRs {gain}: keep fewer arguments and uniform values live.");
                (format!("each {warp} has {used} SGPRs"), fitting.map_or_else(resize, advice))
            }
            Resource::Registers => {
                let used = shape.registers?;
                let fitting = (1..used).rfind(|&count| fits(with_vectors(count)));
                let about = if shape.registers_from == RegisterSource::Estimate { "an estimated " } else { "" };
                // HIP's second bound counts the waves of a SIMD, where CUDA's counts the blocks of an SM.
                let bound = if is_amd { (wanted * shape.warps(gpu)).div_ceil(gpu.sm.sub_cores) } else { wanted };
                let or_bound = if shape.stage.is_some() {
                    String::new()
                } else {
                    format!(", or try `__launch_bounds__({threads}, {bound})`")
                };
                let advice = |count| format!("With {count} {registers} {gain}: keep fewer values live{or_bound}.");
                (format!("each {thread} has {about}{used} {registers}"), fitting.map_or_else(resize, advice))
            }
            Resource::Shared => {
                let used = shape.shared_bytes?;
                let mut sizes = (1..used.div_ceil(1024)).map(|kibibytes| 1024 * kibibytes);
                let fitting = sizes.rfind(|&shared_bytes| fits(Demand { shared_bytes, ..alone }));
                let advice = |size: u32| {
                    format!(
                        "With {} of {shared} {gain}. Or use more {thread}s per {block} with the same amount.",
                        bytes(size.into())
                    )
                };
                (format!("each {block} takes {} of {shared}", bytes(used.into())), fitting.map_or_else(resize, advice))
            }
            Resource::Barriers => {
                let used = shape.barriers?;
                let fitting = (1..used).rfind(|&barriers| fits(Demand { barriers, ..alone }));
                let advice = |count| format!("With constant barrier IDs below {count}, {gain}.");
                let taken = counted(used.into(), "named barrier");
                (format!("each {block} takes {taken}"), fitting.map_or_else(resize, advice))
            }
            Resource::Blocks => {
                let enough = gpu.sm.max_warps.div_ceil(blocks) * shape.lanes(gpu);
                (
                    format!("it has slots for {blocks} {block}s and each has {}", counted(threads.into(), thread)),
                    format!("Use {block}s of at least {enough} {thread}s."),
                )
            }
            Resource::Warps => {
                (format!("another {block} of {threads} {thread}s would not fit in its {warp} slots"), resize())
            }
        })
    }

    fn try_another_block_size(self) -> String {
        format!("Try another {} size: `softwarp occupancy` shows the occupancy of each.", self.nouns.block)
    }
}

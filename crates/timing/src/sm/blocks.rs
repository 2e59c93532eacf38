//! An SM's blocks, from their arrival until they retire or fail.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_arch::timing::Control;
use softwarp_exec::stepping::{Port, SteppedBlock, Verdict};
use softwarp_exec::{Counts, Fault, FaultKind};

use super::asynchronous::InFlight;
use super::mbarriers::Suspended;
use super::warp::{ScoreboardEntry, Warp};
use super::{ActiveSm, Sm, WarpSlot, Window};
use crate::family::Family;
use crate::launch::TimedLaunch;
use crate::time::Cycle;
use crate::trace::WATCHED_ISSUES;

/// For each of a block's warps.
pub type WarpSlots = SmallVec<[WarpSlot; 32]>;

pub struct Arrival {
    pub time: Cycle,
    pub launch: usize,
    /// In the grid.
    pub number: u64,
    pub slots: WarpSlots,
    pub carveout_bytes: u32,
}

pub struct Retirement {
    /// Its number in the grid, and when it started.
    pub began: (u64, Cycle),
    /// Warp instructions, as the program has them.
    pub instructions: u64,
    pub time: Cycle,
    pub launch: usize,
    pub slots: WarpSlots,
}

pub struct Failure {
    pub time: Cycle,
    pub launch: usize,
    pub is_assertion: bool,
}

pub struct ResidentBlock {
    /// `None` once all its warps have executed their last ops, which they may yet have to issue.
    pub stepped: Option<SteppedBlock>,
    /// Its counts from then on, and until then the warps that have not.
    counts: Counts,
    executing: usize,
    /// How often its warps have blocked or exited in a burst, and have not issued that far yet.
    pub early_stops: usize,
    /// The barriers that it has executed, and that have yet to complete in time.
    pub early_barriers: usize,
    /// The warps that have neither exited nor come to a barrier, by what they have issued.
    pub running: usize,
    began: (u64, Cycle),
    pub launch: usize,
    pub slots: WarpSlots,
    /// The warps that have not exited.
    pub live: usize,
    /// When its barriers can take in the next warp.
    pub barrier_free: Cycle,
    /// The copies that each `mbarrier` counts, by its address.
    pub mbarriers: FxHashMap<u32, InFlight>,
    pub suspended: Vec<Suspended>,
    /// `Some(None)` is a deadlock: its warps all wait for each other.
    failure: Option<Option<Box<Fault>>>,
}

impl ResidentBlock {
    #[inline(always)]
    pub fn stepped(&mut self) -> &mut SteppedBlock {
        self.stepped.as_mut().expect("a block keeps its storage while any warp executes")
    }

    /// For when one of its warps has executed its last op. After the last warp, it gives its storage up.
    pub fn note_exit(&mut self, port: &mut Port) -> Option<SteppedBlock> {
        self.executing -= 1;
        let mut stepped = self.stepped.take_if(|_| self.executing == 0)?;
        self.counts = stepped.take_counts();
        stepped.leave_cluster(port);
        Some(stepped)
    }

    /// What a look of the deadlock search has found so far.
    pub fn verdict(&self) -> Verdict {
        match &self.stepped {
            None => Verdict::Working,
            // Its warps may only be waiting for their issues to catch up.
            Some(stepped) if self.early_stops > 0 && !stepped.has_moved() => Verdict::Undecided.and(stepped.verdict()),
            Some(stepped) => stepped.verdict(),
        }
    }

    /// When warps go on if the last to arrive has completed the barrier.
    pub fn barrier_release(&self, control: &Control) -> Cycle {
        (self.barrier_free + Cycle::from(control.barrier_cycles)).saturating_sub(control.barrier_warp_cycles.into())
    }
}

#[derive(Default)]
pub struct Blocks {
    resident: Vec<Option<ResidentBlock>>,
    /// By launch: how many of its blocks are here, and since when any has been.
    presence: Vec<(u32, Cycle)>,
    /// By launch: its number, and how many more of its instructions are traced.
    pub watched_issues: Vec<(u64, u32)>,
}

impl Blocks {
    #[inline(always)]
    pub fn at(&mut self, number: usize) -> &mut ResidentBlock {
        self.resident[number].as_mut().expect("a block outlasts its warps")
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ResidentBlock> {
        self.resident.iter_mut().flatten()
    }

    pub fn has(&self, launch: usize) -> bool {
        self.presence.get(launch).is_some_and(|(blocks, _)| *blocks > 0)
    }
}

impl<F: Family> ActiveSm<'_, F> {
    pub(super) fn start_block(&mut self, arrival: Arrival, now: Cycle) {
        let (gpu, launch, sm) = (self.window.gpu, self.window.launch(arrival.launch), &mut *self.sm);
        let first = launch.number > sm.configured.0;
        if first || arrival.carveout_bytes != sm.configured.1 {
            sm.configured = (launch.number.max(sm.configured.0), arrival.carveout_bytes);
            sm.lsu.reset(gpu, arrival.carveout_bytes);
            self.family.clear_caches();
        }
        if first {
            sm.instructions.clear(gpu, sm.index);
        }
        let Blocks { resident: blocks, presence, watched_issues } = &mut sm.blocks;
        let is_watched = sm.index == 0 && launch.is_traced && {
            watched_issues.resize(watched_issues.len().max(launch.slot + 1), (0, 0));
            let (owner, left) = &mut watched_issues[launch.slot];
            if std::mem::replace(owner, launch.number) != launch.number {
                *left = WATCHED_ISSUES;
            }
            *left > 0
        };
        presence.resize(presence.len().max(launch.slot + 1), (0, 0));
        let (count, since) = presence[launch.slot];
        presence[launch.slot] = (count + 1, if count == 0 { now } else { since });

        let reused = self.tallies[launch.slot].spare_blocks.pop();
        let mut stepped = reused.unwrap_or_else(|| SteppedBlock::new(&launch.grid));
        let number = blocks.iter().position(Option::is_none).unwrap_or_else(|| {
            blocks.push(None);
            blocks.len() - 1
        });
        arrival.slots.iter().for_each(|slot| sm.warps.at(*slot).preload());
        for slot in &arrival.slots {
            softwarp_exec::preload(&sm.warps.at(*slot).scoreboard);
        }
        stepped.start(&launch.grid, arrival.number, sm.index, number);
        for (index, slot) in arrival.slots.iter().enumerate() {
            let warp = sm.warps.at(*slot);
            let (mut scoreboard, started) = (
                std::mem::take(&mut warp.scoreboard).into_vec(),
                now + index as Cycle * Cycle::from(gpu.launch.warp_cycles),
            );
            let mut log = std::mem::take(&mut warp.log);
            log.clear();
            scoreboard.clear();
            scoreboard.resize(launch.kernel.scoreboard_size, ScoreboardEntry::default());
            *warp = Warp {
                number: warp.number,
                launch: launch.slot,
                block: number,
                index,
                scoreboard: scoreboard.into(),
                log,
                line: u64::MAX,
                ready: started,
                started,
                watched: is_watched.then(|| Box::new((arrival.number, index as u32, *slot))),
                ..Warp::default()
            };
            self.family.start_warp(warp, &stepped);
            sm.sub_cores[usize::from(slot.sub_core)].add_warp(slot.index.into(), first);
        }
        let (live, slots) = (arrival.slots.len(), arrival.slots);
        blocks[number] = Some(ResidentBlock {
            stepped: Some(stepped),
            counts: Counts::default(),
            executing: live,
            early_stops: 0,
            early_barriers: 0,
            running: 0,
            began: (arrival.number, now),
            launch: launch.slot,
            slots,
            live,
            barrier_free: 0,
            mbarriers: FxHashMap::default(),
            suspended: Vec::new(),
            failure: None,
        });
        self.run_block_ahead(number, now);
        self.resume_warps(number, now);
    }

    pub(super) fn retire(&mut self, number: usize, time: Cycle) {
        let blocks = &mut self.sm.blocks;
        let ResidentBlock { counts, launch, slots, began, .. } =
            blocks.resident[number].take().expect("it retires once");
        let TimedLaunch { grid, lanes, .. } = self.window.launch(launch);
        grid.retire(counts);
        if let Some(stages) = grid.fixed_stages() {
            for (slot, first) in slots.iter().zip((began.0 as u32 * grid.shape().block[0]..).step_by(*lanes as usize)) {
                stages.note_instructions(first..first + lanes, self.sm.warps.at(*slot).instructions);
            }
        }
        let (count, since) = &mut blocks.presence[launch];
        *count -= 1;
        self.tallies[launch].sm.active_cycles += if *count == 0 { time - *since } else { 0 };
        self.sm.retirements.push(Retirement { began, instructions: counts.warp_instructions, time, launch, slots });
    }
}

impl Sm {
    /// The warp never issues again. A block keeps the fault of its lowest thread.
    #[cold]
    pub(super) fn fail(&mut self, slot: WarpSlot, time: Cycle, fault: Option<Box<Fault>>) {
        self.sub_cores[usize::from(slot.sub_core)].remove(slot.index.into());
        let warp = self.warps.at(slot);
        warp.awaiting = false;
        let block = self.blocks.at(warp.block);
        let is_assertion = fault.as_ref().is_some_and(|fault| matches!(fault.kind, FaultKind::Assert(_)));
        self.failures.push(Failure { time, launch: block.launch, is_assertion });
        let thread = |fault: &Option<Box<Fault>>| fault.as_ref().map_or(u32::MAX, |fault| fault.thread);
        if block.failure.as_ref().is_none_or(|old| thread(&fault) < thread(old)) {
            block.failure = Some(fault);
        }
    }

    /// Drops all that it has of a launch. Unfinished blocks go back to their grid.
    pub fn evict(&mut self, launch: &TimedLaunch, window: Window) {
        self.commit(window);
        self.arrivals.retain(|arrival| arrival.launch != launch.slot);
        for entry in &mut self.blocks.resident {
            let Some(block) = entry.take_if(|block| block.launch == launch.slot) else { continue };
            for slot in block.slots {
                self.sub_cores[usize::from(slot.sub_core)].remove(slot.index.into());
                self.warps.at(slot).awaiting = false;
            }
            self.blocks.presence[launch.slot].0 -= 1;
            match (block.stepped, block.failure) {
                (Some(stepped), Some(fault)) => launch.grid.fail(stepped, fault),
                (Some(stepped), None) => launch.grid.abandon(stepped),
                (None, _) => launch.grid.retire(block.counts),
            }
        }
    }
}

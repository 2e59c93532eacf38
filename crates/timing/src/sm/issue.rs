//! One instruction's issue.

use softwarp_exec::Action;
use softwarp_exec::stepping::Hold;
use softwarp_machine::Class;
use softwarp_report::Stall;

use super::{Pass, Seat};
use crate::code::{LDS_QUEUE, Op};
use crate::launch::TimedLaunch;
use crate::lsu::{Awaited, Job};
use crate::picture::Detail;
use crate::time::{Cycle, TICKS};

const WORD_BYTES: u32 = 4;

impl Pass<'_> {
    /// For a sub-core that issues only in some cycles, or issues to each of its units from another warp.
    #[inline(always)]
    pub(super) fn take_turn(&mut self, sub_core: usize, now: Cycle) {
        if self.sm.sub_cores[sub_core].next > now {
            return;
        }
        let gpu = self.window.gpu;
        let period = Cycle::from(gpu.issue_cycles());
        let turn = |from: Cycle| match period {
            1 => from,
            _ => from.saturating_add((sub_core as Cycle + period - from % period) % period),
        };
        let mut first = true;
        while turn(now) == now
            && let Some(slot) = self.sm.sub_cores[sub_core].pick(now)
        {
            let seat = Seat { sub_core: sub_core as u8, slot: slot as u8 };
            self.tallies[self.sm.warps.at(seat).launch].sm.turns += u64::from(std::mem::take(&mut first));
            self.issue::<false>(seat, now);
            if gpu.amd.is_none() {
                break;
            }
        }
        let next = &mut self.sm.sub_cores[sub_core].next;
        *next = turn((now + 1).max(*next));
    }

    #[inline(always)]
    pub(super) fn issue<const PLAIN: bool>(&mut self, seat: Seat, now: Cycle) {
        let warp = self.sm.warps.at(seat);
        let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
        let (number, op) = (warp.op, &launch.kernel.ops[warp.op as usize]);
        let Some(class) = op.class else {
            warp.delay(now, Stall::NotSelected, number, tally);
            return self.end_run(seat, now, None);
        };
        if let Some((is_param, offset)) = op.constant {
            let address = if is_param { launch.params } else { launch.constants } + u64::from(offset);
            let arrival = self.sm.lsu.constants.read(address, now, &mut tally.sm);
            if arrival > now {
                warp.delay(now, Stall::NotSelected, number, tally);
                warp.delay(arrival, Stall::ImcMiss, number, tally);
                return self.prepare(seat, false);
            }
        }
        if op.executes {
            self.sm.port.clock = now;
            let resident = &mut self.sm.blocks.at(warp.block).resident;
            let (until, port) = (op.until as usize, &mut self.sm.port);
            let executed = match &mut warp.pair {
                Some(pair) if !PLAIN => pair
                    .execute((resident, &launch.grid), until, class.is_access(), port)
                    .map(|()| warp.footprint = pair.finish()),
                _ => resident.execute(&launch.grid, warp.index, until, port),
            };
            if let Err(hold) = executed {
                return self.hold(seat, now, hold);
            }
        }

        let sub_core = &mut self.sm.sub_cores[usize::from(seat.sub_core)];
        let cleared = sub_core.occupy(&op.cost, now);
        if !PLAIN && self.window.gpu.amd.is_some() {
            sub_core.allow_another(op.cost.ports, now);
        }
        let mut unthrottled = warp.ready;
        if now > warp.ready {
            // In one of the cycles for which another warp had the pipe, it had the issue slot as well.
            let (waited, busy) =
                (cleared.min(now).saturating_sub(warp.ready), u64::from(op.cost.busy[0].1.max(op.cost.reading)));
            let throttled = match op.cost.throttled_as {
                Stall::MathPipeThrottle if busy <= TICKS => 0,
                Stall::MathPipeThrottle => (waited * (busy - TICKS)).div_ceil(busy),
                _ => waited,
            };
            unthrottled += throttled;
            tally.stall(number, op.cost.throttled_as, throttled);
            tally.stall(number, Stall::NotSelected, now - warp.ready - throttled);
        }
        let counts = &mut tally.ops[number as usize].counts;
        counts.instructions += 1;
        let native = if PLAIN { None } else { launch.kernel.natives.get(number as usize) };
        let lanes = native.map_or(warp.lanes, |_| self.sm.blocks.at(warp.block).resident.exec_lanes(warp.index));
        counts.lanes += u64::from(lanes.count_ones());
        self.sm.issued += 1;
        if let Some(watched) = warp.watched {
            tally.notes.phase(watched, warp.ready..unthrottled, Some(op.cost.throttled_as), number, lanes);
            tally.notes.phase(watched, unthrottled..now, Some(Stall::NotSelected), number, lanes);
            tally.notes.phase(watched, now..now + 1, None, number, lanes);
            let left = &mut self.sm.blocks.watched_issues[launch.slot].1;
            *left = left.saturating_sub(1);
            if *left == 0 {
                (warp.watched, tally.notes.is_cut) = (None, true);
            }
        }
        (warp.issued, warp.ready) = (now, now + 1);
        warp.delay(now + Cycle::from(op.cost.pause), op.cost.awaited_as, number, tally);

        let result = match (native, class) {
            (Some(native), _) => self.issue_native(seat, now, launch, op, native),
            (_, Class::Access | Class::Spill(_) | Class::Refill(_) | Class::Shuffle) => {
                let (ready, awaited) = self.access::<PLAIN>(seat, now, launch, op);
                self.sm.loads.add(seat, launch.kernel.writes(op), ready, &awaited)
            }
            (_, Class::Transfer(_) | Class::Group(_) | Class::Warpgroup { .. }) => {
                self.asynchronous(seat, now, launch, op)
            }
            (_, Class::BlockFence | Class::DeviceFence) => self.fence(seat, now, class),
            _ => now + Cycle::from(op.cost.latency),
        };
        let warp = self.sm.warps.at(seat);
        warp.write(launch.kernel.writes(op), result);
        warp.op += 1;
        if launch.kernel.ops[warp.op as usize].class.is_none() {
            self.end_run(seat, now, Some(class));
        } else {
            self.prepare(seat, false);
        }
    }

    /// Sends an instruction down the memory pipeline. Gives when its result is there, once some requests have been
    /// answered too.
    #[inline(always)]
    pub(super) fn access<const PLAIN: bool>(
        &mut self,
        seat: Seat,
        now: Cycle,
        launch: &TimedLaunch,
        op: &Op,
    ) -> (Cycle, Awaited) {
        let (sm, tally) = (&mut *self.sm, &mut self.tallies[launch.slot]);
        let (unit, to_lds) = if PLAIN { (0, false) } else { (sm.unit_of(seat), op.cost.ports == 1 << LDS_QUEUE) };
        // It takes its turn in the pipeline from now, so as to leave no gap there, and is late by the rest.
        let turn = sm.sub_cores[usize::from(seat.sub_core)].queue(to_lds, &op.cost, now);
        let late = turn.saturating_sub(sm.lsu.drained(unit, to_lds).max(now));
        let result = if op.class == Some(Class::Shuffle) {
            (sm.lsu.use_shared_banks(unit, now, 1, &mut tally.sm) + late + Cycle::from(op.cost.latency), Awaited::new())
        } else {
            let place = u64::from(sm.index) * sm.warps.all.len() as u64 + sm.warps.number(seat) as u64;
            let mut job = Job::new(self.window.gpu, launch, (unit, place), op, now, tally);
            job.awaits_writes = !PLAIN && !launch.kernel.natives.is_empty();
            let (lanes, held) = (sm.warps.at(seat).lanes, sm.warps.at(seat).footprint.take());
            let spill = |word: u32| move |_| u64::from(launch.spills + WORD_BYTES * word);
            match op.class {
                Some(Class::Spill(word)) => sm.lsu.local(&mut job, (Action::Write, WORD_BYTES), lanes, spill(word)),
                Some(Class::Refill(word)) => sm.lsu.local(&mut job, (Action::Read, WORD_BYTES), lanes, spill(word)),
                _ => {
                    let footprint = held.as_deref().unwrap_or(&sm.port.footprint);
                    let transactions =
                        |job: &Job| job.accesses.iter().map(|access| access.counts.transactions).sum::<u64>();
                    let before = (launch.detail == Detail::Whole).then(|| transactions(&job));
                    sm.lsu.access(&mut job, footprint);
                    if let Some(before) = before {
                        job.notes.request(
                            launch.kernel.accesses[op.access as usize],
                            transactions(&job) - before,
                            (now, sm.index),
                            footprint,
                        );
                    }
                }
            }
            (job.ready + late, job.awaited)
        };
        sm.sub_cores[usize::from(seat.sub_core)].queue_until(to_lds, sm.lsu.drained(unit, to_lds).max(turn + 1));
        sm.lsu.misses.depart(self.window.end);
        result
    }

    #[inline(never)]
    fn fence(&mut self, seat: Seat, now: Cycle, class: Class) -> Cycle {
        let sm = &mut *self.sm;
        let unit = sm.unit_of(seat);
        let drained = sm.lsu.drained(unit, false).max(now) + Cycle::from(self.window.gpu.shared.latency_cycles);
        let request = (class == Class::DeviceFence).then(|| sm.lsu.fence(unit, now, sm.warps.at(seat).launch));
        sm.stall_until(seat, drained, request.as_slice());
        sm.lsu.misses.depart(self.window.end);
        now + 1
    }

    /// For a warp that cannot execute its op now. Unless it has failed, the op takes effect after the window.
    #[cold]
    pub(super) fn hold(&mut self, seat: Seat, now: Cycle, hold: Hold) {
        let reason = match hold {
            Hold::Commit => Stall::LongScoreboard,
            Hold::Exclusive => Stall::Misc,
            Hold::Fault(fault) => return self.sm.fail(seat, now, Some(fault)),
        };
        self.sm.held.push(seat);
        let warp = self.sm.warps.at(seat);
        warp.delay(self.window.end, reason, warp.op, &mut self.tallies[warp.launch]);
        self.prepare(seat, false);
    }
}

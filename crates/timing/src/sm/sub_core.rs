//! A sub-core: which of its warps can issue, and which of its pipes are free.

use softwarp_arch::Gpu;
use softwarp_exec::Bits;

use super::candidates::{Candidates, MAX_SLOTS};
use crate::kernel::{Claims, Cost, LDS_QUEUE, LOAD_STORE, PORTS, REGISTER_BANKS, TimedOp};
use crate::policy::{SchedulerMaker, WarpScheduler, Warps};
use crate::time::{Cycle, NEVER, Server, TICKS, Ticks};

/// A warp that has been passed over for this long goes first, whatever the policy.
const STARVATION_CYCLES: Cycle = 1024;
const STARVATION_CHECK_CYCLES: Cycle = 64;
/// With those that are always free, so that no number needs a check.
const PORT_ROOM: usize = (PORTS + 1).next_power_of_two();

pub fn slots_per_sub_core(gpu: &Gpu) -> usize {
    gpu.sm.max_warps.div_ceil(gpu.sm.sub_cores) as usize
}

pub fn slots_per_sm(gpu: &Gpu) -> usize {
    slots_per_sub_core(gpu) * gpu.sm.sub_cores as usize
}

#[repr(C, align(64))]
pub struct SubCore {
    /// The next cycle in which a warp may issue.
    pub next: Cycle,
    /// One slot at most.
    starved: u64,
    next_check: Cycle,
    policy: Box<dyn WarpScheduler>,
    /// By port.
    free: [Ticks; PORT_ROOM],
    /// To the memory pipeline, and to LDS.
    queues: [InstructionQueue; 2],
    make_policy: SchedulerMaker,
    slots: Slots,
}

/// What a warp scheduler can ask about.
#[repr(C)]
pub struct Slots {
    /// The slots whose operands will be ready at a known time. A warp that waits for an answer or for others is not.
    pub queued: u64,
    /// Among them, those that wait for longer than a hit in L1 takes.
    pub waiting_long: u64,
    pub candidates: Candidates,
    pub births: Box<[u64]>,
    born: u64,
    pub ready_at: [Cycle; MAX_SLOTS],
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let (candidates, births) = (Candidates::new(count), vec![0; count].into());
        Self { queued: 0, waiting_long: 0, candidates, births, born: 0, ready_at: [0; _] }
    }

    pub fn add_warp(&mut self, slot: usize) {
        self.born += 1;
        self.births[slot] = self.born;
        self.candidates.make_youngest(slot);
    }
}

struct InstructionQueue {
    /// When its last few instructions leave it. `oldest` is the next to be replaced.
    leaving: Box<[Cycle]>,
    oldest: usize,
    exit: Server,
}

impl SubCore {
    pub fn new(gpu: &Gpu, make_policy: &SchedulerMaker) -> Self {
        let slots = slots_per_sub_core(gpu);
        Self {
            next: NEVER,
            starved: 0,
            next_check: 0,
            policy: make_policy(),
            free: [0; _],
            slots: Slots::new(slots),
            queues: std::array::from_fn(|_| InstructionQueue {
                leaving: vec![0; gpu.l1.queue_instructions as usize].into(),
                oldest: 0,
                exit: Server::default(),
            }),
            make_policy: make_policy.clone(),
        }
    }

    pub fn add_warp(&mut self, slot: usize, first_of_launch: bool) {
        // So that a launch's time does not depend on where the one before left off.
        if first_of_launch && self.slots.queued == 0 {
            (self.policy, self.next_check) = ((self.make_policy)(), 0);
        }
        self.slots.add_warp(slot);
    }

    #[inline(always)]
    pub fn begin_window(&mut self, start: Cycle) {
        self.next = self.next.max(start);
        self.slots.candidates.begin_window(start);
        for slot in Bits(self.slots.queued) {
            let ports = self.slots.candidates.ports(slot);
            let free = Bits(ports.into()).fold(0, |free, port| free.max(self.free[port] / TICKS));
            self.slots.candidates.put(slot, self.slots.ready_at[slot].max(free), ports);
        }
    }

    /// The slots whose warps will have their operands by then.
    #[inline(always)]
    pub fn ready_by(&self, time: Cycle) -> u64 {
        Bits(self.slots.queued).fold(0, |ready, slot| ready | u64::from(self.slots.ready_at[slot] <= time) << slot)
    }

    /// Starts to bring what every window uses of it into the host's cache.
    #[inline(always)]
    pub fn preload(&self, slots: usize) {
        let used = std::mem::offset_of!(Self, slots.ready_at) + slots * size_of::<Cycle>();
        (0..used)
            .step_by(64)
            .for_each(|offset| softwarp_exec::prefetch(std::ptr::from_ref(self).cast::<u8>().wrapping_add(offset)));
    }

    /// Lets a warp issue from `time` on, when its ports are free.
    #[inline(always)]
    pub fn enqueue(&mut self, slot: usize, time: Cycle, claims: &Claims, is_long_wait: bool) {
        let eligible_at = time.max(self.cleared(claims));
        self.slots.ready_at[slot % MAX_SLOTS] = time;
        self.slots.candidates.put(slot, eligible_at, claims.ports);
        self.slots.queued |= 1 << slot;
        self.slots.waiting_long |= u64::from(is_long_wait) << slot;
        self.next = self.next.min(eligible_at);
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: usize) {
        let others = !(1 << slot);
        self.slots.candidates.remove(slot);
        (self.slots.queued, self.slots.waiting_long, self.starved) =
            (self.slots.queued & others, self.slots.waiting_long & others, self.starved & others);
    }

    /// Takes the warp that issues in this cycle, if one does. Then [`SubCore::settle`] has to follow.
    #[inline(always)]
    pub fn pick(&mut self, now: Cycle) -> Option<usize> {
        let eligible = self.slots.candidates.eligible(now);
        if eligible == 0 {
            self.settle(now + 1);
            return None;
        }
        let picked = self.choose(eligible, now);
        match picked {
            Some(slot) => self.remove(slot),
            None => self.next = self.next_change(now),
        }
        picked
    }

    /// Finds when it next has a warp that can issue, from that cycle on.
    #[inline(always)]
    pub fn settle(&mut self, from: Cycle) {
        self.next = self.slots.candidates.earliest().map_or(NEVER, |earliest| earliest.max(from));
    }

    /// When a scheduler that has let a cycle pass is asked again.
    #[cold]
    fn next_change(&self, now: Cycle) -> Cycle {
        let changes = Bits(self.slots.queued).flat_map(|slot| {
            let ports = if self.slots.ready_at[slot] <= now { self.slots.candidates.ports(slot) } else { 0 };
            Bits(ports.into()).map(|port| self.free[port] / TICKS).chain([self.slots.ready_at[slot]])
        });
        changes.filter(|time| *time > now).fold(self.next_check, Cycle::min)
    }

    /// After an issue: lets another warp issue in the same cycle, if it needs none of the same `ports`.
    #[inline(always)]
    pub fn allow_another(&mut self, claims: &Claims, now: Cycle) {
        for port in Bits(claims.ports.into()) {
            self.free[port] = self.free[port].max((now + 1) * TICKS);
        }
        self.slots.candidates.hold_back(claims.ports, now + 1);
        self.settle(now);
    }

    #[inline(always)]
    fn choose(&mut self, mut eligible: u64, now: Cycle) -> Option<usize> {
        if self.next_check <= now || self.starved != 0 {
            match self.protect_starved(eligible, now) {
                Ok(starved) => return Some(starved),
                Err(0) => return None,
                Err(left) => eligible = left,
            }
        }
        let slot = self.policy.pick(&Warps { eligible, now, slots: &self.slots })?;
        assert!(
            slot < MAX_SLOTS && eligible >> slot & 1 == 1,
            "the warp scheduler picked slot {slot}, which is not eligible"
        );
        Some(slot)
    }

    /// Gives the warp that has starved if it can issue, or else the eligible warps that leave its ports free.
    #[inline(never)]
    fn protect_starved(&mut self, eligible: u64, now: Cycle) -> Result<usize, u64> {
        if self.next_check <= now {
            self.next_check = now + STARVATION_CHECK_CYCLES;
            let starving = now.checked_sub(STARVATION_CYCLES + 1).map_or(0, |time| self.ready_by(time));
            self.starved = Bits(starving).min_by_key(|slot| self.slots.ready_at[*slot]).map_or(0, |slot| 1 << slot);
        }
        let starved = Bits(self.starved).first().ok_or(eligible)?;
        let is_rival = |slot: &usize| self.slots.candidates.ports(*slot) & self.slots.candidates.ports(starved) != 0;
        let left = Bits(eligible).filter(is_rival).fold(eligible, |left, rival| left ^ 1 << rival);
        if eligible & self.starved == 0 { Err(left) } else { Ok(starved) }
    }

    /// The cycle from which all of an instruction's ports are free.
    #[inline(always)]
    fn cleared(&self, claims: &Claims) -> Cycle {
        let first = self.free[usize::from(claims.first) % PORT_ROOM];
        Bits(claims.others.into()).fold(first, |free, port| free.max(self.free[port % PORT_ROOM])) / TICKS
    }

    /// Makes an instruction take its arithmetic pipes, and gives the cycle since which they have all been free.
    #[inline(always)]
    pub fn occupy(&mut self, TimedOp { cost, claims, .. }: &TimedOp, now: Cycle) -> Cycle {
        let (cleared, [(pipe, time), (second, second_time)]) = (self.cleared(claims), cost.busy);
        if time > 0 && pipe as usize != LOAD_STORE {
            self.take(pipe as usize, time, now);
        }
        if claims.others != 0 {
            if second_time > 0 {
                self.take(second as usize, second_time, now);
            }
            if cost.reading > 0 {
                self.take(REGISTER_BANKS, cost.reading, now);
            }
        }
        cleared
    }

    #[inline(always)]
    fn take(&mut self, port: usize, time: u32, now: Cycle) {
        self.close(port, self.free[port].max(now * TICKS) + Ticks::from(time));
    }

    #[inline(always)]
    pub fn close(&mut self, port: usize, until: Ticks) {
        self.free[port] = self.free[port].max(until);
        self.slots.candidates.hold_back(1 << port, until / TICKS);
    }

    /// Gives when a memory instruction that issues now has come to the head of the queue.
    #[inline(always)]
    pub fn queue(&mut self, to_lds: bool, cost: &Cost, now: Cycle) -> Cycle {
        now + self.queues[usize::from(to_lds)].exit.serve(now * TICKS, cost.busy[0].1.into()) / TICKS
    }

    /// Keeps the next memory instruction from the head of the queue until then.
    #[inline(always)]
    pub fn keep_queue(&mut self, to_lds: bool, time: Cycle) {
        let exit = &mut self.queues[usize::from(to_lds)].exit;
        exit.free = exit.free.max(time * TICKS);
    }

    /// Records a memory instruction that stays in the queue until then.
    #[inline(always)]
    pub fn queue_until(&mut self, to_lds: bool, time: Cycle) {
        let InstructionQueue { leaving, oldest, .. } = &mut self.queues[usize::from(to_lds)];
        leaving[*oldest] = time;
        *oldest = if *oldest + 1 == leaving.len() { 0 } else { *oldest + 1 };
        let room = leaving[*oldest];
        self.close(if to_lds { LDS_QUEUE } else { LOAD_STORE }, room * TICKS);
    }
}

//! A sub-core: which of its warps can issue, and which of its pipes are free.

use softwarp_arch::Gpu;
use softwarp_exec::Bits;

use crate::kernel::{Cost, LDS_QUEUE, LOAD_STORE, PORTS, REGISTER_BANKS};
use crate::policy::{SchedulerMaker, WarpScheduler, Warps};
use crate::time::{Cycle, NEVER, Server, TICKS, Ticks};

pub const MAX_SLOTS: usize = 64;
/// A warp that has been passed over for this long goes first, whatever the policy.
const STARVATION_CYCLES: Cycle = 1024;
const STARVATION_CHECK_CYCLES: Cycle = 64;

pub fn slots_per_sub_core(gpu: &Gpu) -> usize {
    gpu.sm.max_warps.div_ceil(gpu.sm.sub_cores) as usize
}

pub fn slots_per_sm(gpu: &Gpu) -> usize {
    slots_per_sub_core(gpu) * gpu.sm.sub_cores as usize
}

pub struct SubCore {
    /// The next cycle in which a warp may issue.
    pub next: Cycle,
    /// Sets of slots. A warp that waits for an answer or for other warps is in neither of the first two.
    ready: u64,
    /// Its operands will be ready at a known time. The earliest such time is `wake`.
    waiting: u64,
    /// Among `waiting`, those that wait for longer than a hit in L1 takes.
    waiting_long: u64,
    wake: Cycle,
    starved: Option<usize>,
    next_check: Cycle,
    /// By port: the warps that need it, and when it is free. `closed` has a bit for each that may not be.
    wants: [u64; PORTS],
    free: [Ticks; PORTS],
    closed: u16,
    /// By slot.
    ready_at: Box<[Cycle]>,
    ports: [u16; MAX_SLOTS],
    births: Box<[u64]>,
    born: u64,
    policy: Box<dyn WarpScheduler>,
    make_policy: SchedulerMaker,
    /// To the memory pipeline, and to LDS.
    queues: [InstructionQueue; 2],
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
            ready: 0,
            waiting: 0,
            waiting_long: 0,
            wake: NEVER,
            starved: None,
            next_check: 0,
            wants: [0; _],
            free: [0; _],
            closed: 0,
            ready_at: vec![0; slots].into(),
            ports: [0; _],
            births: vec![0; slots].into(),
            born: 0,
            policy: make_policy(),
            make_policy: make_policy.clone(),
            queues: std::array::from_fn(|_| InstructionQueue {
                leaving: vec![0; gpu.l1.queue_instructions as usize].into(),
                oldest: 0,
                exit: Server::default(),
            }),
        }
    }

    pub fn add_warp(&mut self, slot: usize, first_of_launch: bool) {
        // So that a launch's time does not depend on where the one before left off.
        if first_of_launch && self.ready | self.waiting == 0 {
            (self.policy, self.next_check) = ((self.make_policy)(), 0);
        }
        self.born += 1;
        self.births[slot] = self.born;
    }

    /// Lets a warp issue from `time` on, when its ports are free.
    #[inline(always)]
    pub fn enqueue(&mut self, slot: usize, time: Cycle, ports: u16, is_long_wait: bool) {
        let bit = 1 << slot;
        (self.ready_at[slot], self.ports[slot % MAX_SLOTS]) = (time, ports);
        Bits(ports.into()).for_each(|port| self.wants[port] |= bit);
        self.waiting |= bit;
        self.waiting_long |= if is_long_wait { bit } else { 0 };
        (self.wake, self.next) = (self.wake.min(time), self.next.min(time));
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: usize) {
        let others = !(1 << slot);
        Bits(self.ports[slot % MAX_SLOTS].into()).for_each(|port| self.wants[port] &= others);
        (self.ready, self.waiting, self.waiting_long) =
            (self.ready & others, self.waiting & others, self.waiting_long & others);
        self.starved = self.starved.filter(|starved| *starved != slot);
    }

    /// Takes the warp that issues in this cycle, if one does.
    #[inline(always)]
    pub fn pick(&mut self, now: Cycle) -> Option<usize> {
        if self.next > now {
            return None;
        }
        if self.wake <= now {
            self.wake_warps(now);
        }
        let (mut eligible, mut opens) = (self.ready, NEVER);
        for port in Bits(self.closed.into()) {
            let free = self.free[port] / TICKS;
            if free <= now {
                self.closed ^= 1 << port;
            } else if self.wants[port] & self.ready != 0 {
                (eligible, opens) = (eligible & !self.wants[port], opens.min(free));
            }
        }
        let picked = if eligible == 0 { None } else { self.choose(eligible, now) };
        self.next = match picked {
            Some(slot) => {
                self.remove(slot);
                if self.ready == 0 { self.wake } else { now + 1 }
            }
            None => self.wake.min(opens).min(if eligible == 0 { NEVER } else { self.next_check }),
        };
        picked
    }

    /// After an issue: lets another warp issue in the same cycle, if it needs none of the same `ports`.
    #[inline(always)]
    pub fn allow_another(&mut self, ports: u16, now: Cycle) {
        Bits(ports.into()).for_each(|port| self.close(port, (now + 1) * TICKS));
        if self.ready != 0 {
            self.next = now;
        }
    }

    #[inline(always)]
    fn wake_warps(&mut self, now: Cycle) {
        let (mut woken, mut wake) = (0, NEVER);
        for slot in Bits(self.waiting) {
            let time = self.ready_at[slot];
            woken |= u64::from(time <= now) << slot;
            wake = wake.min(if time <= now { NEVER } else { time });
        }
        (self.ready, self.waiting, self.waiting_long, self.wake) =
            (self.ready | woken, self.waiting ^ woken, self.waiting_long & !woken, wake);
    }

    #[inline(always)]
    fn choose(&mut self, mut eligible: u64, now: Cycle) -> Option<usize> {
        if self.next_check <= now {
            self.next_check = now + STARVATION_CHECK_CYCLES;
            let longest = Bits(self.ready).min_by_key(|slot| self.ready_at[*slot]);
            self.starved = longest.filter(|slot| self.ready_at[*slot] + STARVATION_CYCLES < now);
        }
        if let Some(starved) = self.starved {
            if eligible >> starved & 1 == 1 {
                return Some(starved);
            }
            Bits(self.ports[starved].into()).for_each(|port| eligible &= !self.wants[port]);
        }
        let busy = self.ready | self.waiting & !self.waiting_long;
        let slot = (eligible != 0).then(|| self.policy.pick(&Warps { eligible, busy, births: &self.births }))??;
        assert!(
            slot < MAX_SLOTS && eligible >> slot & 1 == 1,
            "the warp scheduler picked slot {slot}, which is not eligible"
        );
        Some(slot)
    }

    /// Makes an instruction take its arithmetic pipes, and gives the cycle since which they have all been free.
    #[inline(always)]
    pub fn occupy(&mut self, cost: &Cost, now: Cycle) -> Cycle {
        let cleared = Bits(cost.ports.into()).fold(0, |cleared, port| cleared.max(self.free[port]));
        for (pipe, time) in cost.busy.into_iter().filter(|(pipe, time)| *time > 0 && *pipe as usize != LOAD_STORE) {
            let port = pipe as usize;
            self.close(port, self.free[port].max(now * TICKS) + Ticks::from(time));
        }
        if cost.reading > 0 {
            self.close(REGISTER_BANKS, self.free[REGISTER_BANKS].max(now * TICKS) + Ticks::from(cost.reading));
        }
        cleared / TICKS
    }

    #[inline(always)]
    pub fn close(&mut self, port: usize, until: Ticks) {
        self.free[port] = self.free[port].max(until);
        self.closed |= 1 << port;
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

//! An SM's requests to L2, from L1's tags until their answers.
//!
//! Requests are numbered, and leave in order. One can leave only while fewer than
//! `misses_in_flight` wait for their answers.

use std::collections::VecDeque;

use softwarp_arch::Gpu;

use crate::memory::{L2Request, RequestKind};
use crate::time::{Cycle, NEVER, Server, TICKS, Ticks, ticks_for};

pub struct MissQueue {
    waiting: VecDeque<L2Request>,
    /// Those that have left in this window. The memory system puts each one's answer in its `time`.
    pub departed: Vec<L2Request>,
    /// When the latest requests were answered, by their numbers modulo its length.
    answers: Vec<Cycle>,
    answered: u64,
    /// When the answers arrive that had not at the window's start. If `sorted`, the latest is first.
    outstanding: Vec<Cycle>,
    sorted: bool,
    window_start: Cycle,
    in_flight: usize,
    outward: Server,
    inward: Server,
    sector_out: Ticks,
    sector_in: Ticks,
}

impl MissQueue {
    pub fn new(gpu: &Gpu) -> Self {
        let (sector, ports) = (gpu.l1.sector_bytes, &gpu.interconnect);
        Self {
            waiting: VecDeque::new(),
            departed: Vec::new(),
            answers: vec![0; (2 * gpu.l1.misses_in_flight as usize).next_power_of_two()],
            answered: 0,
            outstanding: Vec::new(),
            sorted: true,
            window_start: 0,
            in_flight: gpu.l1.misses_in_flight as usize,
            outward: Server::default(),
            inward: Server::default(),
            sector_out: ticks_for(sector, ports.sm_write_bytes_per_cycle),
            sector_in: ticks_for(sector, ports.sm_read_bytes_per_cycle),
        }
    }

    #[inline(always)]
    pub fn preload(&self) {
        softwarp_exec::preload(&self.departed);
        softwarp_exec::preload(&self.outstanding);
        softwarp_exec::preload(self.waiting.as_slices().0.first_chunk::<4>().map_or(&[], |first| first));
    }

    /// Gives the request's number.
    #[inline(always)]
    pub fn push(&mut self, request: L2Request) -> u64 {
        self.waiting.push_back(request);
        self.answered + (self.departed.len() + self.waiting.len()) as u64 - 1
    }

    /// `None` while it is not known. One from long ago gives 0.
    #[inline(always)]
    pub fn answer(&self, number: u64) -> Option<Cycle> {
        let age = self.answered.checked_sub(number + 1)?;
        Some(if age < self.answers.len() as u64 { self.answers[number as usize & (self.answers.len() - 1)] } else { 0 })
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.outstanding.len() + self.departed.len() >= self.in_flight
    }

    /// When the first waiting request can leave, as far as the answers so far tell.
    #[inline(always)]
    pub fn next_departure(&mut self) -> Cycle {
        let Some(request) = self.waiting.front() else { return NEVER };
        let time = request.time.max(self.outward.free / TICKS).max(self.window_start);
        if !self.is_full() {
            return time;
        }
        if !std::mem::replace(&mut self.sorted, true) {
            self.outstanding.sort_unstable_by_key(|time| std::cmp::Reverse(*time));
        }
        self.outstanding.last().map_or(NEVER, |answer| time.max(*answer))
    }

    /// About when the last waiting request leaves if all are writes like it, and the request whose answer it
    /// needs to find room.
    pub fn last_departure(&self, now: Cycle) -> (Cycle, Option<u64>) {
        let sectors = self.waiting.back().map_or(0, |last| last.sectors.count_ones());
        let sending = self.waiting.len() as Ticks * Ticks::from(sectors) * self.sector_out;
        let pushed = self.answered + (self.departed.len() + self.waiting.len()) as u64;
        ((self.outward.free.max(now * TICKS) + sending) / TICKS, pushed.checked_sub(self.in_flight as u64 + 1))
    }

    /// Sends all that can leave before `end`.
    #[inline(always)]
    pub fn depart(&mut self, end: Cycle) {
        while let time = self.next_departure()
            && time < end
            && let Some(mut request) = self.waiting.pop_front()
        {
            if self.is_full() {
                self.outstanding.pop();
            }
            let sectors = Ticks::from(request.sectors.count_ones());
            let (sends, receives) = match request.kind {
                RequestKind::Read => (0, sectors),
                RequestKind::Write => (sectors, 0),
                RequestKind::Atomic { returns, .. } => (sectors, if returns { sectors } else { 0 }),
                RequestKind::Fence => (0, 0),
            };
            self.outward.serve(time * TICKS, (sends * self.sector_out).max(TICKS));
            if receives > 0 {
                request.queued = self.inward.serve(time * TICKS, receives * self.sector_in);
            }
            self.departed.push(L2Request { time, ..request });
        }
    }

    /// Records the answers to the last window's requests, and says whether there were any.
    pub fn take_answers(&mut self, window_start: Cycle) -> bool {
        let (mask, any) = (self.answers.len() - 1, !self.departed.is_empty());
        for request in self.departed.drain(..) {
            self.answers[self.answered as usize & mask] = request.time;
            self.answered += 1;
            self.outstanding.push(request.time);
        }
        self.outstanding.retain(|answer| *answer > window_start);
        (self.window_start, self.sorted) = (window_start, self.sorted && !any);
        any
    }

    pub fn backlog(&self) -> usize {
        self.waiting.len()
    }

    pub fn holds(&self, launch: usize) -> bool {
        self.waiting.iter().any(|request| usize::from(request.launch) == launch)
    }
}

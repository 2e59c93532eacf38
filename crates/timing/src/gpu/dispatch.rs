//! The block scheduler. It hands out the blocks of one launch after another, at a limited rate, each
//! to the emptiest SM that has room.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use smallvec::SmallVec;
use softwarp_arch::Gpu;

use super::resources::SmResources;
use super::sample::Sampler;
use crate::launch::TimedLaunch;
use crate::sm::{Arrival, Retirement, WarpSlots, Window};
use crate::time::{Clock, Cycle, NEVER, Server, TICKS, Ticks};

pub struct Dispatcher {
    resources: Vec<SmResources>,
    queue: VecDeque<Queued>,
    /// By slot, for the launches that are estimated.
    pub samplers: Vec<Option<Sampler>>,
    /// The SMs that may have room for the first launch, by their warps and then by their turn.
    openings: BinaryHeap<Reverse<(u32, u64, usize)>>,
    open: Vec<bool>,
    /// SMs that have room for some blocks, but not for a whole cluster between them.
    partly_open: Vec<usize>,
    turns: u64,
    rate: Server,
    interval: Ticks,
}

struct Queued {
    launch: usize,
    from: Cycle,
    blocks: Range<u64>,
    /// Between two of its blocks.
    interval: Ticks,
}

impl Dispatcher {
    pub fn new(gpu: &Gpu, clock: Clock) -> Self {
        Self {
            resources: (0..gpu.sm.count).map(|_| SmResources::new(gpu)).collect(),
            queue: VecDeque::new(),
            samplers: Vec::new(),
            openings: BinaryHeap::new(),
            open: vec![false; gpu.sm.count as usize],
            partly_open: Vec::new(),
            turns: 0,
            rate: Server::default(),
            interval: clock.ticks_for(1, gpu.launch.blocks_per_microsecond.into()),
        }
    }

    /// A draw's blocks come from its fixed stages, which take `fed_in` for them all.
    pub fn add(&mut self, launch: usize, from: Cycle, blocks: u64, fed_in: Option<Cycle>, sampler: Option<Sampler>) {
        let interval = fed_in.map_or(self.interval, |cycles| cycles * TICKS / blocks.max(1));
        self.samplers.resize_with(self.samplers.len().max(launch + 1), || None);
        self.samplers[launch] = sampler;
        self.queue.push_back(Queued { launch, from, blocks: 0..blocks, interval });
        if self.queue.len() == 1 {
            self.open_all();
        }
    }

    /// Starts no more of its blocks.
    pub fn withdraw(&mut self, launch: usize) {
        self.queue.retain(|queued| queued.launch != launch);
        self.open_all();
    }

    fn open_all(&mut self) {
        self.openings.clear();
        self.open.fill(false);
        (0..self.resources.len()).for_each(|sm| self.offer(sm));
    }

    fn offer(&mut self, sm: usize) {
        if !self.queue.is_empty() && !std::mem::replace(&mut self.open[sm], true) {
            self.turns += 1;
            self.openings.push(Reverse((self.resources[sm].warps(), self.turns, sm)));
        }
    }

    pub fn release(&mut self, launch: &TimedLaunch, sm: usize, retirement: &Retirement) {
        self.resources[sm].give_back(launch, &retirement.slots);
        self.samplers[launch.slot].iter_mut().for_each(|sampler| sampler.retire(retirement.instructions));
        self.offer(sm);
        std::mem::take(&mut self.partly_open).into_iter().for_each(|sm| self.offer(sm));
    }

    /// When it may next hand out a block, unless one retires before.
    pub fn next(&self) -> Cycle {
        let first = self.queue.front().filter(|_| !self.openings.is_empty());
        first.map_or(NEVER, |queued| queued.from.max(self.rate.free / TICKS))
    }

    /// Hands out what it can in the cycles of `span`.
    pub fn dispatch(&mut self, window: Window, span: Range<Cycle>, mut send: impl FnMut(usize, Arrival)) {
        while let time = self.next().max(span.start)
            && time < span.end
        {
            let launch = window.launch(self.queue[0].launch);
            if launch.grid.program().cancels() {
                let Some(first) = launch.grid.first_unstarted() else {
                    self.withdraw(launch.slot);
                    continue;
                };
                self.queue[0].blocks.start = first;
            }
            let Some(placed) = self.place_cluster(window.gpu, launch) else { continue };
            let (count, queued) = (placed.len() as u64, &mut self.queue[0].blocks);
            let in_order = queued.start..queued.start + count;
            queued.start += count;
            let Some(numbers) =
                self.samplers[launch.slot].as_mut().map_or(Some(in_order), |sampler| sampler.take(count))
            else {
                placed.iter().for_each(|(sm, slots)| self.resources[*sm].give_back(launch, slots));
                self.withdraw(launch.slot);
                continue;
            };
            self.rate.serve(time * TICKS, self.queue[0].interval * count);
            for ((sm, slots), number) in placed.into_iter().zip(numbers) {
                launch.grid.claim(number);
                let (time, carveout_bytes) =
                    (time + Cycle::from(window.gpu.launch.block_cycles), self.resources[sm].carveout_bytes);
                send(sm, Arrival { time, launch: launch.slot, number, slots, carveout_bytes });
                self.offer(sm);
            }
            if self.queue[0].blocks.is_empty() {
                self.withdraw(launch.slot);
            }
        }
    }

    /// Takes room for all of a cluster's blocks, on different SMs where it can, or else for none.
    fn place_cluster(&mut self, gpu: &Gpu, launch: &TimedLaunch) -> Option<SmallVec<[(usize, WarpSlots); 1]>> {
        let (blocks, mut placed) = (launch.grid.shape().cluster_blocks() as usize, SmallVec::<[_; 1]>::new());
        while placed.len() < blocks
            && let Some(Reverse((.., sm))) = self.openings.pop()
        {
            self.open[sm] = false;
            placed.extend(self.resources[sm].take(gpu, launch).map(|slots| (sm, slots)));
        }
        for index in 0.. {
            let Some(&(sm, _)) = placed.get(index).filter(|_| placed.len() < blocks) else { break };
            placed.extend(self.resources[sm].take(gpu, launch).map(|slots| (sm, slots)));
        }
        if placed.len() == blocks {
            return Some(placed);
        }
        for (sm, slots) in placed {
            self.resources[sm].give_back(launch, &slots);
            self.partly_open.push(sm);
        }
        None
    }
}

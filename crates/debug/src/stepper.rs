//! The blocks of a launch that have started, and how one warp goes on by one instruction.

use std::sync::Arc;

use softwarp_exec::stepping::{Hold, Next, Port, SteppedBlock, Verdict};
use softwarp_exec::{Fault, Grid, Wait};
use softwarp_memory::event::AccessEvent;

use crate::kernel::{DebuggedKernel, WrittenSegment};

/// More segments than any one instruction is made of, unless it loops.
const MOST_HIDDEN_SEGMENTS: usize = 16;

pub struct Stepper {
    pub grid: Arc<Grid>,
    pub code: Arc<DebuggedKernel>,
    pub blocks: Vec<Block>,
    spare: Vec<SteppedBlock>,
    port: Port,
    /// Some commit has changed memory since this was cleared.
    pub has_written: bool,
}

pub struct Block {
    pub number: u64,
    pub stepped: SteppedBlock,
    /// Each warp's next instruction.
    pub next: Vec<u32>,
    /// For each warp: it has just reached that instruction, and breakpoints have not been tested.
    pub is_fresh: Vec<bool>,
}

/// An index into [`Stepper::blocks`], and a warp of that block.
pub type WarpId = (usize, usize);

/// Is given the event of each step.
pub type Watcher<'a> = Option<&'a mut dyn FnMut(&AccessEvent)>;

impl Stepper {
    pub fn new(grid: Arc<Grid>, code: Arc<DebuggedKernel>) -> Self {
        let mut port = Port::default();
        port.exclusive = true;
        Self { grid, code, blocks: Vec::new(), spare: Vec::new(), port, has_written: false }
    }

    /// Starts a cluster, and says whether there was one that the GPU had room for.
    pub fn start_blocks(&mut self) -> Result<bool, (WarpId, Box<Fault>)> {
        let first = self.blocks.len();
        for _ in (0..self.grid.shape().cluster_blocks()).filter(|_| (first as u64) < self.grid.capacity()) {
            let Some(number) = self.grid.claim_block() else { break };
            let mut stepped = self.spare.pop().unwrap_or_else(|| SteppedBlock::new(&self.grid));
            stepped.start(&self.grid, number, 0, 0);
            let warps = stepped.warps();
            self.blocks.push(Block { number, stepped, next: vec![0; warps], is_fresh: vec![true; warps] });
        }
        (first..self.blocks.len()).try_for_each(|block| self.resume(block))?;
        Ok(self.blocks.len() > first)
    }

    /// Lets the block's warps go on that can.
    pub fn resume(&mut self, block: usize) -> Result<(), (WarpId, Box<Fault>)> {
        self.blocks[block].stepped.release_barriers(&self.grid);
        for warp in 0..self.blocks[block].next.len() {
            let resumed = self.blocks[block].stepped.resume(&self.grid, warp);
            if resumed.map_err(|fault| ((block, warp), fault))?.is_some() {
                self.settle((block, warp), &mut None).map_err(|fault| ((block, warp), fault))?;
            }
        }
        Ok(())
    }

    pub fn has_exited(&self, (block, warp): WarpId) -> bool {
        let stepped = &self.blocks[block].stepped;
        stepped.progress(warp).is_none() && stepped.waiting(warp).next().is_none()
    }

    /// Says whether the block had finished.
    pub fn retire(&mut self, block: usize) -> bool {
        let is_finished = (0..self.blocks[block].next.len()).all(|warp| self.has_exited((block, warp)));
        if is_finished {
            self.blocks[block].stepped.leave_cluster(&mut self.port);
            self.commit(block);
            let mut stepped = self.blocks.remove(block).stepped;
            self.grid.retire(stepped.take_counts());
            self.spare.push(stepped);
        }
        is_finished
    }

    pub fn verdict(&self) -> Verdict {
        self.blocks.iter().map(|block| block.stepped.verdict()).fold(Verdict::EMPTY, Verdict::and)
    }

    /// The segment that a warp is in, and its lanes there.
    pub fn position(&self, (block, warp): WarpId) -> Option<(&WrittenSegment, u64)> {
        self.blocks[block]
            .stepped
            .progress(warp)
            .map(|(segment, _, lanes)| (&self.code.segments[segment as usize], lanes))
    }

    pub fn next(&self, (block, warp): WarpId) -> u32 {
        self.blocks[block].next[warp]
    }

    /// Of the warp's first path: its function and instruction, and the segments of its unfinished calls.
    pub fn stack(&self, id @ (block, warp): WarpId) -> Option<((usize, u32), Vec<u32>)> {
        let stepped = &self.blocks[block].stepped;
        let waiting = || {
            let (wait, segment, _) = stepped.waiting(warp).next()?;
            let segment = &self.code.segments[segment as usize];
            Some((segment.function, if wait == Wait::Running { segment.first() } else { segment.last() }))
        };
        let innermost = self.position(id).map(|(segment, _)| (segment.function, self.next(id))).or_else(waiting)?;
        Some((innermost, stepped.calls(warp).collect()))
    }

    /// `depth` counts the calls around the function.
    pub fn register_at(
        &mut self,
        (block, warp): WarpId,
        register: (usize, usize),
        depth: usize,
        lane: usize,
    ) -> Option<u64> {
        self.blocks[block].stepped.register(&self.grid, warp, register, (depth, lane))
    }

    pub fn read_local(&mut self, (block, warp): WarpId, lane: usize, start: u32, count: usize) -> Option<Vec<u8>> {
        self.blocks[block].stepped.local_memory(warp, lane, start, count as u32)
    }

    /// Executes a running warp's next instruction, and leaves the warp there.
    pub fn execute_in_place(&mut self, id: WarpId, watcher: &mut Watcher) -> Result<(), Box<Fault>> {
        let steps = self.position(id).map_or(0, |(segment, _)| segment.steps_before(self.next(id) + 1));
        self.execute(id, steps, watcher)
    }

    fn commit(&mut self, block: usize) {
        let mut own = (&mut self.blocks[block].stepped, &*self.grid);
        self.has_written |= self.port.commit(&mut own, |(stepped, grid), _| (stepped, grid));
    }

    fn execute(&mut self, id @ (block, warp): WarpId, until: usize, watcher: &mut Watcher) -> Result<(), Box<Fault>> {
        while let Some((segment, step, _)) =
            self.blocks[block].stepped.progress(warp).filter(|(_, step, _)| *step < until)
        {
            self.port.event.clear();
            self.port.clock += 1;
            let outcome = self.blocks[block].stepped.execute(
                &self.grid,
                warp,
                if watcher.is_some() { step + 1 } else { until },
                &mut self.port,
            );
            if !self.port.is_empty() {
                self.commit(block);
            }
            if let Err(Hold::Fault(fault)) = outcome {
                let step = self.blocks[block].stepped.progress(warp).map_or(step, |(_, step, _)| step);
                self.blocks[block].next[warp] =
                    self.code.segments[segment as usize].steps.get(step).copied().unwrap_or(self.next(id));
                return Err(fault);
            }
            watcher.iter_mut().for_each(|watcher| watcher(&self.port.event));
        }
        Ok(())
    }

    /// Executes a running warp's instructions up to one in its segment, or with `None` through the segment's end.
    pub fn advance(
        &mut self,
        id @ (block, warp): WarpId,
        until: Option<u32>,
        watcher: &mut Watcher,
    ) -> Result<(), Box<Fault>> {
        let Some((segment, _)) = self.position(id) else { return Ok(()) };
        match until.filter(|until| segment.written.contains(until)) {
            Some(until) => {
                self.execute(id, segment.steps_before(until), watcher)?;
                (self.blocks[block].next[warp], self.blocks[block].is_fresh[warp]) = (until, true);
                Ok(())
            }
            None => self.end_segment(id, watcher).and_then(|()| self.settle(id, watcher)),
        }
    }

    fn end_segment(&mut self, id @ (block, warp): WarpId, watcher: &mut Watcher) -> Result<(), Box<Fault>> {
        let Some((steps, last)) = self.position(id).map(|(segment, _)| (segment.steps.len(), segment.last())) else {
            return Ok(());
        };
        self.execute(id, steps, watcher)?;
        self.blocks[block].next[warp] = last;
        match self.blocks[block].stepped.end_segment(&self.grid, warp) {
            Err(Hold::Fault(fault)) => Err(fault),
            Err(_) => unreachable!("every access has been committed"),
            Ok(end) => {
                self.blocks[block].is_fresh[warp] = matches!(end.next, Next::At(_));
                Ok(())
            }
        }
    }

    /// Advances a warp that has entered a segment to the start of an instruction as written.
    fn settle(&mut self, id @ (block, warp): WarpId, watcher: &mut Watcher) -> Result<(), Box<Fault>> {
        for _ in 0..MOST_HIDDEN_SEGMENTS {
            if self.position(id).is_some_and(|(segment, _)| segment.written.is_empty()) {
                self.end_segment(id, watcher)?;
            }
        }
        let Some((first, steps)) =
            self.position(id).map(|(segment, _)| (segment.first(), segment.steps_before(segment.first())))
        else {
            return Ok(());
        };
        (self.blocks[block].next[warp], self.blocks[block].is_fresh[warp]) = (first, true);
        self.execute(id, steps, watcher)
    }
}

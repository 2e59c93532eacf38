//! One launch under the debugger: which warp goes next, and when to stop.
//!
//! Blocks run one after another, and another starts early only if those that run get nowhere.

use std::sync::Arc;
use std::time::{Duration, Instant};

use softwarp_exec::stepping::{Footprint, Verdict};
use softwarp_exec::{Fault, Grid, Stop};
use softwarp_ir::Param;
use softwarp_ir::scalar::DefaultFloats;
use softwarp_report::debug::{Breakpoint, Event, Goal, Order};

use crate::code::Code;
use crate::link::{Line, Link};
use crate::machine::{Machine, WarpId};
use crate::stops::{Party, Stops};

const SLICE: Duration = Duration::from_millis(20);
/// The runs or instructions in a warp's turn.
const TURN: u32 = 256;
/// After so many rounds in which no block has finished, the warps are searched for loops that change nothing.
const LOOK_ROUNDS: u32 = 16;
/// How long such loops may poll memory that the host or another stream could still write.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Launch {
    machine: Machine,
    name: Arc<str>,
    parameters: Vec<Param>,
    link: Arc<Link>,
    stops: Stops,
    selected: WarpId,
    goal: Goal,
    /// The selected warp's instruction and lanes when it was resumed.
    resumed_at: (u32, u64),
    /// The warp whose turn it is.
    turn: WarpId,
    rounds: u32,
    has_moved: bool,
    stuck_since: Option<Duration>,
    /// Without the stops.
    time: Duration,
}

enum Halt {
    Reason(WarpId, String),
    Fault(WarpId, Box<Fault>),
    Deadlock,
}

impl From<(WarpId, Box<Fault>)> for Halt {
    fn from((id, fault): (WarpId, Box<Fault>)) -> Self {
        Self::Fault(id, fault)
    }
}

impl Launch {
    /// The grid is made from the code's program.
    pub fn new(grid: Arc<Grid>, code: Arc<Code>, name: Arc<str>, parameters: Vec<Param>, link: Arc<Link>) -> Self {
        let (stops, selected, resumed_at, turn, rounds, has_moved, stuck_since, time) = Default::default();
        let (machine, goal) = (Machine::new(grid, code), Goal::Continue);
        Self {
            machine,
            name,
            parameters,
            link,
            stops,
            selected,
            goal,
            resumed_at,
            turn,
            rounds,
            has_moved,
            stuck_since,
            time,
        }
    }

    /// Works for a moment, or until the user resumes it. `explain` words a fault.
    pub fn work(&mut self, timeout: Option<Duration>, explain: &dyn Fn(&Fault) -> String) {
        let (link, _floats) = (self.link.clone(), DefaultFloats::enter());
        let mut line = link.take();
        let pauses = match line.ask(&Event::Ready { kernel: self.name.to_string() }) {
            Some(Order::Proceed { breakpoints, pause }) => (self.place(breakpoints), pause).1,
            _ => (self.detach(), false).1,
        };
        let began = Instant::now();
        let halt = self.run(began, pauses);
        self.time += began.elapsed();
        let grid = self.machine.grid.clone();
        match halt {
            Ok(()) => timeout
                .into_iter()
                .filter(|timeout| self.time > *timeout && !grid.is_over())
                .for_each(|timeout| grid.stop(Stop::Timeout(timeout))),
            Err(Halt::Reason(id, reason)) => self.stop(&mut line, id, reason),
            Err(Halt::Fault(id, fault)) => {
                self.stop(&mut line, id, format!("fault: {}", explain(&fault)));
                grid.fail(self.machine.blocks.remove(id.0).resident, Some(fault.clone()));
                grid.stop(Stop::Fault(fault));
            }
            Err(Halt::Deadlock) => {
                self.stop(&mut line, (0, 0), "deadlock: nothing can release these warps".to_owned());
                grid.stop(Stop::Deadlock);
            }
        }
        if grid.is_stopping() {
            self.machine.blocks.drain(..).for_each(|block| grid.abandon(block.resident));
        }
    }

    fn place(&mut self, breakpoints: Vec<Breakpoint>) {
        if breakpoints != self.stops.given {
            self.stops = Stops::new(breakpoints, &self.machine, &self.name);
        }
    }

    fn detach(&mut self) {
        (self.stops, self.goal) = (Stops::default(), Goal::Continue);
    }

    fn stop(&mut self, line: &mut Line, id: WarpId, reason: String) {
        (self.selected, self.machine.blocks[id.0].is_fresh[id.1]) = (id, false);
        let mut event = Event::Stopped {
            reason,
            listing: self.machine.listing(&self.name, &self.parameters),
            view: self.machine.view(id),
        };
        loop {
            event = match line.ask(&event) {
                Some(Order::Select { block, warp }) => {
                    let is_meant = |index: &usize| {
                        block.map_or(*index == self.selected.0, |block| block == self.machine.block_number(*index))
                    };
                    let found = (0..self.machine.blocks.len()).find(is_meant).map(|block| (block, warp as usize));
                    let found = found.filter(|(block, warp)| *warp < self.machine.blocks[*block].next.len());
                    self.selected = found.unwrap_or(self.selected);
                    Event::View(found.map(|id| self.machine.view(id)))
                }
                Some(Order::Fetch(name)) => Event::Register(self.machine.register(self.selected, &name)),
                Some(Order::Read { at, bytes }) => Event::Bytes(self.machine.read(self.selected.0, at, bytes)),
                Some(Order::Resume { breakpoints, goal }) => {
                    self.place(breakpoints);
                    self.resumed_at = (self.machine.next(self.selected), self.machine.active_lanes(self.selected));
                    return (self.goal, self.turn) = (goal, self.selected);
                }
                _ => return self.detach(),
            };
        }
    }

    fn run(&mut self, began: Instant, pauses: bool) -> Result<(), Halt> {
        while !self.machine.blocks.is_empty() || self.machine.start_blocks()? {
            if pauses {
                let reason = if self.time.is_zero() { "the kernel's start" } else { "paused" };
                return Err(Halt::Reason(self.turn, reason.to_owned()));
            }
            self.take_turn(self.turn)?;
            self.pass_turn()?;
            if began.elapsed() > SLICE {
                break;
            }
        }
        Ok(())
    }

    fn party(&mut self, id: WarpId) -> Party {
        let first_thread = id.1 as u32 * self.machine.code.kernel().warp_size;
        Party { block: self.machine.block_number(id.0), first_thread, lanes: self.machine.active_lanes(id) }
    }

    fn take_turn(&mut self, id: WarpId) -> Result<(), Halt> {
        let is_stepping = self.goal != Goal::Continue && id == self.selected;
        for _ in 0..TURN {
            let next = self.machine.next(id);
            if self.machine.place(id).is_none() {
                break;
            }
            if std::mem::take(&mut self.machine.blocks[id.0].is_fresh[id.1]) {
                // While one warp steps, the others only keep it from waiting for ever.
                if (is_stepping || self.goal == Goal::Continue) && self.stops.has_any_at(next) {
                    let party = self.party(id);
                    if let Some(breakpoint) = self.stops.hit(next, party) {
                        return Err(Halt::Reason(id, format!("breakpoint {}", breakpoint.number)));
                    }
                }
                if is_stepping && self.has_reached_goal() {
                    return Err(Halt::Reason(id, "stepped".to_owned()));
                }
            }
            self.has_moved = true;
            self.advance(
                id,
                if is_stepping || self.stops.watches_writes() { Some(next + 1) } else { self.stops.after(next) },
            )?;
        }
        if is_stepping && self.machine.has_exited(id) {
            return Err(Halt::Reason(id, "the warp has exited".to_owned()));
        }
        Ok(())
    }

    fn advance(&mut self, id: WarpId, until: Option<u32>) -> Result<(), Halt> {
        if !self.stops.watches_writes() {
            return Ok(self.machine.advance(id, until, &mut None).map_err(|fault| (id, fault))?);
        }
        let (party, instruction, mut written) = (self.party(id), self.machine.next(id), None);
        let mut watcher = |footprint: &Footprint| written = written.or(self.stops.written(footprint, party));
        self.machine.advance(id, until, &mut Some(&mut watcher)).map_err(|fault| (id, fault))?;
        let Some((number, thread)) = written else { return Ok(()) };
        let (code, kernel) = (&self.machine.code, self.machine.code.kernel());
        let line = code.line_of(instruction).map(|at| format!(" at {}:{}", at.file, at.line)).unwrap_or_default();
        Err(Halt::Reason(
            id,
            format!(
                "breakpoint {number}: thread {thread} wrote there{line} ({})",
                kernel.quote(&kernel.written[instruction as usize])
            ),
        ))
    }

    fn has_reached_goal(&mut self) -> bool {
        let (next, code) = (self.machine.next(self.selected), self.machine.code.clone());
        match &mut self.goal {
            Goal::Continue => false,
            Goal::Instructions(left) => {
                *left = left.saturating_sub(1);
                *left == 0
            }
            Goal::Line => {
                let [from, to] = [self.resumed_at.0, next]
                    .map(|instruction| code.line_of(instruction).map(|at| (&at.file, at.line)));
                from.is_none()
                    || to.is_some() && (from != to || self.machine.active_lanes(self.selected) != self.resumed_at.1)
            }
            Goal::Barrier => {
                self.machine.place(self.selected).is_some_and(|(run, _)| run.ends_at_barrier && run.last() == next)
            }
        }
    }

    fn pass_turn(&mut self) -> Result<(), Halt> {
        let (block, warp) = self.turn;
        if warp + 1 < self.machine.blocks[block].next.len() {
            self.turn.1 += 1;
            return Ok(());
        }
        self.machine.resume(block)?;
        self.machine.blocks[block].resident.publish();
        self.turn = (block + 1, 0);
        if self.machine.retire(block) {
            self.selected.0 -= usize::from(self.selected.0 > block);
            (self.turn, self.rounds, self.has_moved, self.stuck_since) = ((block, 0), 0, true, None);
            if !self.machine.blocks.is_empty() && self.goal == Goal::Continue {
                // Those that are left may be waiting for the last.
                self.machine.start_blocks()?;
            }
        }
        if self.turn.0 < self.machine.blocks.len() {
            return Ok(());
        }
        self.turn = (0, 0);
        if self.machine.blocks.is_empty() { Ok(()) } else { self.end_round() }
    }

    fn end_round(&mut self) -> Result<(), Halt> {
        self.rounds += 1;
        let is_blocked = !std::mem::take(&mut self.has_moved)
            && !self.machine.blocks.iter().any(|block| block.resident.is_running());
        if is_blocked {
            return Err(Halt::Deadlock);
        } else if !self.rounds.is_multiple_of(LOOK_ROUNDS) {
            return Ok(());
        }
        match (self.machine.verdict(), std::mem::take(&mut self.machine.has_written)) {
            (Verdict::Undecided, false) => return Ok(()),
            (Verdict::Stalled(stall), false) => {
                let mut started = false;
                for _ in 0..self.machine.blocks.len() {
                    started |= stall.reads_global_memory && self.machine.start_blocks()?;
                }
                if !stall.reads_global_memory
                    || !started && self.time > *self.stuck_since.get_or_insert(self.time) + PATIENCE
                {
                    return Err(Halt::Deadlock);
                }
            }
            // A loop may count while it waits.
            _ => {
                _ = (
                    self.stuck_since.take(),
                    self.rounds.is_multiple_of(LOOK_ROUNDS * LOOK_ROUNDS) && self.machine.start_blocks()?,
                )
            }
        }
        self.machine.blocks.iter_mut().for_each(|block| block.resident.look(Some(64)));
        Ok(())
    }
}

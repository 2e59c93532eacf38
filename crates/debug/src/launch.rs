//! One launch under the debugger: which warp goes next, and when to stop.
//!
//! Blocks run one after another, and another starts early only if those that are running make no progress.

use std::sync::Arc;
use std::time::{Duration, Instant};

use softwarp_exec::stepping::Verdict;
use softwarp_exec::{Fault, Grid, Stop};
use softwarp_ir::Param;
use softwarp_ir::scalar::DefaultFloats;
use softwarp_memory::event::AccessEvent;
use softwarp_report::Finding;
use softwarp_report::debug::{Breakpoint, DebugEvent, DebugRequest, Goal, Values};

use crate::breakpoints::{Breakpoints, WarpLanes};
use crate::goal::Errand;
use crate::kernel::DebuggedKernel;
use crate::link::{CommandLink, CommandSocket};
use crate::stepper::{Stepper, WarpId, Watcher};

const SLICE: Duration = Duration::from_millis(20);
/// The segments or instructions in a warp's turn.
const TURN: u32 = 256;
/// After so many rounds in which no block has finished, the warps are searched for loops that change nothing.
const LOOK_ROUNDS: u32 = 16;
/// How long such loops may poll memory that the host or another stream could still write.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct DebuggedLaunch {
    stepper: Stepper,
    name: Arc<str>,
    parameters: Vec<Param>,
    link: Arc<CommandLink>,
    breakpoints: Breakpoints,
    selected: WarpId,
    errand: Errand,
    /// The warp whose turn it is.
    turn: WarpId,
    rounds: u32,
    has_moved: bool,
    stuck_since: Option<Duration>,
    /// How long it has run, without the time that it was stopped.
    time: Duration,
}

/// What a launch asks of the runtime.
pub struct Runtime<'a> {
    pub explain: &'a dyn Fn(&Fault) -> String,
    /// Gives the checker's errors as they come, each once.
    pub take_finding: &'a dyn Fn() -> Option<Finding>,
}

enum Halt {
    Reason(WarpId, String),
    /// With the lanes that it is about.
    Breakpoint(WarpId, String, u64),
    Stepped(WarpId),
    Found(WarpId, Box<Finding>),
    Fault(WarpId, Box<Fault>),
    Deadlock,
}

impl From<(WarpId, Box<Fault>)> for Halt {
    fn from((id, fault): (WarpId, Box<Fault>)) -> Self {
        Self::Fault(id, fault)
    }
}

impl DebuggedLaunch {
    /// The grid is made from the code's program.
    pub fn new(
        grid: Arc<Grid>,
        code: Arc<DebuggedKernel>,
        name: Arc<str>,
        parameters: Vec<Param>,
        link: Arc<CommandLink>,
    ) -> Self {
        let (breakpoints, selected, errand, turn, rounds, has_moved, stuck_since, time) = Default::default();
        let stepper = Stepper::new(grid, code);
        Self {
            stepper,
            name,
            parameters,
            link,
            breakpoints,
            selected,
            errand,
            turn,
            rounds,
            has_moved,
            stuck_since,
            time,
        }
    }

    /// Whether its warps only poll memory that the host or another stream may write.
    pub fn is_waiting(&self) -> bool {
        self.stuck_since.is_some()
    }

    /// Works for a moment, or until the user resumes it.
    pub fn work(&mut self, timeout: Option<Duration>, runtime: &Runtime) {
        let (link, _floats) = (self.link.clone(), DefaultFloats::enter());
        let mut line = link.take();
        let pauses = match line.ask(&DebugEvent::Ready { kernel: self.name.to_string() }) {
            Some(DebugRequest::Proceed { breakpoints, pause }) => (self.set_breakpoints(breakpoints), pause).1,
            _ => (self.detach(), false).1,
        };
        let began = Instant::now();
        let halt = self.take_turns(began, pauses, runtime);
        self.time += began.elapsed();
        let grid = self.stepper.grid.clone();
        match halt {
            Ok(()) => timeout
                .into_iter()
                .filter(|timeout| self.time > *timeout && !grid.is_over())
                .for_each(|timeout| grid.stop(Stop::Timeout(timeout))),
            Err(Halt::Reason(id, reason)) => self.stop(&mut line, id, reason, u64::MAX, None),
            Err(Halt::Breakpoint(id, reason, lanes)) => self.stop(&mut line, id, reason, lanes, None),
            Err(Halt::Stepped(id)) => {
                let result = self.errand.result(&mut self.stepper, id);
                let reason = if self.errand.goal == Goal::Finish { "returned" } else { "stepped" };
                self.stop(&mut line, id, reason.to_owned(), u64::MAX, result);
            }
            Err(Halt::Found(id, finding)) => {
                if let Some(DebugRequest::Proceed { pause: true, .. }) = line.ask(&DebugEvent::Found(finding)) {
                    self.stop(&mut line, id, "stopped after that finding".to_owned(), u64::MAX, None);
                }
            }
            Err(Halt::Fault(id, fault)) => {
                self.stop(&mut line, id, format!("fault: {}", (runtime.explain)(&fault)), u64::MAX, None);
                grid.fail(self.stepper.blocks.remove(id.0).stepped, Some(fault.clone()));
                grid.stop(Stop::Fault(fault));
            }
            Err(Halt::Deadlock) => {
                self.stop(&mut line, (0, 0), "deadlock: nothing can release these warps".to_owned(), u64::MAX, None);
                grid.stop(Stop::Deadlock);
            }
        }
        if grid.is_stopping() {
            self.stepper.blocks.drain(..).for_each(|block| grid.abandon(block.stepped));
        }
    }

    fn set_breakpoints(&mut self, breakpoints: Vec<Breakpoint>) {
        self.link.copies.lock().breakpoints.clone_from(&breakpoints);
        if breakpoints != self.breakpoints.given {
            self.breakpoints = Breakpoints::new(breakpoints, &self.stepper.code, &self.name);
        }
    }

    fn detach(&mut self) {
        self.set_breakpoints(Vec::new());
        self.errand = Errand::default();
    }

    fn stop(&mut self, line: &mut CommandSocket, id: WarpId, reason: String, mut lanes: u64, result: Option<Values>) {
        (self.selected, self.stepper.blocks[id.0].is_fresh[id.1]) = (id, false);
        let mut event = DebugEvent::Stopped {
            reason,
            listing: self.stepper.listing(&self.name, &self.parameters),
            view: self.stepper.view((id, 0), lanes),
            result: result.map(Box::new),
        };
        let mut frame = 0;
        loop {
            event = match line.ask(&event) {
                Some(DebugRequest::Select { block, warp }) => {
                    let is_meant = |index: &usize| {
                        block.map_or(*index == self.selected.0, |block| block == self.stepper.block_number(*index))
                    };
                    let found = (0..self.stepper.blocks.len()).find(is_meant).map(|block| (block, warp as usize));
                    let found = found.filter(|(block, warp)| *warp < self.stepper.blocks[*block].next.len());
                    (self.selected, frame, lanes) = found.map_or((self.selected, frame, lanes), |id| (id, 0, u64::MAX));
                    DebugEvent::View(found.map(|id| self.stepper.view((id, 0), lanes)))
                }
                Some(DebugRequest::SelectFrame(chosen)) => {
                    frame = chosen;
                    DebugEvent::View(Some(self.stepper.view((self.selected, frame), lanes)))
                }
                Some(DebugRequest::Evaluate(text, expression)) => {
                    self.stepper.print((self.selected, frame), &text, &expression)
                }
                Some(DebugRequest::Locate(expression)) => {
                    DebugEvent::Extent(self.stepper.locate((self.selected, frame), lanes, &expression))
                }
                Some(DebugRequest::Fetch(name)) => DebugEvent::Register(self.stepper.register(self.selected, &name)),
                Some(DebugRequest::Read { at, bytes }) => {
                    DebugEvent::Bytes(self.stepper.read(self.selected.0, at, bytes))
                }
                Some(DebugRequest::Resume { breakpoints, goal }) => {
                    self.set_breakpoints(breakpoints);
                    return (self.errand, self.turn) =
                        (Errand::new(goal, &mut self.stepper, self.selected, frame), self.selected);
                }
                _ => return self.detach(),
            };
        }
    }

    fn take_turns(&mut self, began: Instant, pauses: bool, runtime: &Runtime) -> Result<(), Halt> {
        while !self.stepper.blocks.is_empty() || self.stepper.start_blocks()? {
            if let Some(number) = self.link.copies.lock().hit.take() {
                return Err(Halt::Reason(
                    self.turn,
                    format!("breakpoint {number}: a copy or a fill has written there"),
                ));
            }
            if pauses {
                self.pass_prologue(self.turn)?;
                let reason = if self.time.is_zero() { "the kernel's start" } else { "paused" };
                return Err(Halt::Reason(self.turn, reason.to_owned()));
            }
            self.take_turn(self.turn, runtime)?;
            self.pass_turn()?;
            if began.elapsed() > SLICE {
                break;
            }
        }
        Ok(())
    }

    /// So that the arguments can be shown.
    fn pass_prologue(&mut self, id: WarpId) -> Result<(), Halt> {
        for _ in 0..TURN {
            let next = self.stepper.next(id);
            if self.stepper.code.is_in_prologue(next) {
                self.watched(id, |stepper, watcher| stepper.advance(id, Some(next + 1), watcher))?;
            }
        }
        Ok(())
    }

    fn warp_lanes(&mut self, id: WarpId) -> WarpLanes {
        let first_thread = id.1 as u32 * self.stepper.code.kernel().warp_size;
        WarpLanes { block: self.stepper.block_number(id.0), first_thread, lanes: self.stepper.active_lanes(id) }
    }

    fn test_breakpoints(&mut self, id: WarpId) -> Result<(), Halt> {
        let (warp_lanes, digits) = (self.warp_lanes(id), self.stepper.code.kernel().warp_size as usize / 4);
        for (Breakpoint { number, condition, .. }, lanes) in self.breakpoints.hits(self.stepper.next(id), warp_lanes) {
            let holds = condition
                .as_ref()
                .filter(|_| lanes != 0)
                .map(|(_, condition)| self.stepper.lanes_where(id, lanes, condition));
            let (more, lanes) = match holds {
                None if condition.is_none() => (String::new(), if lanes == 0 { u64::MAX } else { lanes }),
                None | Some(Ok(0)) => continue,
                Some(Ok(lanes)) => (format!(": the condition holds in lanes 0x{lanes:0digits$x}"), lanes),
                Some(Err(why)) => (format!(": the condition cannot be evaluated: {why}"), lanes),
            };
            return Err(Halt::Breakpoint(id, format!("breakpoint {number}{more}"), lanes));
        }
        Ok(())
    }

    fn take_turn(&mut self, id: WarpId, runtime: &Runtime) -> Result<(), Halt> {
        let is_stepping = self.errand.goal != Goal::Continue && id == self.selected;
        let is_checked = self.stepper.code.is_checked;
        let look = || (runtime.take_finding)().map_or(Ok(()), |finding| Err(Halt::Found(id, finding.into())));
        for _ in 0..TURN {
            let next = self.stepper.next(id);
            if self.stepper.position(id).is_none() {
                break;
            }
            if std::mem::take(&mut self.stepper.blocks[id.0].is_fresh[id.1]) {
                // While one warp is being stepped, the others run only to unblock it, and ignore breakpoints.
                if (is_stepping || self.errand.goal == Goal::Continue) && self.breakpoints.has_any_at(next) {
                    self.test_breakpoints(id)?;
                }
                if is_stepping && self.errand.is_done(&mut self.stepper, id) {
                    return Err(Halt::Stepped(id));
                }
            }
            self.has_moved = true;
            if is_checked {
                // So that a finding shows the warp at its instruction, and not after it.
                self.watched(id, |stepper, watcher| stepper.execute_in_place(id, watcher))?;
                look()?;
            }
            let goes_singly = is_stepping || is_checked || self.breakpoints.has_watchpoints;
            let until = if goes_singly { Some(next + 1) } else { self.breakpoints.after(next) };
            self.watched(id, |stepper, watcher| stepper.advance(id, until, watcher))?;
            if is_checked {
                look()?;
            }
        }
        if is_stepping && self.stepper.has_exited(id) {
            return Err(Halt::Reason(id, "the warp has exited".to_owned()));
        }
        Ok(())
    }

    /// Stops after `work` if that hits a watchpoint.
    fn watched(
        &mut self,
        id: WarpId,
        work: impl FnOnce(&mut Stepper, &mut Watcher) -> Result<(), Box<Fault>>,
    ) -> Result<(), Halt> {
        if !self.breakpoints.has_watchpoints {
            return Ok(work(&mut self.stepper, &mut None).map_err(|fault| (id, fault))?);
        }
        let (warp_lanes, instruction, mut written) = (self.warp_lanes(id), self.stepper.next(id), None);
        let mut watcher = |event: &AccessEvent| written = written.or(self.breakpoints.written(event, warp_lanes));
        work(&mut self.stepper, &mut Some(&mut watcher)).map_err(|fault| (id, fault))?;
        let Some((number, thread)) = written else { return Ok(()) };
        let (code, kernel) = (&self.stepper.code, self.stepper.code.kernel());
        let line = code.line_of(instruction).map(|at| format!(" at {}:{}", at.file, at.line)).unwrap_or_default();
        Err(Halt::Reason(
            id,
            format!(
                "breakpoint {number}: thread {thread} wrote there{line} ({})",
                kernel.quote(&kernel.written[instruction as usize])
            ),
        ))
    }

    fn pass_turn(&mut self) -> Result<(), Halt> {
        let (block, warp) = self.turn;
        if warp + 1 < self.stepper.blocks[block].next.len() {
            self.turn.1 += 1;
            return Ok(());
        }
        self.stepper.resume(block)?;
        self.stepper.blocks[block].stepped.publish();
        self.turn = (block + 1, 0);
        if self.stepper.retire(block) {
            self.selected.0 -= usize::from(self.selected.0 > block);
            (self.turn, self.rounds, self.has_moved, self.stuck_since) = ((block, 0), 0, true, None);
            if !self.stepper.blocks.is_empty() && self.errand.goal == Goal::Continue {
                // Those that are left may be waiting for the last.
                self.stepper.start_blocks()?;
            }
        }
        if self.turn.0 < self.stepper.blocks.len() {
            return Ok(());
        }
        self.turn = (0, 0);
        if self.stepper.blocks.is_empty() { Ok(()) } else { self.end_round() }
    }

    fn end_round(&mut self) -> Result<(), Halt> {
        self.rounds += 1;
        let is_blocked =
            !std::mem::take(&mut self.has_moved) && !self.stepper.blocks.iter().any(|block| block.stepped.is_running());
        if is_blocked {
            return Err(Halt::Deadlock);
        } else if !self.rounds.is_multiple_of(LOOK_ROUNDS) {
            return Ok(());
        }
        match (self.stepper.verdict(), std::mem::take(&mut self.stepper.has_written)) {
            (Verdict::Undecided, false) => return Ok(()),
            (Verdict::Stalled(stall), false) => {
                let mut started = false;
                for _ in 0..self.stepper.blocks.len() {
                    started |= stall.reads_global_memory && self.stepper.start_blocks()?;
                }
                if !stall.reads_global_memory
                    || !started && self.time > *self.stuck_since.get_or_insert(self.time) + PATIENCE
                {
                    return Err(Halt::Deadlock);
                }
            }
            // A loop that changes a counter may still be waiting for a block that has not started.
            _ => {
                _ = (
                    self.stuck_since.take(),
                    self.rounds.is_multiple_of(LOOK_ROUNDS * LOOK_ROUNDS) && self.stepper.start_blocks()?,
                )
            }
        }
        self.stepper.blocks.iter_mut().for_each(|block| block.stepped.look(Some(64)));
        Ok(())
    }
}

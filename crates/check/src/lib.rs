//! The sanitizer: observers on the engine that find bad accesses, races, undefined values and broken synchronisation.
//!
//! It reads the access events of `softwarp_memory`, from kernels (`block`), copies (`copies`) and library calls (`routines`).
//!
//! - Races: happens-before with vector clocks (`order`, `clock`), and shadow memory that keeps epochs as FastTrack does
//!   (`races`, `history`).
//! - Uninitialised values: bit-precise definedness as in Valgrind's Memcheck (`taint`, `shadow`).
//! - Bounds: a static analysis of each pointer's provenance (`anchors`).
//!
//! Internal to softwarp: nothing here is a stable interface.

mod anchors;
mod block;
mod clock;
mod copies;
mod findings;
mod history;
mod host;
mod launch;
mod order;
mod races;
mod routines;
mod shadow;
mod sites;
mod streams;
mod taint;
#[cfg(test)]
mod tests;
mod undefined;

use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_report::channel::Record;
use softwarp_report::{Finding, Location};

pub use clock::Clock;
pub use host::calling_line;
pub use launch::{CheckedKernel, LaunchCheck};
pub use routines::{RoutineCheck, UndefinedResults};
pub use streams::StreamId;

/// One for a process, whatever its devices. Each device should run its kernels on one thread.
pub struct Checker {
    /// Never held while a step executes or device memory is asked anything, since that calls back.
    state: Mutex<State>,
    /// Present if warps and blocks run in a random order.
    pub seed: Option<u64>,
    host: &'static dyn Host,
}

/// The process that is being checked.
pub trait Host: Sync {
    /// The call that this thread is in, if the program made one.
    fn call(&self) -> Option<HostCall>;
    fn locate(&self, call: &HostCall) -> Option<Location>;
    fn send(&self, record: Record);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostCall {
    pub name: Arc<str>,
    pub caller: CallSite,
    /// A framework's allocator made it, which keeps memory to the end on purpose.
    pub is_allocators: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CallSite {
    /// Return addresses, from the innermost.
    Native(Vec<usize>),
    /// The line that an interpreter was at.
    Script(Location),
}

struct State {
    history: history::History,
    streams: streams::Streams,
    shadow: shadow::Shadow,
    sites: sites::Sites,
    reads: undefined::Reads,
    findings: findings::Findings,
    clusters: block::Clusters,
}

impl Checker {
    pub fn new(seed: Option<u64>, host: &'static dyn Host) -> Self {
        let (history, streams, shadow, reads, clusters) = Default::default();
        let (sites, findings) = (sites::Sites::new(host), findings::Findings::new(host));
        Self { state: Mutex::new(State { history, streams, shadow, sites, reads, findings, clusters }), seed, host }
    }

    fn send(&self, findings: Vec<Finding>) {
        findings.into_iter().for_each(|finding| self.host.send(Record::Finding(finding)));
    }

    /// Sends the counts that have grown since their findings were sent.
    fn flush(&self) {
        let grown = self.state.lock().findings.take_grown();
        self.send(grown);
    }
}

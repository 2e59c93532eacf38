//! The sanitizer: observers on the engine that find bad accesses, races, undefined values and broken synchronisation.
//!
//! It reads the access events of `softwarp_memory`, from kernels (`block`), copies (`copies`) and library calls (`routines`),
//! and sees the host's own accesses as page faults (`host`).
//!
//! - Races: happens-before with vector clocks (`order`, `clock`), and shadow memory that keeps epochs as FastTrack does
//!   (`races`, `history`).
//! - Uninitialised values: bit-precise definedness as in Valgrind's Memcheck (`taint`, `shadow`).
//! - Bounds: a static analysis of each pointer's provenance (`code`), which also tells polls and locks from other accesses.
//! - Several threads: blocks run ahead on copies of this state, and are committed in their order (`speculation`).
//!
//! Internal to softwarp: nothing here is a stable interface.

mod block;
mod clock;
mod code;
mod copies;
mod dependent;
mod findings;
mod finiteness;
mod history;
mod host;
mod launch;
mod order;
mod races;
mod routines;
mod shadow;
mod sites;
mod speculation;
mod streams;
mod taint;
#[cfg(test)]
mod tests;
mod undefined;
mod vulkan;

use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_report::channel::{Checking, Record};
use softwarp_report::{Finding, Location};

pub use clock::Clock;
pub use code::CheckedKernel;
pub use code::anchors::Symbol;
pub use copies::CopyKind;
pub use finiteness::Finiteness;
pub use host::{OpenedPages, PageGuard, PoolChange, Protection, Resource, calling_lines};
pub use launch::LaunchCheck;
pub use routines::{RoutineCheck, UndefinedResults};
pub use streams::{CommandKind, StreamId};

/// One for a process, whatever its devices. Each device should start its commands, and call [`LaunchCheck::work`], on one thread.
pub struct Checker {
    /// Never held while a step executes or device memory is asked anything, since that calls back.
    state: Mutex<State>,
    pub options: Checking,
    host: &'static dyn Host,
    helpers: speculation::Helpers,
}

/// The process that is being checked.
pub trait Host: Sync {
    /// The call that this thread is in, if the program made one.
    fn call(&self) -> Option<HostCall>;
    /// Its line, and then those of its callers.
    fn locate(&self, call: &HostCall) -> Vec<Location>;
    fn send(&self, record: Record);
    /// Is told of a finding's first occurrence, as it happens.
    fn found(&self, _: &Finding) {}
    /// Present if the host's own accesses can be watched.
    fn page_guard(&self) -> Option<&'static dyn PageGuard>;
    /// Runs the whole life of a thread that works for the device.
    fn as_device_thread(&self, life: Box<dyn FnOnce()>);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostCall {
    pub name: Arc<str>,
    pub caller: CallSite,
    /// A framework's allocator made it, which keeps memory to the end on purpose.
    pub is_allocators: bool,
}

impl HostCall {
    fn unnamed() -> Self {
        Self { name: "the host".into(), caller: CallSite::Native(Vec::new()), is_allocators: false }
    }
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
    watch: host::Watch,
    /// Under `--first-nan`, until one has been reported.
    seeks_nan: bool,
    /// Present in the state of speculative blocks, which reports nothing.
    journal: Option<speculation::Journal>,
}

impl State {
    fn new(host: &'static dyn Host, guard: Option<&'static dyn PageGuard>, seeks_nan: bool) -> Self {
        let (history, streams, shadow, reads, clusters, journal) = Default::default();
        let (sites, findings, watch) =
            (sites::Sites::new(host), findings::Findings::new(host), host::Watch::new(guard));
        Self { history, streams, shadow, sites, reads, findings, clusters, watch, seeks_nan, journal }
    }
}

impl Checker {
    /// Up to so many threads work on a launch.
    pub fn new(options: Checking, threads: usize, host: &'static dyn Host) -> Self {
        let state = Mutex::new(State::new(host, host.page_guard(), options.first_nan));
        Self { state, options, host, helpers: speculation::Helpers::new(threads) }
    }

    /// The call that this thread is in, if the program made one.
    pub fn call(&self) -> Option<HostCall> {
        self.host.call()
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

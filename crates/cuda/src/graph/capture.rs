//! Stream capture: work goes into a graph, and events into its edges.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use softwarp_runtime::device::StreamKind;
use softwarp_runtime::process::lock;

use super::{Dependency, EdgeData, Owner, graphs};
use crate::current::Binding;
use crate::handles::Handle;
use crate::kernel_launch::attribute::PROGRAMMATIC_SERIALIZATION;
use crate::status::{Result, Status, ensure};
use crate::streams::Stream;
use crate::work::Work;

const GLOBAL: u32 = 0;
pub const RELAXED: u32 = 2;

static ACTIVE: Mutex<Vec<Arc<Capture>>> = Mutex::new(Vec::new());

thread_local! {
    /// Which captures forbid this thread's unsafe calls.
    pub static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

pub struct Capture {
    pub id: u64,
    pub graph: Handle,
    owns_graph: bool,
    mode: u32,
    thread: ThreadId,
    /// The first is where it began. Empty once it has ended.
    streams: Mutex<Vec<Arc<Stream>>>,
    is_invalid: AtomicBool,
}

/// A place in a capture.
#[derive(Clone)]
pub struct Capturing {
    pub capture: Arc<Capture>,
    /// What the next node depends on, in arrays that a program can be shown.
    pub tips: Arc<(Vec<Handle>, Vec<EdgeData>)>,
}

impl Capture {
    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Ordering::Relaxed)
    }

    fn invalidate(&self, why: Status) -> Status {
        self.is_invalid.store(true, Ordering::Relaxed);
        why
    }

    /// Gives where each of its streams had got to.
    fn close(self: &Arc<Self>) -> Vec<Capturing> {
        lock(&ACTIVE).retain(|other| !Arc::ptr_eq(other, self));
        let streams = std::mem::take(&mut *lock(&self.streams));
        streams.iter().filter_map(|stream| lock(&stream.capturing).take()).collect()
    }

    fn began_in(&self, stream: &Stream) -> bool {
        lock(&self.streams).first().is_some_and(|origin| std::ptr::eq(&**origin, stream))
    }
}

impl Capturing {
    pub fn invalidate(&self, why: Status) -> Status {
        self.capture.invalidate(why)
    }

    fn dependencies(&self) -> Vec<Dependency> {
        self.tips.0.iter().copied().zip(self.tips.1.iter().copied()).collect()
    }
}

impl Stream {
    pub(crate) fn capture(&self) -> Result<Option<Capturing>> {
        match lock(&self.capturing).clone() {
            Some(capturing) if capturing.capture.is_invalid() => Err(Status::StreamCaptureInvalidated),
            capturing => Ok(capturing),
        }
    }

    pub(crate) fn begin_capture(self: &Arc<Self>, into: Option<(Handle, Vec<Dependency>)>, mode: u32) -> Result<()> {
        ensure(mode <= RELAXED)?;
        if self.is_legacy() {
            return Err(Status::StreamCaptureUnsupported);
        }
        if lock(&self.capturing).is_some() {
            return Err(Status::IllegalState);
        }
        let (owns_graph, mut graphs) = (into.is_none(), graphs()?);
        let (graph, tips) = into.unwrap_or_else(|| (graphs.create(Owner::Program), Vec::new()));
        graphs.check_members(graph, &tips)?;
        let (id, thread, streams) = (Handle::fresh().0 as u64, thread::current().id(), Mutex::new(vec![self.clone()]));
        let capture = Arc::new(Capture { id, graph, owns_graph, mode, thread, streams, is_invalid: false.into() });
        lock(&ACTIVE).push(capture.clone());
        *lock(&self.capturing) = Some(Capturing { capture, tips: Arc::new(tips.into_iter().unzip()) });
        Ok(())
    }

    pub(crate) fn end_capture(&self) -> Result<Handle> {
        let Capturing { capture, tips } = lock(&self.capturing).clone().ok_or(Status::IllegalState)?;
        if !capture.began_in(self) {
            return Err(capture.invalidate(Status::StreamCaptureUnmatched));
        }
        if capture.mode != RELAXED && capture.thread != thread::current().id() {
            return Err(capture.invalidate(Status::StreamCaptureWrongThread));
        }
        let (ends, mut graphs) = (capture.close(), graphs()?);
        let joined = graphs.ancestors(tips.0.iter().copied());
        let problem = match ends.iter().flat_map(|end| &end.tips.0).all(|tip| joined.contains(tip)) {
            _ if capture.is_invalid() => Status::StreamCaptureInvalidated,
            false => Status::StreamCaptureUnjoined,
            true => return Ok(capture.graph),
        };
        if capture.owns_graph {
            graphs.destroy(capture.graph)?;
        }
        Err(problem)
    }

    pub(crate) fn add_node(&self, work: Work) -> Result<()> {
        let capturing = self.capture()?.ok_or(Status::IllegalState)?;
        let (mut graphs, mut after) = (graphs()?, capturing.dependencies());
        if work.kernel().is_some_and(|launch| launch.word(PROGRAMMATIC_SERIALIZATION) != 0) {
            for (from, data) in &mut after {
                if data.is_default() && graphs.node(*from)?.work.kernel().is_some() {
                    *data = EdgeData::PROGRAMMATIC;
                }
            }
        }
        let node = graphs.add(capturing.capture.graph, after, work)?;
        drop(graphs);
        self.depend_on(vec![(node, EdgeData::default())], true)
    }

    /// Changes what its next node depends on.
    pub(crate) fn depend_on(&self, more: Vec<Dependency>, replaces: bool) -> Result<()> {
        let capturing = self.capture()?.ok_or(Status::IllegalState)?;
        graphs()?.check_members(capturing.capture.graph, &more)?;
        let mut all = if replaces { Vec::new() } else { capturing.dependencies() };
        all.retain(|dependency| !more.contains(dependency));
        *lock(&self.capturing) = Some(Capturing { tips: Arc::new(all.into_iter().chain(more).unzip()), ..capturing });
        Ok(())
    }

    /// Waits for an event that a capture has recorded.
    pub(crate) fn join(self: &Arc<Self>, from: Capturing) -> Result<()> {
        ensure(!lock(&from.capture.streams).is_empty())?;
        match self.capture()? {
            Some(own) if Arc::ptr_eq(&own.capture, &from.capture) => self.depend_on(from.dependencies(), false),
            Some(own) => Err(own.invalidate(from.invalidate(Status::StreamCaptureMerge))),
            None if self.is_legacy() => Err(from.invalidate(Status::StreamCaptureImplicit)),
            None => {
                lock(&from.capture.streams).push(self.clone());
                *lock(&self.capturing) = Some(from);
                Ok(())
            }
        }
    }
}

/// Fails the captures that match, and the call if there are any.
fn refuse(why: Status, matches: impl Fn(&Capture) -> bool) -> Result<()> {
    lock(&ACTIVE)
        .iter()
        .filter(|capture| matches(capture))
        .map(|capture| capture.invalidate(why))
        .last()
        .map_or(Ok(()), Err)
}

pub fn is_building(graph: Handle) -> bool {
    lock(&ACTIVE).iter().any(|capture| capture.graph == graph)
}

pub fn blocks_legacy(context: Binding) -> bool {
    lock(&ACTIVE).iter().any(|capture| has_blocking_stream(capture, context))
}

fn has_blocking_stream(capture: &Capture, context: Binding) -> bool {
    lock(&capture.streams).iter().any(|stream| stream.kind == StreamKind::Blocking && stream.context == context)
}

/// For work that has to be done now. The legacy stream would wait for every blocking stream.
pub fn refuse_use(stream: &Stream) -> Result<()> {
    match stream.capture()? {
        Some(capturing) => Err(capturing.invalidate(Status::StreamCaptureUnsupported)),
        None if stream.is_legacy() => {
            refuse(Status::StreamCaptureImplicit, |capture| has_blocking_stream(capture, stream.context))
        }
        None => Ok(()),
    }
}

/// For a wait for a whole context.
pub fn refuse_wait(context: Binding) -> Result<()> {
    refuse(Status::StreamCaptureUnsupported, |capture| {
        lock(&capture.streams).iter().any(|stream| stream.context == context)
    })
}

pub fn refuse_unsafe_call() -> Result<()> {
    refuse(Status::StreamCaptureUnsupported, |capture| match MODE.get() {
        RELAXED => false,
        _ if capture.thread == thread::current().id() => capture.mode != RELAXED,
        own => own == GLOBAL && capture.mode == GLOBAL,
    })
}

/// For a stream that is being destroyed.
pub fn abandon(stream: &Stream) {
    let capturing = lock(&stream.capturing).clone();
    capturing
        .filter(|capturing| capturing.capture.began_in(stream))
        .inspect(|capturing| drop(capturing.capture.close()));
}

pub fn abandon_context(context: Binding) {
    let active = lock(&ACTIVE).clone();
    for capture in active {
        if lock(&capture.streams).iter().any(|stream| stream.context == context) {
            capture.close();
        }
    }
}

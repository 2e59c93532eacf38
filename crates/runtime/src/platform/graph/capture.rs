//! Stream capture: work goes into a graph, and events into its edges.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use super::{Dependency, EdgeKind, GraphOwner};
use crate::device::{Queue, StreamKind};
use crate::platform::{Binding, Error, Handle, Original, Result, Stream, Work, ensure};

/// Which calls that may wait for the whole device are refused during a capture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureMode {
    /// Those of any thread whose own mode is global too.
    Global,
    /// Those of the thread that began it.
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Makes it this thread's own, and gives the former one.
    pub fn exchange(self) -> Self {
        MODE.replace(self)
    }
}

/// Those that have begun and not ended.
#[derive(Default)]
pub(crate) struct Captures(Mutex<Vec<Arc<Capture>>>);

pub struct Capture {
    pub id: u64,
    pub graph: Handle,
    owns_graph: bool,
    mode: CaptureMode,
    thread: ThreadId,
    /// The first is where it began. Empty once it has ended.
    streams: Mutex<Vec<Arc<Stream>>>,
    is_invalid: AtomicBool,
}

/// Where a stream or an event is in a capture.
#[derive(Clone)]
pub struct CapturePoint {
    pub capture: Arc<Capture>,
    pub tips: Arc<Tips>,
}

pub struct Tips {
    /// What the next node depends on.
    pub dependencies: Vec<Dependency>,
    /// The same in arrays that the program has been shown, which must last until the stream moves on.
    pub shown: OnceLock<Original>,
}

impl Capture {
    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Ordering::Relaxed)
    }

    fn invalidate(&self, why: Error) -> Error {
        self.is_invalid.store(true, Ordering::Relaxed);
        why
    }

    fn has_stream(&self, chosen: impl Fn(&Stream) -> bool) -> bool {
        self.streams.lock().iter().any(|stream| chosen(stream))
    }

    fn blocks_legacy_stream(&self, context: Binding) -> bool {
        self.has_stream(|stream| stream.kind == StreamKind::Blocking && stream.context == context)
    }

    fn began_in(&self, stream: &Stream) -> bool {
        self.streams.lock().first().is_some_and(|origin| std::ptr::eq(&**origin, stream))
    }
}

impl CapturePoint {
    fn new(capture: Arc<Capture>, dependencies: Vec<Dependency>) -> Self {
        Self { capture, tips: Arc::new(Tips { dependencies, shown: OnceLock::new() }) }
    }

    pub(crate) fn invalidate(&self, why: Error) -> Error {
        self.capture.invalidate(why)
    }
}

impl Stream {
    /// For a query, which also answers for a capture that has been invalidated.
    pub fn capture_status(&self) -> Result<Option<CapturePoint>> {
        let is_blocked =
            || self.platform.captures.0.lock().iter().any(|capture| capture.blocks_legacy_stream(self.context));
        if self.is_legacy() && is_blocked() { Err(Error::CaptureImplicit) } else { Ok(self.capturing.lock().clone()) }
    }

    /// For work that has to be done now. The legacy stream would wait for every blocking stream.
    pub fn outside_capture(&self) -> Result<&Queue> {
        match self.capture()? {
            Some(point) => return Err(point.invalidate(Error::CaptureUnsupported)),
            None if self.is_legacy() => {
                self.platform
                    .captures
                    .refuse(Error::CaptureImplicit, |capture| capture.blocks_legacy_stream(self.context))?;
            }
            None => {}
        }
        Ok(&self.queue)
    }

    /// For a stream that is being destroyed.
    pub(crate) fn abandon_capture(&self) {
        let point = self.capturing.lock().clone();
        point
            .filter(|point| point.capture.began_in(self))
            .inspect(|point| drop(self.platform.captures.close(&point.capture)));
    }

    pub fn capture(&self) -> Result<Option<CapturePoint>> {
        match self.capturing.lock().clone() {
            Some(point) if point.capture.is_invalid() => Err(Error::CaptureInvalidated),
            point => Ok(point),
        }
    }

    pub fn begin_capture(self: &Arc<Self>, into: Option<(Handle, Vec<Dependency>)>, mode: CaptureMode) -> Result<()> {
        if self.is_legacy() {
            return Err(Error::CaptureUnsupported);
        }
        if self.capturing.lock().is_some() {
            return Err(Error::IllegalState);
        }
        let (owns_graph, mut graphs) = (into.is_none(), self.platform.graphs()?);
        let (graph, tips) = into.unwrap_or_else(|| (graphs.create(GraphOwner::Program), Vec::new()));
        graphs.check_members(graph, &tips)?;
        let (id, thread, streams) = (Handle::fresh().0 as u64, thread::current().id(), Mutex::new(vec![self.clone()]));
        let capture = Arc::new(Capture { id, graph, owns_graph, mode, thread, streams, is_invalid: false.into() });
        self.platform.captures.0.lock().push(capture.clone());
        *self.capturing.lock() = Some(CapturePoint::new(capture, tips));
        Ok(())
    }

    pub fn end_capture(&self) -> Result<Handle> {
        let CapturePoint { capture, tips } = self.capturing.lock().clone().ok_or(Error::IllegalState)?;
        if !capture.began_in(self) {
            return Err(capture.invalidate(Error::CaptureUnmatched));
        }
        if capture.mode != CaptureMode::Relaxed && capture.thread != thread::current().id() {
            return Err(capture.invalidate(Error::CaptureWrongThread));
        }
        let (ends, mut graphs) = (self.platform.captures.close(&capture), self.platform.graphs()?);
        let joined = graphs.ancestors(tips.dependencies.iter().map(|(node, _)| *node));
        let problem = match ends.iter().flat_map(|end| &end.tips.dependencies).all(|(tip, _)| joined.contains(tip)) {
            _ if capture.is_invalid() => Error::CaptureInvalidated,
            false => Error::CaptureUnjoined,
            true => return Ok(capture.graph),
        };
        if capture.owns_graph {
            graphs.destroy(capture.graph)?;
        }
        Err(problem)
    }

    pub fn add_node(&self, work: Work) -> Result<()> {
        let point = self.capture()?.ok_or(Error::IllegalState)?;
        let (mut graphs, mut after) = (self.platform.graphs()?, point.tips.dependencies.clone());
        if work.kernel().is_some_and(|launch| launch.attributes.may_overlap) {
            for (from, edge) in &mut after {
                if *edge == EdgeKind::Full && graphs.node(*from)?.work.kernel().is_some() {
                    *edge = EdgeKind::Programmatic;
                }
            }
        }
        let node = graphs.add(point.capture.graph, after, work)?;
        drop(graphs);
        self.depend_on(vec![(node, EdgeKind::Full)], true)
    }

    /// Changes what its next node depends on.
    pub fn depend_on(&self, more: Vec<Dependency>, replaces: bool) -> Result<()> {
        let point = self.capture()?.ok_or(Error::IllegalState)?;
        self.platform.graphs()?.check_members(point.capture.graph, &more)?;
        let mut all = if replaces { Vec::new() } else { point.tips.dependencies.clone() };
        all.retain(|dependency| !more.contains(dependency));
        all.extend(more);
        *self.capturing.lock() = Some(CapturePoint::new(point.capture, all));
        Ok(())
    }

    /// Waits for an event that a capture has recorded.
    pub(crate) fn join(self: &Arc<Self>, from: CapturePoint) -> Result<()> {
        ensure(!from.capture.streams.lock().is_empty())?;
        match self.capture()? {
            Some(own) if Arc::ptr_eq(&own.capture, &from.capture) => {
                self.depend_on(from.tips.dependencies.clone(), false)
            }
            Some(own) => Err(own.invalidate(from.invalidate(Error::CaptureMerge))),
            None if self.is_legacy() => Err(from.invalidate(Error::CaptureImplicit)),
            None => {
                from.capture.streams.lock().push(self.clone());
                *self.capturing.lock() = Some(from);
                Ok(())
            }
        }
    }
}

impl Captures {
    pub fn any(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Gives where each of its streams had got to.
    fn close(&self, capture: &Arc<Capture>) -> Vec<CapturePoint> {
        self.0.lock().retain(|other| !Arc::ptr_eq(other, capture));
        let streams = std::mem::take(&mut *capture.streams.lock());
        streams.iter().filter_map(|stream| stream.capturing.lock().take()).collect()
    }

    /// Invalidates the captures that match, and fails the call if there are any.
    fn refuse(&self, why: Error, matches: impl Fn(&Capture) -> bool) -> Result<()> {
        let active = self.0.lock();
        active
            .iter()
            .filter(|capture| matches(capture))
            .map(|capture| capture.invalidate(why.clone()))
            .last()
            .map_or(Ok(()), Err)
    }

    /// For destroying a graph, or one of its nodes.
    pub(super) fn check_not_building(&self, graph: Handle) -> Result<()> {
        if self.0.lock().iter().any(|capture| capture.graph == graph) { Err(Error::IllegalState) } else { Ok(()) }
    }

    /// For a wait for a whole context.
    pub fn refuse_wait(&self, context: Binding) -> Result<()> {
        self.refuse(Error::CaptureUnsupported, |capture| capture.has_stream(|stream| stream.context == context))
    }

    pub fn refuse_unsafe_call(&self) -> Result<()> {
        self.refuse(Error::CaptureUnsupported, |capture| match MODE.get() {
            CaptureMode::Relaxed => false,
            _ if capture.thread == thread::current().id() => capture.mode != CaptureMode::Relaxed,
            own => own == CaptureMode::Global && capture.mode == CaptureMode::Global,
        })
    }

    pub fn abandon_context(&self, context: Binding) {
        let active = self.0.lock().clone();
        active
            .iter()
            .filter(|capture| capture.has_stream(|stream| stream.context == context))
            .for_each(|capture| drop(self.close(capture)));
    }
}

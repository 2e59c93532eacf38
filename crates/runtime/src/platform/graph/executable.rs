//! Executable graphs: instantiating, launching and changing them.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::{Plan, Step};
use super::{GraphOwner, Graphs, Mismatch};
use crate::device::Fence;
use crate::platform::transfer::Extent;
use crate::platform::{Error, Handle, Platform, Result, Stream, Work, ensure};

#[derive(Clone, Copy, Default)]
pub struct GraphFlags {
    /// A launch first frees what the last one allocated.
    pub frees_on_launch: bool,
    /// An update may then not change a kernel's priority.
    pub uses_node_priority: bool,
}

/// Why a graph cannot be instantiated.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    /// With the node to blame, or null.
    At(FlawKind, Handle),
    Other(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    InvalidStructure,
    NodeNotSupported,
    MultipleDevices,
    ConditionUnused,
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::At(..) => Self::InvalidValue,
            Flaw::Other(error) => error,
        }
    }
}

pub struct Executable {
    platform: &'static Platform,
    pub flags: GraphFlags,
    plan: Mutex<Arc<Plan>>,
    /// The stream of the last launch, and its end. Launches never overlap.
    last: Mutex<Option<(u64, Fence)>>,
}

impl Platform {
    pub fn instantiate(&'static self, graph: Handle, flags: GraphFlags) -> Result<Handle, Flaw> {
        let mut graphs = self.graphs()?;
        let has_executable = self.executables.get(graphs.graph(graph)?.executable).is_ok();
        ensure(!(has_executable && graphs.is_unique(graph)))?;
        let plan = Mutex::new(Arc::new(graphs.plan(graph)?));
        let executable = self.executables.insert(Executable { platform: self, flags, plan, last: Mutex::default() });
        graphs.graph(graph)?.executable = executable;
        Ok(executable)
    }

    pub fn executable(&self, handle: Handle) -> Result<Arc<Executable>> {
        self.executables.get(handle).map_err(|_| Error::InvalidValue)
    }

    pub fn destroy_executable(&self, handle: Handle) -> Result<()> {
        self.executables.remove(handle).map(drop).map_err(|_| Error::InvalidValue)
    }
}

impl Graphs {
    fn plan(&mut self, graph: Handle) -> Result<Plan, Flaw> {
        ensure(self.graph(graph)?.owner != GraphOwner::MovedToNode)?;
        self.check_conditionals(graph)?;
        Plan::of(self, graph)
    }
}

impl Executable {
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        let (queue, plan, mut last) = (stream.outside_capture()?, self.plan.lock().clone(), self.last.lock());
        plan.check_memory(self.flags.frees_on_launch, &mut BTreeSet::new())?;
        queue.device().in_one_call(|| {
            follow(stream, &last)?;
            plan.start(queue)?;
            // What the plan holds has to outlast its work.
            queue.then(move || drop(plan))?;
            *last = Some((stream.id, queue.record()));
            Ok(())
        })
    }

    /// It is on the device from the start, so only the order is left.
    pub fn upload(&self, stream: &Stream) -> Result<()> {
        stream.outside_capture()?;
        follow(stream, &self.last.lock())
    }

    /// Gives later launches the work of another graph, or else changes nothing and says why.
    pub fn update(&self, graph: Handle) -> Result<Result<(), Mismatch>> {
        let next = self.platform.graphs()?.plan(graph)?;
        let mut plan = self.plan.lock();
        Ok(plan.updated(&next, self.flags).map(|updated| *plan = Arc::new(updated)))
    }

    /// For later launches only.
    pub fn replace(&self, node: Handle, work: Work) -> Result<()> {
        let bodies = Plan::of_bodies(&*self.platform.graphs()?, &work)?;
        work.bodies().iter().try_for_each(|body| self.platform.graphs()?.destroy(*body))?;
        self.with_step(node, |step| {
            let work = work.in_place_of(&step.work)?;
            ensure(can_be_set(&work) && can_be_set(&step.work))?;
            work.kernel().into_iter().try_for_each(|launch| launch.check())?;
            step.update(node, work, &bodies, self.flags).map_err(|_| Error::InvalidValue)
        })
    }

    /// Gives `visit` whether a kernel, copy or fill node runs.
    pub fn with_enabled<T>(&self, node: Handle, visit: impl FnOnce(&mut bool) -> T) -> Result<T> {
        self.with_step(node, |step| {
            ensure(matches!(step.work, Work::Kernel(_) | Work::Routine(_) | Work::Copy(_) | Work::Fill(..)))
                .map(|()| visit(&mut step.is_enabled))
        })
    }

    /// The node must still be in its graph.
    fn with_step<T>(&self, node: Handle, visit: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        self.platform.graphs()?.node(node)?;
        visit(self.plan.lock().step(node)?)
    }
}

fn follow(stream: &Stream, launch: &Option<(u64, Fence)>) -> Result<()> {
    let mut elsewhere = launch.iter().filter(|(id, _)| *id != stream.id);
    Ok(elsewhere.try_for_each(|(_, end)| stream.queue.wait_for(end))?)
}

/// Setting one node is stricter than a whole update: no transfer is empty, and a copy has one dimension.
fn can_be_set(work: &Work) -> bool {
    match work {
        Work::Copy(node) => {
            node.residencies.is_some() && matches!(node.copy.parts().1, Extent { height: 1, depth: 1, .. })
        }
        Work::Fill(_, residency) => residency.is_some(),
        _ => true,
    }
}

//! Executable graphs.

use std::sync::{Arc, Mutex};

use softwarp_runtime::process::lock;

use super::stream::named;
use crate::abi::Out;
use crate::export::{export, export_driver};
use crate::graph::plan::{AUTO_FREE, EXECUTABLES, Executable, Flaw, Plan, Step, USE_NODE_PRIORITY};
use crate::graph::update::{self, Outcome};
use crate::graph::{Graphs, Owner, graphs};
use crate::handles::Handle;
use crate::status::{Result, Status, ensure, unsupported};
use crate::work::Work;

const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;

/// A `cudaGraphInstantiateParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    failed_node: Handle,
    result: u32,
}

export!(
    #[driver(cuGraphInstantiateWithFlags)]
    fn cudaGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, flags: u64) -> Result<()> {
        Ok(instantiate(out, graph, flags, None)?)
    }

    fn cudaGraphInstantiate(out: Out<Handle>, graph: Handle, flags: u64) -> Result<()> {
        cudaGraphInstantiateWithFlags(out, graph, flags)
    }

    #[driver(cuGraphInstantiateWithParams)]
    fn cudaGraphInstantiateWithParams(out: Out<Handle>, graph: Handle, parameters: Out<Instantiation>) -> Result<()> {
        let given = parameters.given().get()?;
        let made = instantiate(out, graph, given.flags, Some(given.upload_stream));
        let (result, failed_node) = made.as_ref().err().map(|flaw| (flaw.result, flaw.node)).unwrap_or_default();
        parameters.set(Instantiation { failed_node, result, ..given })?;
        Ok(made?)
    }

    #[driver(cuGraphExecDestroy)]
    fn cudaGraphExecDestroy(executable: Handle) -> Result<()> {
        EXECUTABLES.remove(executable).map(drop).map_err(|_| Status::InvalidValue)
    }

    #[driver(cuGraphExecGetFlags)]
    fn cudaGraphExecGetFlags(executable: Handle, flags: Out<u64>) -> Result<()> {
        flags.set(get(executable)?.flags)
    }

    #[driver(cuGraphExecGetId)]
    fn cudaGraphExecGetId(executable: Handle, id: Out<u32>) -> Result<()> {
        get(executable)?;
        id.set(executable.id())
    }

    #[driver(cuGraphLaunch)]
    fn cudaGraphLaunch(executable: Handle, stream: Handle) -> Result<()> {
        get(executable)?.launch(&*named(stream)?)
    }

    #[driver(cuGraphUpload)]
    fn cudaGraphUpload(executable: Handle, stream: Handle) -> Result<()> {
        get(executable)?.upload(&*named(stream)?)
    }

    #[driver(cuGraphExecUpdate_v2)]
    fn cudaGraphExecUpdate(executable: Handle, graph: Handle, out: Out<Outcome>) -> Result<()> {
        out.require()?;
        update(executable, graph, |outcome| out.set_if_wanted(outcome))
    }

    #[driver(cuGraphNodeSetEnabled)]
    fn cudaGraphNodeSetEnabled(executable: Handle, node: Handle, enabled: u32) -> Result<()> {
        with_step(executable, node, |step, _| switch(step).map(|switch| *switch = enabled != 0))
    }

    #[driver(cuGraphNodeGetEnabled)]
    fn cudaGraphNodeGetEnabled(executable: Handle, node: Handle, enabled: Out<u32>) -> Result<()> {
        with_step(executable, node, |step, _| enabled.set((*switch(step)?).into()))
    }
);

export_driver!(
    /// Its further arguments are for a log, and the code says all that there is.
    #[driver(cuGraphInstantiate_v2)]
    fn cuGraphInstantiate(out: Out<Handle>, graph: Handle) -> Result<()> {
        cudaGraphInstantiateWithFlags(out, graph, 0)
    }

    fn cuGraphExecUpdate(executable: Handle, graph: Handle, node: Out<Handle>, result: Out<u32>) -> Result<()> {
        update(executable, graph, |outcome| {
            node.set_if_wanted(outcome.node);
            result.set_if_wanted(outcome.result);
        })
    }
);

fn get(executable: Handle) -> Result<Arc<Executable>> {
    EXECUTABLES.get(executable).map_err(|_| Status::InvalidValue)
}

fn instantiate(
    out: Out<Handle>,
    graph: Handle,
    flags: u64,
    upload_stream: Option<Handle>,
) -> std::result::Result<(), Flaw> {
    ensure(!out.is_null() && flags & !(AUTO_FREE | UPLOAD | DEVICE_LAUNCH | USE_NODE_PRIORITY) == 0)?;
    if flags & DEVICE_LAUNCH != 0 {
        ensure(flags & AUTO_FREE == 0)?;
        return Err(unsupported("launching a graph from the device").into());
    }
    if flags & UPLOAD != 0 {
        named(upload_stream.ok_or(Status::InvalidValue)?)?;
    }
    let mut graphs = graphs()?;
    graphs.check_instantiation(graph)?;
    let plan = Mutex::new(Arc::new(plan(&mut graphs, graph)?));
    let executable = EXECUTABLES.insert(Executable { flags: flags & !UPLOAD, plan, last: Mutex::default() });
    graphs.graph(graph)?.executable = executable;
    Ok(out.set(executable)?)
}

fn plan(graphs: &mut Graphs, graph: Handle) -> std::result::Result<Plan, Flaw> {
    ensure(graphs.graph(graph)?.owner != Owner::MovedToNode)?;
    graphs.check_conditionals(graph)?;
    Plan::of(graphs, graph)
}

/// `tell` hears the outcome, whether or not the update is made.
fn update(executable: Handle, graph: Handle, tell: impl Fn(Outcome)) -> Result<()> {
    tell(Outcome::new(update::ERROR, Handle::default()));
    let (executable, next) = (get(executable)?, plan(&mut *graphs()?, graph)?);
    let mut plan = lock(&executable.plan);
    let updated = plan.updated(&next, executable.flags).map(|updated| *plan = Arc::new(updated));
    tell(updated.err().unwrap_or_default());
    updated.map_err(|_| Status::GraphExecUpdateFailure)
}

/// Gives `change` a node's step and the executable graph's flags. The node must still be in its graph.
fn with_step(executable: Handle, node: Handle, change: impl FnOnce(&mut Step, u64) -> Result<()>) -> Result<()> {
    graphs()?.node(node)?;
    let executable = get(executable)?;
    change(lock(&executable.plan).step(node)?, executable.flags)
}

fn switch(step: &mut Step) -> Result<&mut bool> {
    ensure(matches!(step.work, Work::Kernel(_) | Work::Copy(..) | Work::Fill(..))).map(|()| &mut step.is_enabled)
}

/// For later launches only.
pub fn replace(executable: Handle, node: Handle, work: Work) -> Result<()> {
    let bodies = Plan::of_bodies(&*graphs()?, &work)?;
    work.bodies().iter().try_for_each(|body| graphs()?.destroy(*body))?;
    with_step(executable, node, |step, flags| {
        let work = work.in_place_of(&step.work)?;
        ensure(can_be_set(&work) && can_be_set(&step.work))?;
        work.kernel().into_iter().try_for_each(|launch| launch.check())?;
        step.update(node, work, &bodies, flags).map_err(|_| Status::InvalidValue)
    })
}

/// Setting one node is stricter than a whole update: no transfer is empty, and a copy has one dimension.
fn can_be_set(work: &Work) -> bool {
    match work {
        Work::Copy(copy, mappings) => mappings.is_some() && copy.extent.height == 1 && copy.extent.depth == 1,
        Work::Fill(_, mapping) => mapping.is_some(),
        _ => true,
    }
}

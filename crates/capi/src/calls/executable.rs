//! Executable graphs.

use softwarp_runtime::platform::graph::{Flaw, GraphFlags};
use softwarp_runtime::platform::{Error, Handle, Result, ensure, unsupported};

use crate::Call;
use crate::abi::{Out, UpdateResult, flags_of};
use crate::export::share;

const AUTO_FREE: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;

share!(
    fn graph_instantiate_with_flags(call: Call, out: Out<Handle>, graph: Handle, flags: u64) -> Result<()> {
        Ok(instantiate(call, out, graph, flags, None)?)
    }

    fn graph_exec_destroy(call: Call, executable: Handle) -> Result<()> {
        call.platform.destroy_executable(executable)
    }

    fn graph_exec_get_flags(call: Call, executable: Handle, flags: Out<u64>) -> Result<()> {
        let GraphFlags { frees_on_launch, uses_node_priority } = call.platform.executable(executable)?.flags;
        flags
            .set(flags_of([(frees_on_launch, AUTO_FREE as u32), (uses_node_priority, USE_NODE_PRIORITY as u32)]).into())
    }

    fn graph_launch(call: Call, executable: Handle, stream: Handle) -> Result<()> {
        call.platform.executable(executable)?.launch(&*call.stream(stream)?)
    }

    fn graph_upload(call: Call, executable: Handle, stream: Handle) -> Result<()> {
        call.platform.executable(executable)?.upload(&*call.stream(stream)?)
    }

    fn graph_exec_update_with_info(
        call: Call,
        executable: Handle,
        graph: Handle,
        out: Out<UpdateResult>,
    ) -> Result<()> {
        out.require()?;
        update(call, executable, graph, |result| out.set_if_wanted(result))
    }

    fn graph_node_set_enabled(call: Call, executable: Handle, node: Handle, enabled: u32) -> Result<()> {
        call.platform.executable(executable)?.with_enabled(node, |switch| *switch = enabled != 0)
    }

    fn graph_node_get_enabled(call: Call, executable: Handle, node: Handle, enabled: Out<u32>) -> Result<()> {
        enabled.set(call.platform.executable(executable)?.with_enabled(node, |switch| (*switch).into())?)
    }

    fn graph_exec_update(
        call: Call,
        executable: Handle,
        graph: Handle,
        node: Out<Handle>,
        result: Out<u32>,
    ) -> Result<()> {
        update(call, executable, graph, |outcome| {
            node.set_if_wanted(outcome.node);
            result.set_if_wanted(outcome.result);
        })
    }
);

pub fn instantiate(
    call: Call,
    out: Out<Handle>,
    graph: Handle,
    flags: u64,
    upload_stream: Option<Handle>,
) -> Result<(), Flaw> {
    ensure(!out.is_null() && flags & !(AUTO_FREE | UPLOAD | DEVICE_LAUNCH | USE_NODE_PRIORITY) == 0)?;
    if flags & DEVICE_LAUNCH != 0 {
        ensure(flags & AUTO_FREE == 0)?;
        return Err(unsupported("launching a graph from the device").into());
    }
    if flags & UPLOAD != 0 {
        call.stream(upload_stream.ok_or(Error::InvalidValue)?)?;
    }
    let flags =
        GraphFlags { frees_on_launch: flags & AUTO_FREE != 0, uses_node_priority: flags & USE_NODE_PRIORITY != 0 };
    Ok(out.set(call.platform.instantiate(graph, flags)?)?)
}

/// `tell` hears the result, whether or not the update is made.
fn update(call: Call, executable: Handle, graph: Handle, tell: impl FnOnce(UpdateResult)) -> Result<()> {
    let outcome = call.platform.executable(executable).and_then(|executable| executable.update(graph));
    tell(UpdateResult::of(&outcome));
    outcome?.map_err(|_| Error::GraphUpdateFailed)
}

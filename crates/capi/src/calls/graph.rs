//! Graphs and their edges.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use softwarp_runtime::platform::graph::{Dependency, DotDetail, EdgeKind, GraphOwner, Graphs};
use softwarp_runtime::platform::{Error, Handle, Result, ensure};

use crate::Call;
use crate::abi::{EdgeData, In, Out, numbered, read_dependencies};
use crate::export::share;

const USED_HIGH: u32 = 1;
const RESERVED_HIGH: u32 = 3;

const DOT_VERBOSE: u32 = 1;
/// By bit. The others are about types of node that cannot be made.
const DOT_FLAGS: [(u32, DotDetail); 10] = {
    use DotDetail::*;
    [
        (2, Kernel),
        (3, Copy),
        (4, Fill),
        (5, Host),
        (6, Event),
        (9, KernelAttributes),
        (10, Handles),
        (11, Allocate),
        (12, Free),
        (15, Conditional),
    ]
};

share!(
    fn graph_create(call: Call, graph: Out<Handle>, flags: u32) -> Result<()> {
        ensure(flags == 0 && !graph.is_null())?;
        graph.set(call.platform.graphs()?.create(GraphOwner::Program))
    }

    fn graph_destroy(call: Call, graph: Handle) -> Result<()> {
        call.platform.destroy_graph(graph)
    }

    fn graph_clone(call: Call, clone: Out<Handle>, graph: Handle) -> Result<()> {
        clone.require()?;
        clone.set(call.platform.graphs()?.duplicate(graph, GraphOwner::Program)?)
    }

    fn graph_node_find_in_clone(call: Call, out: Out<Handle>, original: Handle, clone: Handle) -> Result<()> {
        let twin = call
            .platform
            .graphs()?
            .nodes_of(clone)?
            .find(|(_, node)| node.cloned_from == Some(original))
            .map(|(twin, _)| twin);
        out.set(twin.ok_or(Error::InvalidValue)?)
    }

    fn graph_get_nodes(call: Call, graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result<()> {
        let all = call.platform.graphs()?.nodes_of(graph)?.map(|(node, _)| (node, Default::default())).collect();
        list(all, nodes, Out::null(), count)
    }

    fn graph_get_root_nodes(call: Call, graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result<()> {
        let graphs = call.platform.graphs()?;
        let roots = graphs.nodes_of(graph)?.filter(|(_, node)| node.dependencies().len() == 0);
        list(roots.map(|(root, _)| (root, Default::default())).collect(), nodes, Out::null(), count)
    }

    fn graph_get_edges_with_data(
        call: Call,
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result<()> {
        let edges = call.platform.graphs()?.edges(graph)?;
        ensure(from.is_null() == to.is_null())?;
        let room = count.given().get()?;
        list(edges.iter().map(|&(_, to, data)| (to, data)).collect(), to, data, count)?;
        count.set(room)?;
        list(edges.iter().map(|&(from, _, data)| (from, data)).collect(), from, data, count)
    }

    fn graph_get_edges(call: Call, graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) -> Result<()> {
        graph_get_edges_with_data(call, graph, from, to, Out::null(), count)
    }

    fn graph_node_get_dependencies_with_data(
        call: Call,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result<()> {
        list(call.platform.graphs()?.node(node)?.dependencies().collect(), nodes, data, count)
    }

    fn graph_node_get_dependencies(call: Call, node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result<()> {
        graph_node_get_dependencies_with_data(call, node, nodes, Out::null(), count)
    }

    fn graph_node_get_dependent_nodes_with_data(
        call: Call,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result<()> {
        list(call.platform.graphs()?.node(node)?.dependents().collect(), nodes, data, count)
    }

    fn graph_node_get_dependent_nodes(call: Call, node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result<()> {
        graph_node_get_dependent_nodes_with_data(call, node, nodes, Out::null(), count)
    }

    fn graph_add_dependencies_with_data(
        call: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result<()> {
        change_edges(call, graph, read_dependencies(from, data, count)?, to, Graphs::connect)
    }

    fn graph_add_dependencies(call: Call, graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Result<()> {
        graph_add_dependencies_with_data(call, graph, from, to, In::null(), count)
    }

    fn graph_remove_dependencies_with_data(
        call: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result<()> {
        change_edges(call, graph, read_dependencies(from, data, count)?, to, Graphs::disconnect)
    }

    fn graph_remove_dependencies(
        call: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) -> Result<()> {
        graph_remove_dependencies_with_data(call, graph, from, to, In::null(), count)
    }

    fn graph_debug_dot_print(call: Call, graph: Handle, path: In<c_char>, flags: u32) -> Result<()> {
        let wanted =
            DOT_FLAGS.into_iter().filter(|(bit, _)| flags & (DOT_VERBOSE | 1 << bit) != 0).map(|(_, detail)| detail);
        let text = call.platform.graphs()?.dot(graph, &Vec::from_iter(wanted))?;
        Ok(std::fs::write(OsStr::from_bytes(path.text()?.to_bytes()), text)?)
    }

    fn device_get_graph_mem_attribute(call: Call, device: u32, attribute: u32, value: Out<u64>) -> Result<()> {
        call.platform.check_device(device)?;
        let [used, reserved] =
            call.platform.graph_memory.with_accounts(device, |accounts| [accounts.used, accounts.reserved]);
        value.set(numbered(&[used.current, used.highest, reserved.current, reserved.highest], attribute)?)
    }

    fn device_set_graph_mem_attribute(call: Call, device: u32, attribute: u32, value: In<u64>) -> Result<()> {
        call.platform.check_device(device)?;
        ensure(matches!(attribute, USED_HIGH | RESERVED_HIGH) && value.get()? == 0)?;
        call.platform.graph_memory.with_accounts(device, |accounts| match attribute {
            USED_HIGH => accounts.used.reset_highest(),
            _ => accounts.reserved.reset_highest(),
        });
        Ok(())
    }

    fn device_graph_mem_trim(call: Call, device: u32) -> Result<()> {
        call.platform
            .check_device(device)
            .map(|()| call.platform.graph_memory.with_accounts(device, |accounts| accounts.trim_to(0)))
    }
);

/// With no array it gives the count. Otherwise the count is the array's size, and what is left over is null.
unsafe fn list(all: Vec<Dependency>, nodes: Out<Handle>, data: Out<EdgeData>, count: Out<usize>) -> Result<()> {
    if nodes.is_null() {
        ensure(data.is_null())?;
        return count.set(all.len());
    }
    let room = count.given().get()?;
    let padded = || all.iter().copied().chain(std::iter::repeat(Dependency::default())).take(room);
    nodes.set_all(padded().map(|(node, _)| node))?;
    if !data.is_null() {
        data.set_all(padded().map(|(_, edge)| EdgeData::of(edge)))?;
    } else if padded().any(|(_, edge)| edge != EdgeKind::Full) {
        return Err(Error::LossyQuery);
    }
    count.set(room.min(all.len()))
}

unsafe fn change_edges(
    call: Call,
    graph: Handle,
    from: Vec<Dependency>,
    to: In<Handle>,
    change: fn(&mut Graphs, Handle, Dependency, Handle) -> Result<()>,
) -> Result<()> {
    let mut graphs = call.platform.graphs()?;
    graphs.graph(graph)?;
    from.into_iter().enumerate().try_for_each(|(index, from)| change(&mut graphs, graph, from, to.at(index)?))
}

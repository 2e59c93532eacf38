//! A graph's nodes.

use softwarp_runtime::platform::code::KernelLaunch;
use softwarp_runtime::platform::graph::Dependency;
use softwarp_runtime::platform::{Error, Handle, Result, Work};

use crate::Call;
use crate::abi::{AllocateNode, FreeNode, In, NodeParameters, Out, Tagged, read_dependencies, type_of};
use crate::export::share;

/// Exports the calls that add a node of one type, set it in a graph and in an executable graph, and get it. Each row
/// has the calls' own parameters, the [`NodeParameters`] that they make, and lists of names as `#[also(...)]` takes
/// them.
#[macro_export]
macro_rules! node_calls {
    ($(
        |$call:ident $(, $argument:ident: $type:ty)*| $parameters:expr =>
            add [$($add:tt)*] set [$($set:tt)*] update [$($update:tt)*] $(get [$($get:tt)*] -> $got:ty)?;
    )*) => {$(
        $crate::node_calls!([$($add)*] (
            $call: Call, out: Out<Handle>, graph: Handle, after: In<Handle>, count: usize $(, $argument: $type)*
        ) {
            let work = $crate::abi::NodeParameters::work($parameters, $call)?;
            $crate::calls::add_node($call, out, graph, after, count, work)
        });
        $crate::node_calls!([$($set)*] ($call: Call, node: Handle $(, $argument: $type)*) {
            let work = $crate::abi::NodeParameters::work($parameters, $call)?;
            $call.platform.graphs()?.replace(node, work)
        });
        $crate::node_calls!([$($update)*] ($call: Call, executable: Handle, node: Handle $(, $argument: $type)*) {
            let work = $crate::abi::NodeParameters::work($parameters, $call)?;
            $call.platform.executable(executable)?.replace(node, work)
        });
        $($crate::node_calls!([$($get)*] (call: Call, node: Handle, out: Out<$got>) {
            $crate::calls::get_node(call, node, out)
        });)?
    )*};
    ([] $($unused:tt)*) => {};
    ([$name:ident $(, $($also:tt)*)?] $parameters:tt $body:block) => {
        $crate::export!($(#[also($($also)*)])? fn $name $parameters -> Result<()> $body);
    };
}

share!(
    fn graph_add_empty_node(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
    ) -> Result<()> {
        add_node(call, out, graph, after, count, Work::Empty)
    }

    fn graph_add_mem_alloc_node(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Out<AllocateNode>,
    ) -> Result<()> {
        let work = given.given().get()?.work(call)?;
        AllocateNode::answer(given, &work);
        add_node(call, out, graph, after, count, work)
    }

    fn graph_mem_alloc_node_get_params(call: Call, node: Handle, out: Out<AllocateNode>) -> Result<()> {
        get_node(call, node, out)
    }

    fn graph_add_mem_free_node(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        address: FreeNode,
    ) -> Result<()> {
        add_node(call, out, graph, after, count, address.work(call)?)
    }

    fn graph_mem_free_node_get_params(call: Call, node: Handle, out: Out<FreeNode>) -> Result<()> {
        get_node(call, node, out)
    }

    fn graph_destroy_node(call: Call, node: Handle) -> Result<()> {
        call.platform.destroy_node(node)
    }

    fn graph_node_get_type(call: Call, node: Handle, kind: Out<u32>) -> Result<()> {
        kind.set(type_of(&call.platform.graphs()?.node(node)?.work))
    }

    fn graph_kernel_node_copy_attributes(call: Call, to: Handle, from: Handle) -> Result<()> {
        let source = with_kernel_node(call, from, |launch| Ok(launch.clone()))?;
        with_kernel_node(call, to, |launch| {
            if !launch.function.kernel.device().is(source.function.kernel.device()) {
                return Err(Error::InvalidContext);
            }
            launch.attributes = source.attributes;
            Ok(())
        })
    }
);

pub unsafe fn add_node(
    call: Call,
    out: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    work: Work,
) -> Result<()> {
    out.require()?;
    out.set(call.platform.graphs()?.add(graph, read_dependencies(after, In::null(), count)?, work)?)
}

pub unsafe fn add_tagged<K: NodeParameters, C: NodeParameters, F: NodeParameters>(
    call: Call,
    out: Out<Handle>,
    graph: Handle,
    after: Vec<Dependency>,
    given: Tagged,
) -> Result<()> {
    out.require()?;
    let work = given.work::<K, C, F>(call)?;
    given.answer(&work);
    out.set(call.platform.graphs()?.add(graph, after, work)?)
}

pub fn get_node<T: NodeParameters>(call: Call, node: Handle, out: Out<T>) -> Result<()> {
    out.set(T::of(&call.platform.graphs()?.node(node)?.work).ok_or(Error::InvalidValue)?)
}

pub fn with_kernel_node<T>(call: Call, node: Handle, change: impl FnOnce(&mut KernelLaunch) -> Result<T>) -> Result<T> {
    match &mut call.platform.graphs()?.node(node)?.work {
        Work::Kernel(launch) => change(launch),
        _ => Err(Error::InvalidValue),
    }
}

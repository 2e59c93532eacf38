//! A graph's nodes, in the runtime's layouts.

use softwarp_capi::abi::{
    Arguments, ChildNode, Copy3D, CopyKind, Dim3, EdgeData, FillNode, HostNode, In, NodeParameters, Out, RecordNode,
    Tagged, WaitNode, read_dependencies,
};
use softwarp_capi::calls::{add_tagged, locate, with_kernel_node};
use softwarp_capi::{Call, export, node_calls};
use softwarp_runtime::platform::code::{Dimensions, KernelLaunch};
use softwarp_runtime::platform::{Address, Handle, Result, Work, ensure};

use super::launch::passed;
use crate::launch_attributes::{AttributeValue, get_attribute, is_for_nodes, set_attribute};

/// A `cudaKernelNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode {
    pub function: Address,
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    arguments: Arguments,
    extra: In<usize>,
}

impl NodeParameters for KernelNode {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let Self { function, grid: Dim3(grid), block: Dim3(block), shared_bytes, arguments, extra } = self;
        let dimensions = Dimensions { grid, block, shared_bytes: shared_bytes.into() };
        let launch = KernelLaunch::new(&*call.current_or_primary()?, function, dimensions)?;
        passed(arguments, extra)?.give_to(launch)?.node()
    }

    fn of(work: &Work) -> Option<Self> {
        let launch = work.kernel()?;
        let Dimensions { grid, block, shared_bytes } = launch.dimensions;
        // SAFETY: only the program reads them, while the node lasts.
        let (arguments, extra) = (unsafe { In::of_ours(&launch.pointers) }, In::null());
        let (function, shared_bytes) = (launch.handle, shared_bytes as u32);
        Some(Self { function, grid: Dim3(grid), block: Dim3(block), shared_bytes, arguments, extra })
    }
}

node_calls! {
    |call, given: In<KernelNode>| given.get()? =>
        add [cudaGraphAddKernelNode, driver::cuGraphAddKernelNode]
        set [cudaGraphKernelNodeSetParams, driver::cuGraphKernelNodeSetParams]
        update [cudaGraphExecKernelNodeSetParams, driver::cuGraphExecKernelNodeSetParams]
        get [cudaGraphKernelNodeGetParams, driver::cuGraphKernelNodeGetParams] -> KernelNode;
    |call, given: In<Copy3D>| given.get()? =>
        add [cudaGraphAddMemcpyNode]
        set [cudaGraphMemcpyNodeSetParams]
        update [cudaGraphExecMemcpyNodeSetParams]
        get [cudaGraphMemcpyNodeGetParams] -> Copy3D;
    |call, to: Address, from: Address, bytes: u64, kind: CopyKind|
        Copy3D::linear(to, from, bytes, kind) =>
        add [cudaGraphAddMemcpyNode1D]
        set [cudaGraphMemcpyNodeSetParams1D]
        update [cudaGraphExecMemcpyNodeSetParams1D];
    |call, symbol: Address, from: Address, bytes: u64, offset: u64, kind: CopyKind|
        Copy3D::linear(locate(call, symbol, offset, bytes, kind, CopyKind::HOST_TO_DEVICE)?, from, bytes, kind) =>
        add [cudaGraphAddMemcpyNodeToSymbol]
        set [cudaGraphMemcpyNodeSetParamsToSymbol]
        update [cudaGraphExecMemcpyNodeSetParamsToSymbol];
    |call, to: Address, symbol: Address, bytes: u64, offset: u64, kind: CopyKind|
        Copy3D::linear(to, locate(call, symbol, offset, bytes, kind, CopyKind::DEVICE_TO_HOST)?, bytes, kind) =>
        add [cudaGraphAddMemcpyNodeFromSymbol]
        set [cudaGraphMemcpyNodeSetParamsFromSymbol]
        update [cudaGraphExecMemcpyNodeSetParamsFromSymbol];
    |call, given: In<FillNode>| given.get()? =>
        add [cudaGraphAddMemsetNode, driver::cuGraphAddMemsetNode]
        set [cudaGraphMemsetNodeSetParams, driver::cuGraphMemsetNodeSetParams]
        update [cudaGraphExecMemsetNodeSetParams, driver::cuGraphExecMemsetNodeSetParams]
        get [cudaGraphMemsetNodeGetParams, driver::cuGraphMemsetNodeGetParams] -> FillNode;
    |call, given: In<HostNode>| given.get()? =>
        add [cudaGraphAddHostNode, driver::cuGraphAddHostNode]
        set [cudaGraphHostNodeSetParams, driver::cuGraphHostNodeSetParams]
        update [cudaGraphExecHostNodeSetParams, driver::cuGraphExecHostNodeSetParams]
        get [cudaGraphHostNodeGetParams, driver::cuGraphHostNodeGetParams] -> HostNode;
    |call, child: ChildNode| child =>
        add [cudaGraphAddChildGraphNode, driver::cuGraphAddChildGraphNode]
        set []
        update [cudaGraphExecChildGraphNodeSetParams, driver::cuGraphExecChildGraphNodeSetParams]
        get [cudaGraphChildGraphNodeGetGraph, driver::cuGraphChildGraphNodeGetGraph] -> ChildNode;
    |call, event: WaitNode| event =>
        add [cudaGraphAddEventWaitNode, driver::cuGraphAddEventWaitNode]
        set [cudaGraphEventWaitNodeSetEvent, driver::cuGraphEventWaitNodeSetEvent]
        update [cudaGraphExecEventWaitNodeSetEvent, driver::cuGraphExecEventWaitNodeSetEvent]
        get [cudaGraphEventWaitNodeGetEvent, driver::cuGraphEventWaitNodeGetEvent] -> WaitNode;
    |call, event: RecordNode| event =>
        add [cudaGraphAddEventRecordNode, driver::cuGraphAddEventRecordNode]
        set [cudaGraphEventRecordNodeSetEvent, driver::cuGraphEventRecordNodeSetEvent]
        update [cudaGraphExecEventRecordNodeSetEvent, driver::cuGraphExecEventRecordNodeSetEvent]
        get [cudaGraphEventRecordNodeGetEvent, driver::cuGraphEventRecordNodeGetEvent] -> RecordNode;
}

export!(
    #[also(cudaGraphAddNode_v2)]
    fn cudaGraphAddNode(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        given: Tagged,
    ) -> Result<()> {
        add_tagged::<KernelNode, Copy3D, FillNode>(call, out, graph, read_dependencies(after, data, count)?, given)
    }

    fn cudaGraphAddNode_in12(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Tagged,
    ) -> Result<()> {
        cudaGraphAddNode(call, out, graph, after, In::null(), count, given)
    }

    fn cudaGraphNodeSetParams(call: Call, node: Handle, given: Tagged) -> Result<()> {
        let work = given.work::<KernelNode, Copy3D, FillNode>(call)?;
        call.platform.graphs()?.replace(node, work)
    }

    fn cudaGraphExecNodeSetParams(call: Call, executable: Handle, node: Handle, given: Tagged) -> Result<()> {
        call.platform.executable(executable)?.replace(node, given.work::<KernelNode, Copy3D, FillNode>(call)?)
    }

    fn cudaGraphNodeGetParams(call: Call, node: Handle, out: Tagged) -> Result<()> {
        out.describe::<KernelNode, Copy3D, FillNode>(&call.platform.graphs()?.node(node)?.work)
    }

    #[also(driver::cuGraphNodeGetContainingGraph)]
    fn cudaGraphNodeGetContainingGraph(call: Call, node: Handle, graph: Out<Handle>) -> Result<()> {
        graph.set(call.platform.graphs()?.node(node)?.graph)
    }

    #[also(driver::cuGraphNodeGetLocalId)]
    fn cudaGraphNodeGetLocalId(call: Call, node: Handle, id: Out<u32>) -> Result<()> {
        id.set(call.platform.graphs()?.node(node)?.id)
    }

    #[also(driver::cuGraphNodeGetToolsId)]
    fn cudaGraphNodeGetToolsId(call: Call, node: Handle, id: Out<u64>) -> Result<()> {
        call.platform
            .graphs()?
            .node(node)
            .and_then(|node| id.set(u64::from(node.graph.id()) << 32 | u64::from(node.id)))
    }

    #[also(driver::cuGraphKernelNodeGetAttribute)]
    fn cudaGraphKernelNodeGetAttribute(call: Call, node: Handle, id: u32, value: Out<AttributeValue>) -> Result<()> {
        ensure(is_for_nodes(id))?;
        with_kernel_node(call, node, |launch| value.set(get_attribute(launch, id)))
    }

    #[also(driver::cuGraphKernelNodeSetAttribute)]
    fn cudaGraphKernelNodeSetAttribute(call: Call, node: Handle, id: u32, value: In<AttributeValue>) -> Result<()> {
        ensure(is_for_nodes(id))?;
        with_kernel_node(call, node, |launch| set_attribute(launch, id, value.get()?))
    }
);

//! The calls on graphs whose parameters the driver lays out in its own way.

use softwarp_capi::abi::{EdgeData, FillNode, In, NodeParameters, Out, Tagged, read_dependencies};
use softwarp_capi::calls::{add_tagged, graph_instantiate_with_flags};
use softwarp_capi::{Call, export, node_calls};
use softwarp_runtime::platform::{Address, Binding, Handle, Result, Work};

use super::context::binding;
use super::copy::Solid;
use crate::api::node::KernelNode;

/// A `CUDA_KERNEL_NODE_PARAMS_v2`, which may name a library's kernel in place of a function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AnyKernel {
    basic: KernelNode,
    kernel: Address,
    context: Handle,
}

impl NodeParameters for AnyKernel {
    unsafe fn work(mut self, call: Call) -> Result<Work> {
        if self.basic.function == 0 {
            self.basic.function = self.kernel;
        }
        self.basic.work(binding(call, self.context).map_or(call, |context| call.in_context(context)))
    }

    fn of(work: &Work) -> Option<Self> {
        let (basic, context) = (KernelNode::of(work)?, Binding::current().map(|top| top.handle).unwrap_or_default());
        Some(Self { basic, kernel: basic.function, context })
    }
}

node_calls! {
    |call, given: In<AnyKernel>| given.get()? =>
        add [cuGraphAddKernelNode_v2]
        set [cuGraphKernelNodeSetParams_v2]
        update [cuGraphExecKernelNodeSetParams_v2]
        get [cuGraphKernelNodeGetParams_v2] -> AnyKernel;
    |call, given: In<Solid>| given.get()? =>
        add [cuGraphAddMemcpyNode]
        set [cuGraphMemcpyNodeSetParams]
        update [cuGraphExecMemcpyNodeSetParams]
        get [cuGraphMemcpyNodeGetParams] -> Solid;
}

export!(
    /// Its further arguments are for a log, and the code says all that there is.
    #[also(cuGraphInstantiate_v2)]
    fn cuGraphInstantiate(call: Call, out: Out<Handle>, graph: Handle) -> Result<()> {
        graph_instantiate_with_flags(call, out, graph, 0)
    }

    #[also(cuGraphAddNode_v3)]
    fn cuGraphAddNode_v2(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        given: Tagged,
    ) -> Result<()> {
        add_tagged::<AnyKernel, Solid, FillNode>(call, out, graph, read_dependencies(after, data, count)?, given)
    }

    fn cuGraphAddNode(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Tagged,
    ) -> Result<()> {
        cuGraphAddNode_v2(call, out, graph, after, In::null(), count, given)
    }

    #[also(cuGraphNodeSetParams_v2)]
    fn cuGraphNodeSetParams(call: Call, node: Handle, given: Tagged) -> Result<()> {
        let work = given.work::<AnyKernel, Solid, FillNode>(call)?;
        call.platform.graphs()?.replace(node, work)
    }

    fn cuGraphExecNodeSetParams(call: Call, executable: Handle, node: Handle, given: Tagged) -> Result<()> {
        call.platform.executable(executable)?.replace(node, given.work::<AnyKernel, Solid, FillNode>(call)?)
    }

    fn cuGraphNodeGetParams(call: Call, node: Handle, out: Tagged) -> Result<()> {
        out.describe::<AnyKernel, Solid, FillNode>(&call.platform.graphs()?.node(node)?.work)
    }
);

//! A graph's nodes, in HIP's layouts.

use softwarp_capi::abi::{
    Arguments, ChildNode, Copy3D, CopyKind, Dim3, FillNode, HostNode, In, NodeParameters, Out, RecordNode, Tagged,
    WaitNode, read_dependencies, type_of,
};
use softwarp_capi::calls::{add_node, add_tagged, graph_kernel_node_copy_attributes, locate, with_kernel_node};
use softwarp_capi::{Call, export, node_calls};
use softwarp_runtime::platform::code::{Dimensions, KernelLaunch};
use softwarp_runtime::platform::{Address, Error, Handle, Result, Work};

use super::described_copy::read_3d;
use super::launch::{Extra, check_dimensions, passed};
use crate::version::{Version, export_by_version, is_built_after_5_2};

/// The last type of node that HIP 5.2 has, by its later number.
const EVENT_RECORD: u32 = 7;

const ACCESS_POLICY_WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const PRIORITY: u32 = 8;

/// A `hipKernelNodeAttrValue`: a union of an `int` and a window.
type AttributeUnion = [u32; 8];

/// A `hipKernelNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNodeParams {
    block: Dim3,
    extra: In<Extra>,
    function: Address,
    grid: Dim3,
    arguments: Arguments,
    shared_bytes: u32,
}

impl NodeParameters for KernelNodeParams {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let (context, Self { function, grid, block, .. }) = (call.current_or_primary()?, self);
        check_dimensions(&context, function, grid, block)?;
        let dimensions = Dimensions { grid: grid.0, block: block.0, shared_bytes: self.shared_bytes.into() };
        passed(self.arguments, self.extra)?.give_to(KernelLaunch::new(&context, function, dimensions)?)?.node()
    }

    fn of(work: &Work) -> Option<Self> {
        let KernelLaunch { handle, dimensions, pointers, .. } = work.kernel()?;
        Some(Self {
            block: Dim3(dimensions.block),
            extra: In::null(),
            function: *handle,
            grid: Dim3(dimensions.grid),
            // SAFETY: only the program reads them, while the node lasts.
            arguments: unsafe { In::of_ours(pointers) },
            shared_bytes: dimensions.shared_bytes as u32,
        })
    }
}

/// A `hipMemsetParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MemsetParams {
    address: Address,
    element_bytes: u32,
    height: u64,
    pitch: u64,
    value: u32,
    width: u64,
}

impl NodeParameters for MemsetParams {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let Self { address, element_bytes, height, pitch, value, width } = self;
        FillNode { address, element_bytes, height, pitch, value, width }.work(call)
    }

    fn of(work: &Work) -> Option<Self> {
        let FillNode { address, element_bytes, height, pitch, value, width } = FillNode::of(work)?;
        Some(Self { address, element_bytes, height, pitch, value, width })
    }
}

// The context that some `hipDrv` calls take last is ignored, since a device has only one.
node_calls! {
    |call, given: In<KernelNodeParams>| given.get()? =>
        add [hipGraphAddKernelNode] set [hipGraphKernelNodeSetParams] update [hipGraphExecKernelNodeSetParams]
        get [hipGraphKernelNodeGetParams] -> KernelNodeParams;
    |call, given: In<Copy3D>| given.get()? =>
        add [hipGraphAddMemcpyNode] set [hipGraphMemcpyNodeSetParams] update [hipGraphExecMemcpyNodeSetParams]
        get [hipGraphMemcpyNodeGetParams] -> Copy3D;
    |call, given: In<u8>| read_3d(call, given, Version::Six)? =>
        add [] set [hipDrvGraphMemcpyNodeSetParams] update [hipDrvGraphExecMemcpyNodeSetParams];
    |call, to: Address, from: Address, bytes: u64, kind: CopyKind| Copy3D::linear(to, from, bytes, kind) =>
        add [hipGraphAddMemcpyNode1D] set [hipGraphMemcpyNodeSetParams1D] update [hipGraphExecMemcpyNodeSetParams1D];
    |call, symbol: Address, from: Address, bytes: u64, offset: u64, kind: CopyKind|
        Copy3D::linear(locate(call, symbol, offset, bytes, kind, CopyKind::HOST_TO_DEVICE)?, from, bytes, kind) =>
        add [hipGraphAddMemcpyNodeToSymbol] set [hipGraphMemcpyNodeSetParamsToSymbol]
        update [hipGraphExecMemcpyNodeSetParamsToSymbol];
    |call, to: Address, symbol: Address, bytes: u64, offset: u64, kind: CopyKind|
        Copy3D::linear(to, locate(call, symbol, offset, bytes, kind, CopyKind::DEVICE_TO_HOST)?, bytes, kind) =>
        add [hipGraphAddMemcpyNodeFromSymbol] set [hipGraphMemcpyNodeSetParamsFromSymbol]
        update [hipGraphExecMemcpyNodeSetParamsFromSymbol];
    |call, given: In<MemsetParams>| given.get()? =>
        add [hipGraphAddMemsetNode] set [hipGraphMemsetNodeSetParams] update [hipGraphExecMemsetNodeSetParams]
        get [hipGraphMemsetNodeGetParams] -> MemsetParams;
    |call, given: In<FillNode>| given.get()? =>
        add [hipDrvGraphAddMemsetNode] set [] update [hipDrvGraphExecMemsetNodeSetParams];
    |call, given: In<HostNode>| given.get()? =>
        add [hipGraphAddHostNode] set [hipGraphHostNodeSetParams] update [hipGraphExecHostNodeSetParams]
        get [hipGraphHostNodeGetParams] -> HostNode;
    |call, child: ChildNode| child =>
        add [hipGraphAddChildGraphNode] set [] update [hipGraphExecChildGraphNodeSetParams]
        get [hipGraphChildGraphNodeGetGraph] -> ChildNode;
    |call, event: WaitNode| event =>
        add [hipGraphAddEventWaitNode] set [hipGraphEventWaitNodeSetEvent] update [hipGraphExecEventWaitNodeSetEvent]
        get [hipGraphEventWaitNodeGetEvent] -> WaitNode;
    |call, event: RecordNode| event =>
        add [hipGraphAddEventRecordNode] set [hipGraphEventRecordNodeSetEvent]
        update [hipGraphExecEventRecordNodeSetEvent] get [hipGraphEventRecordNodeGetEvent] -> RecordNode;
}

export_by_version! {
    fn hipDrvGraphAddMemcpyNode | hipDrvGraphAddMemcpyNode_in5(
        out: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, given: In<u8>
    ) -> Result<()> = |call, version| add_node(call, out, graph, after, count, read_3d(call, given, version)?.work(call)?);
    // HIP 5.2 numbers its types from 1.
    fn hipGraphNodeGetType | hipGraphNodeGetType_in5(node: Handle, out: Out<u32>) -> Result<()> = |call, version| {
        let kind = type_of(&call.platform.graphs()?.node(node)?.work);
        out.set(kind + u32::from(version == Version::Five && kind <= EVENT_RECORD && !is_built_after_5_2()))
    };
}

export!(
    fn hipGraphAddNode(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Tagged,
    ) -> Result<()> {
        let after = read_dependencies(after, In::null(), count)?;
        add_tagged::<KernelNodeParams, Copy3D, MemsetParams>(call, out, graph, after, given)
    }

    fn hipGraphExecNodeSetParams(call: Call, executable: Handle, node: Handle, given: Tagged) -> Result<()> {
        call.platform.executable(executable)?.replace(node, given.work::<KernelNodeParams, Copy3D, MemsetParams>(call)?)
    }

    fn hipGraphKernelNodeGetAttribute(call: Call, node: Handle, id: u32, out: Out<AttributeUnion>) -> Result<()> {
        let attributes = with_kernel_node(call, node, |launch| Ok(launch.attributes.clone()))?;
        match id {
            ACCESS_POLICY_WINDOW => {
                let window = attributes.scheduling.hints.get(&id).copied().unwrap_or_default();
                out.set(std::array::from_fn(|word| window[word]))
            }
            COOPERATIVE => out.cast().set(i32::from(attributes.is_cooperative)),
            PRIORITY => out.cast().set(attributes.scheduling.priority.unwrap_or(0)),
            _ => Err(Error::InvalidValue),
        }
    }

    /// A window is only remembered: these GPUs have no persisting cache.
    fn hipGraphKernelNodeSetAttribute(call: Call, node: Handle, id: u32, value: In<AttributeUnion>) -> Result<()> {
        let value = value.get()?;
        with_kernel_node(call, node, |KernelLaunch { attributes, .. }| {
            match id {
                ACCESS_POLICY_WINDOW => attributes.scheduling.hints.entry(id).or_default()[..8].copy_from_slice(&value),
                COOPERATIVE => attributes.is_cooperative = value[0] != 0,
                PRIORITY => attributes.scheduling.priority = Some(value[0] as i32),
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })
    }

    fn hipGraphKernelNodeCopyAttributes(call: Call, from: Handle, to: Handle) -> Result<()> {
        graph_kernel_node_copy_attributes(call, to, from)
    }
);

//! Stream capture. CUDA 12's calls without a suffix, and the driver's oldest, have no data on edges.

use super::graph::dependencies;
use super::stream::named;
use crate::abi::{In, Out};
use crate::export::export;
use crate::graph::EdgeData;
use crate::graph::capture::{self, MODE, RELAXED};
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};
use softwarp_runtime::process::lock;

const NONE: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;
const SET_DEPENDENCIES: u32 = 1;

export!(
    #[driver(cuStreamBeginCapture_v2)]
    fn cudaStreamBeginCapture(stream: Handle, mode: u32) -> Result<()> {
        named(stream)?.begin_capture(None, mode)
    }

    #[driver(cuStreamBeginCaptureToGraph)]
    fn cudaStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: u32,
    ) -> Result<()> {
        named(stream)?.begin_capture(Some((graph, dependencies(nodes, data, count)?)), mode)
    }

    #[driver(cuStreamEndCapture)]
    fn cudaStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result<()> {
        let ended = named(stream)?.end_capture();
        graph.set_if_wanted(ended.unwrap_or_default());
        ended.map(drop)
    }

    #[driver(cuThreadExchangeStreamCaptureMode)]
    fn cudaThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result<()> {
        ensure(mode.given().get()? <= RELAXED)?;
        mode.set(MODE.replace(mode.given().get()?))
    }

    #[driver(cuStreamGetCaptureInfo_v3)]
    fn cudaStreamGetCaptureInfo(
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    ) -> Result<()> {
        let stream = named(stream)?;
        ensure(data.is_null() || !nodes.is_null())?;
        if stream.is_legacy() && capture::blocks_legacy(stream.context) {
            return Err(Status::StreamCaptureImplicit);
        }
        // The stream keeps the arrays until its next call.
        let Some(capturing) = &*lock(&stream.capturing) else { return status.set(NONE) };
        if data.is_null() && !nodes.is_null() && !capturing.tips.1.iter().all(|data| data.is_default()) {
            return Err(Status::LossyQuery);
        }
        id.set_if_wanted(capturing.capture.id);
        graph.set_if_wanted(capturing.capture.graph);
        nodes.set_if_wanted(In::of_ours(&capturing.tips.0));
        data.set_if_wanted(In::of_ours(&capturing.tips.1));
        count.set_if_wanted(capturing.tips.0.len());
        status.set(if capturing.capture.is_invalid() { INVALIDATED } else { ACTIVE })
    }

    fn cudaStreamGetCaptureInfo_v3(
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    ) -> Result<()> {
        cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, data, count)
    }

    #[driver(cuStreamGetCaptureInfo_v2)]
    fn cudaStreamGetCaptureInfo_v2(
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        count: Out<usize>,
    ) -> Result<()> {
        cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, Out::null(), count)
    }

    #[driver(cuStreamGetCaptureInfo)]
    fn cudaStreamGetCaptureInfo_in12(stream: Handle, status: Out<u32>, id: Out<u64>) -> Result<()> {
        cudaStreamGetCaptureInfo_v2(stream, status, id, Out::null(), Out::null(), Out::null())
    }

    #[driver(cuStreamUpdateCaptureDependencies_v2)]
    fn cudaStreamUpdateCaptureDependencies(
        stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        flags: u32,
    ) -> Result<()> {
        ensure(flags <= SET_DEPENDENCIES)?;
        named(stream)?.depend_on(dependencies(nodes, data, count)?, flags == SET_DEPENDENCIES)
    }

    fn cudaStreamUpdateCaptureDependencies_v2(
        stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        flags: u32,
    ) -> Result<()> {
        cudaStreamUpdateCaptureDependencies(stream, nodes, data, count, flags)
    }

    #[driver(cuStreamUpdateCaptureDependencies)]
    fn cudaStreamUpdateCaptureDependencies_in12(
        stream: Handle,
        nodes: In<Handle>,
        count: usize,
        flags: u32,
    ) -> Result<()> {
        cudaStreamUpdateCaptureDependencies(stream, nodes, In::null(), count, flags)
    }

    #[driver(cuStreamIsCapturing)]
    fn cudaStreamIsCapturing(stream: Handle, status: Out<u32>) -> Result<()> {
        cudaStreamGetCaptureInfo_in12(stream, status, Out::null())
    }
);

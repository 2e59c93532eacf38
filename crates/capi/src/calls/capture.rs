//! Stream capture.

use softwarp_runtime::platform::graph::{CaptureMode, CapturePoint, EdgeKind};
use softwarp_runtime::platform::{Error, Handle, Original, Result, ensure};

use crate::Call;
use crate::abi::{EdgeData, In, Out, number_of, numbered, read_dependencies};
use crate::export::share;

const NONE: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;
const SET_DEPENDENCIES: u32 = 1;
const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

type Shown = (Vec<Handle>, Vec<EdgeData>);

share!(
    fn stream_begin_capture(call: Call, stream: Handle, mode: u32) -> Result<()> {
        call.stream(stream)?.begin_capture(None, numbered(&MODES, mode)?)
    }

    fn stream_begin_capture_to_graph(
        call: Call,
        stream: Handle,
        graph: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: u32,
    ) -> Result<()> {
        call.stream(stream)?
            .begin_capture(Some((graph, read_dependencies(nodes, data, count)?)), numbered(&MODES, mode)?)
    }

    fn stream_end_capture(call: Call, stream: Handle, graph: Out<Handle>) -> Result<()> {
        let ended = call.stream(stream)?.end_capture();
        graph.set_if_wanted(ended.clone().unwrap_or_default());
        ended.map(drop)
    }

    fn thread_exchange_stream_capture_mode(_: Call, mode: Out<u32>) -> Result<()> {
        mode.set(number_of(&MODES, numbered(&MODES, mode.given().get()?)?.exchange()))
    }

    fn stream_get_capture_info_with_data(
        call: Call,
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<*const Handle>,
        data: Out<*const EdgeData>,
        count: Out<usize>,
    ) -> Result<()> {
        let stream = call.stream(stream)?;
        ensure(data.is_null() || !nodes.is_null())?;
        let Some(CapturePoint { capture, tips }) = stream.capture_status()? else { return status.set(NONE) };
        if data.is_null() && !nodes.is_null() && tips.dependencies.iter().any(|(_, edge)| *edge != EdgeKind::Full) {
            return Err(Error::LossyQuery);
        }
        let arrays = || {
            Original::new(Shown::from_iter(tips.dependencies.iter().map(|(node, edge)| (*node, EdgeData::of(*edge)))))
        };
        let shown: &Shown = tips.shown.get_or_init(arrays).get().ok_or(Error::InvalidValue)?;
        id.set_if_wanted(capture.id);
        graph.set_if_wanted(capture.graph);
        nodes.set_if_wanted(shown.0.as_ptr());
        data.set_if_wanted(shown.1.as_ptr());
        count.set_if_wanted(shown.0.len());
        status.set(if capture.is_invalid() { INVALIDATED } else { ACTIVE })
    }

    fn stream_get_capture_info_with_nodes(
        call: Call,
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<*const Handle>,
        count: Out<usize>,
    ) -> Result<()> {
        stream_get_capture_info_with_data(call, stream, status, id, graph, nodes, Out::null(), count)
    }

    fn stream_get_capture_info(call: Call, stream: Handle, status: Out<u32>, id: Out<u64>) -> Result<()> {
        stream_get_capture_info_with_nodes(call, stream, status, id, Out::null(), Out::null(), Out::null())
    }

    fn stream_update_capture_dependencies_with_data(
        call: Call,
        stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        flags: u32,
    ) -> Result<()> {
        ensure(flags <= SET_DEPENDENCIES)?;
        call.stream(stream)?.depend_on(read_dependencies(nodes, data, count)?, flags == SET_DEPENDENCIES)
    }

    fn stream_update_capture_dependencies(
        call: Call,
        stream: Handle,
        nodes: In<Handle>,
        count: usize,
        flags: u32,
    ) -> Result<()> {
        stream_update_capture_dependencies_with_data(call, stream, nodes, In::null(), count, flags)
    }

    fn stream_is_capturing(call: Call, stream: Handle, status: Out<u32>) -> Result<()> {
        stream_get_capture_info(call, stream, status, Out::null())
    }
);

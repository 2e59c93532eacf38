//! Capturing, instantiating and updating a graph, where HIP has arguments of its own.

use std::ffi::c_char;

use softwarp_capi::abi::{EdgeData, In, Out, instantiation_result};
use softwarp_capi::calls::{graph_exec_update, instantiate, stream_begin_capture_to_graph};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Error, Handle, Result, ensure};

const PARAMETERS_CHANGED: u32 = 5;
/// A result of the shared update that HIP has no name for.
const ATTRIBUTES_CHANGED: u32 = 8;

/// A `hipGraphInstantiateParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InstantiateParams {
    failed_node: Handle,
    flags: u64,
    result: u32,
    upload_stream: Handle,
}

export!(
    /// AMD's library takes no data on edges, and gives this code.
    fn hipStreamBeginCaptureToGraph(
        call: Call,
        stream: Handle,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: u32,
    ) -> Result<()> {
        if !data.is_null() {
            return Err(Error::NotSupported);
        }
        stream_begin_capture_to_graph(call, stream, graph, after, data, count, mode)
    }

    /// The log is left empty, since the code and the node say all that there is.
    fn hipGraphInstantiate(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        failed_node: Out<Handle>,
        log: Out<c_char>,
        log_bytes: usize,
    ) -> Result<()> {
        let made = instantiate(call, out, graph, 0, None);
        failed_node.set_if_wanted(instantiation_result(&made).1);
        if log_bytes > 0 {
            log.set_if_wanted(0);
        }
        Ok(made?)
    }

    fn hipGraphInstantiateWithParams(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        parameters: Out<InstantiateParams>,
    ) -> Result<()> {
        let InstantiateParams { flags, upload_stream, .. } = parameters.given().get()?;
        let made = instantiate(call, out, graph, flags, Some(upload_stream));
        let (result, failed_node) = instantiation_result(&made);
        parameters.set(InstantiateParams { failed_node, flags, result, upload_stream })?;
        Ok(made?)
    }

    fn hipGraphExecUpdate(
        call: Call,
        executable: Handle,
        graph: Handle,
        failed_node: Out<Handle>,
        result: Out<u32>,
    ) -> Result<()> {
        ensure(!failed_node.is_null() && !result.is_null())?;
        let updated = graph_exec_update(call, executable, graph, failed_node, result);
        if result.given().get()? == ATTRIBUTES_CHANGED {
            result.set(PARAMETERS_CHANGED)?;
        }
        updated
    }
);

//! The calls on graphs that only CUDA has.

use softwarp_capi::abi::{Out, instantiation_result};
use softwarp_capi::calls::instantiate;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use crate::driver::context::binding;

const ASSIGN_DEFAULT: u32 = 1;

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
    #[also(driver::cuGraphInstantiateWithParams)]
    fn cudaGraphInstantiateWithParams(
        call: Call,
        out: Out<Handle>,
        graph: Handle,
        parameters: Out<Instantiation>,
    ) -> Result<()> {
        let given = parameters.given().get()?;
        let made = instantiate(call, out, graph, given.flags, Some(given.upload_stream));
        let (result, failed_node) = instantiation_result(&made);
        parameters.set(Instantiation { failed_node, result, ..given })?;
        Ok(made?)
    }

    #[also(driver::cuGraphExecGetId)]
    fn cudaGraphExecGetId(call: Call, executable: Handle, id: Out<u32>) -> Result<()> {
        call.platform.executable(executable)?;
        id.set(executable.id())
    }

    #[also(driver::cuGraphGetId)]
    fn cudaGraphGetId(call: Call, graph: Handle, id: Out<u32>) -> Result<()> {
        call.platform.graphs()?.graph(graph)?;
        id.set(graph.id())
    }

    fn cudaGraphConditionalHandleCreate(
        call: Call,
        out: Out<Address>,
        graph: Handle,
        default: u32,
        flags: u32,
    ) -> Result<()> {
        ensure(flags <= ASSIGN_DEFAULT)?;
        let context = call.active()?;
        out.require()?;
        out.set(call.platform.graphs()?.create_condition(
            graph,
            &context.device,
            (flags == ASSIGN_DEFAULT).then_some(default),
        )?)
    }

    #[also(driver::cuGraphConditionalHandleCreate)]
    fn cudaGraphConditionalHandleCreate_v2(
        call: Call,
        out: Out<Address>,
        graph: Handle,
        context: Handle,
        default: u32,
        flags: u32,
    ) -> Result<()> {
        let call = if context == Handle::NULL { call } else { call.in_context(binding(call, context)?) };
        cudaGraphConditionalHandleCreate(call, out, graph, default, flags)
    }
);

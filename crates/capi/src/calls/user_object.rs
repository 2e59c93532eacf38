//! User objects.

use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::Call;
use crate::abi::{HostFunction, Out};
use crate::export::share;

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

share!(
    fn user_object_create(
        call: Call,
        out: Out<Handle>,
        data: Address,
        destroy: HostFunction,
        count: u32,
        flags: u32,
    ) -> Result<()> {
        ensure(!out.is_null() && flags == NO_DESTRUCTOR_SYNC)?;
        out.set(call.platform.create_user_object(destroy.ok_or(Error::InvalidValue)?, data, count)?)
    }

    fn user_object_retain(call: Call, object: Handle, count: u32) -> Result<()> {
        call.platform.retain_user_object(object, count)
    }

    fn user_object_release(call: Call, handle: Handle, count: u32) -> Result<()> {
        call.platform.release_user_object(handle, count)
    }

    fn graph_retain_user_object(call: Call, graph: Handle, object: Handle, count: u32, flags: u32) -> Result<()> {
        ensure(flags <= MOVE)?;
        call.platform.retain_in_graph(graph, object, count, flags == MOVE)
    }

    fn graph_release_user_object(call: Call, graph: Handle, object: Handle, count: u32) -> Result<()> {
        call.platform.release_in_graph(graph, object, count)
    }
);

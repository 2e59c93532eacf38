//! Memory and events that processes share.

use std::sync::Arc;

use softwarp_runtime::platform::ipc::{SharedEvent, Ticket};
use softwarp_runtime::platform::{Address, Error, EventKind, Handle, Result, ensure};

use crate::Call;
use crate::abi::Out;
use crate::export::share;

const LAZY_PEER_ACCESS: u32 = 1;

share!(
    fn ipc_get_mem_handle(call: Call, ticket: Out<Ticket>, address: Address) -> Result<()> {
        ticket.require()?;
        ticket.set(call.export_memory(address)?)
    }

    fn ipc_open_mem_handle(call: Call, pointer: Out<Address>, ticket: Ticket, flags: u32) -> Result<()> {
        ensure(!pointer.is_null() && flags <= LAZY_PEER_ACCESS)?;
        pointer.set(call.open_memory(ticket, flags == LAZY_PEER_ACCESS)?)
    }

    fn ipc_close_mem_handle(call: Call, address: Address) -> Result<()> {
        call.close_memory(address)
    }

    fn ipc_get_event_handle(call: Call, ticket: Out<Ticket>, event: Handle) -> Result<()> {
        ticket.set(call.platform.events.get(event)?.shared().ok_or(Error::InvalidValue)?.ticket())
    }

    fn ipc_open_event_handle(call: Call, event: Out<Handle>, ticket: Ticket) -> Result<()> {
        event.require()?;
        let context = call.active()?;
        event.set(context.create_event(EventKind::Shared(Arc::new(SharedEvent::open(ticket)?))))
    }
);

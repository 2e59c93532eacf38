//! The calls of virtual memory that take a `hipMemAllocationProp`, whose fields HIP 5.3 reordered.
//!
//! Both layouts come through `libamdhip64.so.5`, so they are told apart by their contents: where 5.2 has the type of
//! allocation, which is never 0, later versions have a Windows handle, which is always null.

use std::slice;

use parking_lot::Mutex;
use softwarp_capi::abi::{AllocationProps, In, MemLocation, Out};
use softwarp_capi::calls::{mem_create, mem_get_allocation_granularity, mem_get_allocation_properties_from_handle};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Handle, Result};

use crate::version::{Version, export_by_version};

/// Whether the properties that the program last passed had the layout of 5.2. It gets answers in the same layout.
static PASSED_OLD_LAYOUT: Mutex<Option<bool>> = Mutex::new(None);

/// As of HIP 5.2.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct OldAllocationProps {
    compression: u8,
    first_gap: [u8; 3],
    location: MemLocation,
    handle_types: u32,
    kind: u32,
    usage: u16,
    second_gap: u16,
    windows: Address,
}

export!(
    fn hipMemCreate(
        call: Call,
        out: Out<Handle>,
        bytes: u64,
        properties: In<AllocationProps>,
        flags: u64,
    ) -> Result<()> {
        mem_create(call, out, bytes, In::of_ours(slice::from_ref(&read(properties)?)), flags)
    }

    fn hipMemGetAllocationGranularity(
        call: Call,
        out: Out<u64>,
        properties: In<AllocationProps>,
        option: u32,
    ) -> Result<()> {
        mem_get_allocation_granularity(call, out, In::of_ours(slice::from_ref(&read(properties)?)), option)
    }
);

export_by_version! {
    fn hipMemGetAllocationPropertiesFromHandle | hipMemGetAllocationPropertiesFromHandle_in5(
        out: Out<AllocationProps>, memory: Handle
    ) -> Result<()> = |call, version| {
        mem_get_allocation_properties_from_handle(call, out, memory)?;
        if PASSED_OLD_LAYOUT.lock().unwrap_or(version == Version::Five) { rewrite_as_old(out) } else { Ok(()) }
    };
}

unsafe fn read(properties: In<AllocationProps>) -> Result<AllocationProps> {
    let OldAllocationProps { compression, location, handle_types, kind, usage, windows, .. } =
        properties.cast().get()?;
    *PASSED_OLD_LAYOUT.lock() = Some(kind != 0);
    if kind == 0 {
        return properties.get();
    }
    Ok(AllocationProps { kind, handle_types, location, windows, compression, usage, ..Default::default() })
}

unsafe fn rewrite_as_old(out: Out<AllocationProps>) -> Result<()> {
    let AllocationProps { kind, handle_types, location, windows, compression, usage, .. } = out.given().get()?;
    out.cast().set(OldAllocationProps {
        compression,
        location,
        handle_types,
        kind,
        usage,
        windows,
        ..Default::default()
    })
}

//! Reserving addresses, and mapping memory into them.

use std::sync::Arc;

use softwarp_memory::Permission;

use super::Program;
use crate::device::FaultKind;
use crate::platform::memory::{Access, GRANULE, MemoryLocation, PhysicalMemory, PhysicalProperties};
use crate::platform::{Address, Error, Original};

impl Program {
    fn physical(&self, bytes: u64) -> Arc<PhysicalMemory> {
        let properties =
            PhysicalProperties { device: 0, is_shareable: true, can_be_mapped: true, original: Original::default() };
        Arc::new(PhysicalMemory::create(&self.caller, bytes, properties).unwrap())
    }

    fn map(&self, address: Address, memory: Arc<PhysicalMemory>, permission: Permission) {
        let bytes = memory.bytes;
        self.caller.map(address, bytes, memory).unwrap();
        self.caller.set_access(address, bytes, &[Access { location: MemoryLocation::Device(0), permission }]).unwrap();
    }
}

#[test]
fn mappings_of_one_memory_share_its_bytes_also_after_an_export() {
    let program = Program::new();
    let (caller, memory) = (program.caller, program.physical(GRANULE));
    let start = caller.platform.virtual_memory.reserve(3 * GRANULE, 0).unwrap();
    let append = |part: u64, digit| program.append_at(start + part * GRANULE, digit).submit(&program.legacy_stream());
    for (part, digit) in [(0, 1), (1, 2)] {
        program.map(start + part * GRANULE, memory.clone(), Permission::ReadWrite);
        append(part, digit).unwrap();
    }
    let imported = PhysicalMemory::import(&caller, caller.export_physical(&memory).unwrap()).unwrap();
    program.map(start + 2 * GRANULE, Arc::new(imported), Permission::ReadWrite);
    append(2, 3).unwrap();
    caller.synchronize().unwrap();
    assert_eq!(program.peek(start), Ok(123));
}

#[test]
fn memory_counts_until_its_last_handle_and_mapping_have_gone() {
    let program = Program::new();
    let (caller, context, table) =
        (program.caller, program.caller.active().unwrap(), &program.caller.platform.virtual_memory);
    let (free, start) = (context.free_memory(), table.reserve(2 * GRANULE, 0).unwrap());
    let handle = table.retain(program.physical(2 * GRANULE));
    program.map(start, table.memory_of(handle).unwrap(), Permission::Read);
    table.release(handle).unwrap();
    assert_eq!(context.free_memory(), free - 2 * GRANULE);

    let overlapping = caller.map(start + GRANULE, GRANULE, program.physical(GRANULE));
    for refused in [table.release(handle), overlapping, caller.unmap(start, GRANULE), table.free(start, 2 * GRANULE)] {
        assert_eq!(refused, Err(Error::InvalidValue));
    }
    caller.unmap(start, 2 * GRANULE).unwrap();
    assert_eq!((context.free_memory(), table.free(start, 2 * GRANULE)), (free, Ok(())));
}

#[test]
fn a_kernel_cannot_write_a_read_only_mapping() {
    let program = Program::new();
    let start = program.caller.platform.virtual_memory.reserve(GRANULE, 0).unwrap();
    program.map(start, program.physical(GRANULE), Permission::Read);
    assert_eq!(program.peek(start), Ok(0));
    program.append_at(start, 1).submit(&program.legacy_stream()).unwrap();
    assert_eq!(program.caller.synchronize(), Err(Error::Fault(FaultKind::IllegalAddress)));
}

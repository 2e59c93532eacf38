use softwarp_ir::Space;

use crate::event::{AccessRange, LaneAccess};
use crate::*;

fn allocate(memory: &Memory, bytes: u64) -> Arc<Allocation> {
    memory.allocate(bytes, Storage::Device, Owner::Program).unwrap()
}

#[test]
fn capacity_is_charged_in_granules_and_refunded_by_a_free() {
    let memory = Memory::new(2 * GRANULE);
    let first = allocate(&memory, GRANULE + 1);
    assert_eq!(memory.available(), 0);
    assert!(memory.allocate(1, Storage::Device, Owner::Program).is_none());
    assert!(memory.allocate(1 << 20, Storage::Managed, Owner::Program).is_some());
    assert!(!memory.free(first.address, Owner::Module) && !memory.free(first.address + 1, Owner::Program));
    assert!(memory.free(first.address, Owner::Program));
    assert_eq!(memory.available(), 2 * GRANULE);
}

#[test]
fn overruns_and_stale_pointers_land_on_nothing() {
    let memory = Memory::new(1 << 20);
    let [first, second] = [100, 100].map(|bytes| allocate(&memory, bytes));
    let range = first.address..first.end();
    assert!(is_device_address(first.address) && second.address - first.end() >= arena::WIDE_GAP);
    assert!(memory.find(first.address, 100).is_some() && memory.find(first.address + 1, 100).is_none());
    assert_eq!(memory.vicinity(first.end() + 8, Permission::Read), Vicinity::Live(range.clone()));
    memory.free(first.address, Owner::Program);
    drop(first);
    assert!(allocate(&memory, 100).address > second.address);
    assert_eq!(memory.vicinity(range.start, Permission::Read), Vicinity::Freed(range));
}

#[test]
fn another_device_needs_peer_access() {
    let space = AddressSpace::default();
    let [own, other] = [0, 1].map(|device| Memory::in_space(1 << 20, &space, device));
    let address = allocate(&own, 4).address;
    assert_eq!(other.vicinity(address, Permission::Read), Vicinity::Foreign(0));
    assert!(other.set_peer_access(0, true));
    assert_eq!(other.permission_at(address), Permission::ReadWrite);
    own.free_all();
    assert!(!other.has_peer_access(0) && other.find(address, 1).is_none());
}

#[test]
fn bytes_start_as_zero_and_words_load_whole() {
    let allocation = allocate(&Memory::new(1 << 20), 16);
    allocation.fill(allocation.address + 8, 6, 0xab);
    allocation.write(allocation.address + 8, &[1]);
    assert_eq!(
        [(0, 8), (8, 4), (8, 8)].map(|(at, bytes)| allocation.load(allocation.address + at, bytes)),
        [0, 0xabab_ab01, 0xabab_abab_ab01]
    );
}

#[test]
#[should_panic = "leaves its allocation"]
fn a_copy_cannot_leave_its_storage_even_if_the_size_is_overwritten() {
    let mut allocation = Allocation::new(16, Storage::Device, Owner::Program).unwrap();
    allocation.bytes = 1 << 20;
    allocation.write(allocation.address + 16, &[1]);
}

#[test]
#[should_panic = "writes read-only memory"]
fn memory_that_is_registered_read_only_cannot_be_written() {
    static BYTES: [u8; 8] = [0; 8];
    let (memory, start) = (Memory::new(0), BYTES.as_ptr().cast_mut());
    // SAFETY: a static stays readable.
    assert!(unsafe { memory.register(start, BYTES.len(), true) });
    memory.find(start.addr() as u64, 1).unwrap().write(start.addr() as u64, &[1]);
}

#[test]
fn the_heap_joins_neighbouring_holes() {
    let (memory, heap) = (Memory::new(1 << 20), Heap::default());
    assert!(heap.resize(96));
    let pieces = [(); 3].map(|()| heap.allocate(&memory, 32, 16).unwrap());
    assert!(heap.free(&memory, pieces[0]) && heap.free(&memory, pieces[2]) && !heap.free(&memory, pieces[2]));
    assert_eq!(heap.allocate(&memory, 64, 16), None);
    assert!(heap.free(&memory, pieces[1]) && !heap.resize(128));
    assert_eq!(heap.allocate(&memory, 96, 16), Some(pieces[0]));
}

#[test]
fn an_event_gives_its_lanes_in_order_by_space() {
    let lanes = LaneAccess { global: 0b10_0101 | 1 << 63, shared: 0b1000, constant: 1 << 62, ..LaneAccess::default() };
    let expected = [
        (Space::Global, 0b101),
        (Space::Shared, 0b1000),
        (Space::Global, 0b10_0000),
        (Space::Param, 1 << 62),
        (Space::Global, 1 << 63),
    ];
    assert_eq!(Vec::from_iter(lanes.by_space()), expected);
}

#[test]
fn a_pitched_range_lists_its_rows_slice_by_slice() {
    assert_eq!(Vec::from_iter(AccessRange::pitched(1000, 0, [4, 2, 2], [10, 100]).rows()), [1000, 1010, 1100, 1110]);
}

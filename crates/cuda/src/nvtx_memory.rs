//! NVTX's memory extension, through which a program tells `check` of its own pools and their pieces. A handle is the
//! address of what it stands for.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;

use parking_lot::Mutex;
use softwarp_runtime::process::{PoolChange, available, checker, guard, in_call};

const MEMORY_MODULE: u16 = 1;
const LAYOUT: u16 = 0x0102;
const SUB_ALLOCATOR: u32 = 1;
const VIRTUAL_ADDRESS: u32 = 1;

/// The end of each heap that is a pool, by its start.
static POOLS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut *const c_void,
}

#[repr(C)]
struct Module {
    version_and_size: [u16; 2],
    id: u16,
    layout: u16,
    segment_count: usize,
    segments: *const Segment,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct VirtualRange {
    bytes: u64,
    start: u64,
}

#[repr(C)]
struct Heap {
    layout_and_size: [u32; 2],
    usage: u32,
    kind: u32,
    range_bytes: usize,
    range: *const VirtualRange,
}

#[repr(C)]
struct Elements<T> {
    count: usize,
    stride: usize,
    first: *const T,
}

#[repr(C)]
struct Batch<T> {
    layout_and_size: u32,
    kind: u32,
    elements: Elements<T>,
}

#[repr(C)]
struct NewRegions {
    layout_and_size: u32,
    kind: u32,
    heap: u64,
    elements: Elements<VirtualRange>,
    handles: *mut u64,
}

impl VirtualRange {
    fn addresses(self) -> Range<u64> {
        self.start..self.start.saturating_add(self.bytes)
    }
}

impl<T: Copy> Elements<T> {
    /// Programs leave the stride 0 where it is that of the type.
    unsafe fn iter(&self) -> impl Iterator<Item = T> {
        let count = if self.first.is_null() { 0 } else { self.count };
        (0..count).map(|index| self.first.byte_add(index * self.stride.max(size_of::<T>())).read_unaligned())
    }
}

fn announce(name: &'static str, change: PoolChange, ranges: impl IntoIterator<Item = Range<u64>>) {
    guard(name, || {
        let Some(checker) = checker().filter(|_| available().is_ok()) else { return };
        in_call(name, || ranges.into_iter().for_each(|range| checker.change_pool(change, range)));
    });
}

unsafe extern "C" fn register_heap(_: usize, heap: Option<&Heap>) -> u64 {
    let Some((heap, range)) =
        heap.filter(|heap| heap.kind == VIRTUAL_ADDRESS).and_then(|heap| Some((heap, heap.range.as_ref()?)))
    else {
        return 0;
    };
    // The other usage only names the fields of what is there.
    if heap.usage == SUB_ALLOCATOR {
        POOLS.lock().insert(range.start, range.addresses().end);
        announce("nvtxMemHeapRegister", PoolChange::Empty, [range.addresses()]);
    }
    range.start
}

extern "C" fn unregister_heap(_: usize, heap: u64) {
    let end = POOLS.lock().remove(&heap);
    announce("nvtxMemHeapUnregister", PoolChange::Dissolve, end.map(|end| heap..end));
}

extern "C" fn reset_heap(_: usize, heap: u64) {
    let end = POOLS.lock().get(&heap).copied();
    announce("nvtxMemHeapReset", PoolChange::Empty, end.map(|end| heap..end));
}

unsafe extern "C" fn register_regions(_: usize, batch: Option<&NewRegions>) {
    let Some(batch) = batch.filter(|batch| batch.kind == VIRTUAL_ADDRESS) else { return };
    if !batch.handles.is_null() {
        batch.elements.iter().enumerate().for_each(|(index, range)| batch.handles.add(index).write(range.start));
    }
    announce("nvtxMemRegionsRegister", PoolChange::HandOut, batch.elements.iter().map(VirtualRange::addresses));
}

unsafe fn ranges(batch: Option<&Batch<VirtualRange>>) -> impl Iterator<Item = Range<u64>> {
    batch
        .filter(|batch| batch.kind == VIRTUAL_ADDRESS)
        .into_iter()
        .flat_map(|batch| batch.elements.iter())
        .map(VirtualRange::addresses)
}

unsafe extern "C" fn resize_regions(_: usize, batch: Option<&Batch<VirtualRange>>) {
    announce("nvtxMemRegionsResize", PoolChange::Resize, ranges(batch));
}

unsafe extern "C" fn unregister_regions(_: usize, batch: Option<&Batch<u64>>) {
    let starts = batch.into_iter().flat_map(|batch| batch.elements.iter());
    announce("nvtxMemRegionsUnregister", PoolChange::TakeBack, starts.map(|start| start..start));
}

unsafe extern "C" fn mark_initialised(
    _: usize,
    _stream: usize,
    _is_per_thread: u8,
    batch: Option<&Batch<VirtualRange>>,
) {
    announce("nvtxMemCudaMarkInitialized", PoolChange::MarkInitialised, ranges(batch));
}

/// NVTX turns the calls whose slots are not filled into nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    let functions = [
        (0, register_heap as *const c_void),
        (1, unregister_heap as _),
        (2, reset_heap as _),
        (3, register_regions as _),
        (4, resize_regions as _),
        (5, unregister_regions as _),
        (16, mark_initialised as _),
    ];
    let module =
        module.filter(|module| (module.id, module.layout) == (MEMORY_MODULE, LAYOUT) && module.segment_count > 0);
    if let Some(segment) = module.and_then(|module| module.segments.as_ref()) {
        functions
            .into_iter()
            .filter(|(slot, _)| *slot < segment.slot_count)
            .for_each(|(slot, function)| segment.slots.add(slot).write(function));
    }
    1
}

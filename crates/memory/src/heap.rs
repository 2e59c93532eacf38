//! The memory that kernels `malloc` from.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use crate::{MODULE_ALIGNMENT, Memory, Owner, Storage};

const DEFAULT_CAPACITY: u64 = 8 << 20;
const ALIGNMENT: u64 = 16;

pub struct Heap(Mutex<State>);

#[derive(Default)]
struct State {
    capacity: u64,
    created: bool,
    /// The bytes that are taken, if each piece is an allocation of its own.
    taken_apart: u64,
    /// Sizes by address.
    taken: BTreeMap<u64, u64>,
    holes: BTreeMap<u64, u64>,
    /// The holes again, as size and address.
    holes_by_size: BTreeSet<(u64, u64)>,
}

impl State {
    fn add_hole(&mut self, address: u64, bytes: u64) {
        if bytes > 0 {
            self.holes.insert(address, bytes);
            self.holes_by_size.insert((bytes, address));
        }
    }

    fn remove_hole(&mut self, address: u64) -> u64 {
        self.holes.remove(&address).inspect(|&bytes| _ = self.holes_by_size.remove(&(bytes, address))).unwrap_or(0)
    }
}

impl Default for Heap {
    fn default() -> Self {
        Self(Mutex::new(State { capacity: DEFAULT_CAPACITY, ..State::default() }))
    }
}

impl Heap {
    pub fn capacity(&self) -> u64 {
        self.0.lock().capacity
    }

    /// Says whether it could: the size is fixed once a kernel has used the heap.
    pub fn resize(&self, capacity: u64) -> bool {
        let mut state = self.0.lock();
        if !state.created {
            state.capacity = capacity;
        }
        state.capacity == capacity
    }

    pub fn allocate(&self, memory: &Memory, bytes: u64, align: u64) -> Option<u64> {
        let mut state = self.0.lock();
        if memory.is_watched() {
            let taken = state.taken_apart.checked_add(bytes).filter(|taken| *taken <= state.capacity)?;
            let room = bytes.max(1).checked_add(if align > MODULE_ALIGNMENT { align } else { 0 })?;
            let address = memory.allocate(room, Storage::Device, Owner::Heap)?.address.next_multiple_of(align.max(1));
            (state.created, state.taken_apart) = (true, taken);
            state.taken.insert(address, bytes);
            return Some(address);
        }
        if !state.created {
            let region = memory.allocate(state.capacity, Storage::Device, Owner::Heap)?;
            state.add_hole(region.address, region.bytes);
            state.created = true;
        }
        let align = align.max(ALIGNMENT).checked_next_power_of_two()?;
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let &(room, hole) = state.holes_by_size.range((bytes.checked_add(align - ALIGNMENT)?, 0)..).next()?;
        let address = hole.next_multiple_of(align);
        state.remove_hole(hole);
        state.add_hole(hole, address - hole);
        state.add_hole(address + bytes, hole + room - address - bytes);
        state.taken.insert(address, bytes);
        Some(address)
    }

    /// Says whether `allocate` gave that address.
    pub fn free(&self, memory: &Memory, address: u64) -> bool {
        let mut state = self.0.lock();
        let Some(bytes) = state.taken.remove(&address) else { return false };
        if memory.is_watched() {
            state.taken_apart -= bytes;
            return memory.find(address, 1).is_some_and(|piece| memory.free(piece.address, Owner::Heap));
        }
        let before = state.holes.range(..address).next_back().filter(|(start, room)| *start + *room == address);
        let start = before.map_or(address, |(start, _)| *start);
        let merged = state.remove_hole(start) + bytes + state.remove_hole(address + bytes);
        state.add_hole(start, merged);
        true
    }
}

//! The event in its earlier form, until `timing` reads the event itself.

#![allow(missing_docs)]

use softwarp_ir::{Access, Action, AtomicOp, Space};
use softwarp_memory::event::{AccessEvent, MAX_LANES};

pub struct Footprint {
    pub action: Action,
    pub access: Access,
    pub atomic: Option<AtomicOp>,
    pub returns: bool,
    pub global: u64,
    pub shared: u64,
    pub local: u64,
    pub constant: u64,
    pub addresses: [u64; MAX_LANES],
    pub trail: Option<Box<Trail>>,
}

#[derive(Clone, Default)]
pub struct Trail {
    pub global: Vec<(u64, u32)>,
    pub shared_bytes: u32,
    pub barrier: Option<u32>,
    pub filtered_samples: u32,
}

impl Default for Footprint {
    fn default() -> Self {
        Self::of(&AccessEvent::default())
    }
}

impl Footprint {
    pub(super) fn of(AccessEvent { kind, lanes, ranges }: &AccessEvent) -> Self {
        let global = ranges.list.iter().filter(|range| range.space == Space::Global);
        let trail = (!kind.is_by_lane()).then(|| {
            Box::new(Trail {
                global: global.map(|range| (range.physical, range.bytes as u32)).collect(),
                shared_bytes: ranges.shared_bytes,
                barrier: ranges.own_barrier,
                filtered_samples: ranges.filtered_samples,
            })
        });
        let softwarp_memory::event::LaneAccess { access, atomic, returns, global, shared, local, constant, .. } =
            *lanes;
        let (action, addresses) = (kind.action, lanes.physical);
        let of_trail = if kind.writes.includes(Space::Global) { Action::Write } else { Action::Read };
        let action = if trail.is_some() { of_trail } else { action };
        Self { action, access, atomic, returns, global, shared, local, constant, addresses, trail }
    }
}

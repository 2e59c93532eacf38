//! The parts of an allocation that a pool hands out and takes back.

use std::ops::Range;

use rangemap::RangeMap;

use super::Extent;
use crate::findings::bytes;
use crate::sites::{SiteId, Sites};

#[derive(Clone, PartialEq, Eq)]
pub enum Part {
    /// The pool has not handed it out.
    Unused,
    /// With all its addresses.
    Piece(Range<u64>),
    /// With what freed it.
    Freed(Range<u64>, SiteId),
}

/// By address. What has no part is ordinary memory of the allocation.
pub type Parts = RangeMap<u64, Part>;

/// The addresses around one that belong together and are in use. `whole` is the allocation.
pub fn valid_around(parts: &Parts, whole: &Range<u64>, address: u64) -> Range<u64> {
    match parts.get_key_value(&address) {
        Some((range, Part::Piece(_))) => range.clone(),
        Some(_) => address..address,
        None => {
            let start =
                parts.overlapping(whole.start..address.max(whole.start + 1)).next_back().map(|(range, _)| range.end);
            let end = parts.overlapping(address..whole.end.max(address + 1)).next().map(|(range, _)| range.start);
            start.filter(|start| *start <= address).unwrap_or(whole.start)..end.unwrap_or(whole.end)
        }
    }
}

impl Part {
    /// Its addresses, and what to call it.
    pub fn describe(&self, whole: &Extent, sites: &Sites) -> (Range<u64>, String) {
        let allocation = format!("an allocation of {}", whole.describe(sites));
        let name = |range: &Range<u64>| match *range == whole.range {
            true => allocation.clone(),
            false => format!("a piece of {} at {:#x}, in {allocation}", bytes(range.end - range.start), range.start),
        };
        match self {
            Self::Unused => (whole.range.clone(), format!("{allocation}, where its pool has handed out nothing")),
            Self::Piece(range) => (range.clone(), name(range)),
            Self::Freed(range, by) => (range.clone(), format!("{}, which {} freed", name(range), sites.mention(*by))),
        }
    }
}

#[test]
fn an_address_is_valid_within_its_piece_or_its_gap() {
    let parts = Parts::from_iter([
        (110..120, Part::Piece(110..120)),
        (120..130, Part::Piece(120..130)),
        (130..140, Part::Unused),
        (160..170, Part::Freed(160..170, SiteId(1))),
    ]);
    let around = |address| valid_around(&parts, &(100..200), address);
    assert_eq!([100, 119, 120, 140, 199].map(around), [100..110, 110..120, 120..130, 140..160, 170..200]);
    assert!([130, 165].map(around).iter().all(Range::is_empty));
}

//! The pools that a program carves out of its allocations, as it announces them through NVTX.

use std::ops::Range;

use softwarp_ir::Action;
use softwarp_memory::event::AccessRange;
use softwarp_memory::intersect;
use softwarp_report::{FindingKind, Severity};

use crate::findings::{Draft, bytes};
use crate::shadow::RegionKind;
use crate::shadow::parts::Part;
use crate::sites::{AccessMode, SiteId};
use crate::{Checker, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoolChange {
    /// The addresses are a pool with no pieces, from now on.
    Empty,
    /// They are ordinary memory again.
    Dissolve,
    HandOut,
    /// The piece that starts there gets this size.
    Resize,
    /// Only the start counts.
    TakeBack,
    MarkInitialised,
}

impl Checker {
    /// Addresses that no allocation holds are the host's own.
    pub fn change_pool(&self, change: PoolChange, range: Range<u64>) {
        let call = (change == PoolChange::TakeBack).then(|| self.host.call()).flatten();
        let state = &mut *self.state.lock();
        let Some((id, offset)) = state.shadow.locate(range.start) else { return };
        let site = state.sites.of_call(call, AccessMode::plain(Action::Write));
        let range = range.start..range.end.min(state.shadow[id].extent.range.end);
        let (parts, base) = (state.shadow.parts_mut(id), range.start - offset);
        if let (PoolChange::Resize | PoolChange::TakeBack, Some(Part::Piece(old))) =
            (change, parts.get(&range.start).cloned())
        {
            parts.insert(old.clone(), if change == PoolChange::Resize { Part::Unused } else { Part::Freed(old, site) });
        }
        match change {
            _ if range.is_empty() => {}
            PoolChange::Empty => parts.insert(range, Part::Unused),
            PoolChange::Dissolve => parts.remove(range),
            PoolChange::HandOut | PoolChange::Resize => {
                // A pool may be cleared once for all its first pieces, but what an earlier piece has left is stale.
                let freed = parts.overlapping(&range).filter(|(_, part)| matches!(part, Part::Freed(..)));
                let reused = Vec::from_iter(freed.map(|(old, _)| intersect(old, &range)));
                parts.insert(range.clone(), Part::Piece(range));
                if state.shadow[id].extent.kind == RegionKind::Device && !state.watch.is_unattended {
                    reused.into_iter().for_each(|old| state.shadow.forget_values(id, old.start - base..old.end - base));
                }
            }
            PoolChange::MarkInitialised => state.shadow.set_definedness(id, offset..range.end - base, None),
            PoolChange::TakeBack => {}
        }
    }
}

impl State {
    /// A copy or a library call that starts in a piece has to stay in it. Any other is the pool's own.
    pub(crate) fn check_piece(&mut self, site: SiteId, range: &AccessRange) {
        let Some(id) = self.shadow.holding(range.address).filter(|_| !self.watch.is_unattended) else { return };
        let Some(part) = self.shadow[id].parts.get(&range.address).cloned() else { return };
        let (end, whole) = (range.rows().last().unwrap_or(range.address) + range.bytes, &self.shadow[id].extent.range);
        let is_pools_own = |piece: &Range<u64>| piece != whole && (range.address, end) == (whole.start, whole.end);
        let (kind, what) = match &part {
            Part::Piece(piece) if end > piece.end && !is_pools_own(piece) => {
                (FindingKind::OutOfBounds, "goes past the end of its piece of a pool")
            }
            Part::Freed(piece, _) if !is_pools_own(piece) => {
                (FindingKind::UseAfterFree, "uses memory that has been freed")
            }
            _ => return,
        };
        self.find((kind, Severity::Error, [site, SiteId::default()]), |state| {
            let (piece, name) = part.describe(&state.shadow[id].extent, &state.sites);
            Draft {
                headline: format!("`{}` {what}", state.sites.place(site, String::new()).code),
                places: vec![(site, format!("{} of {}", state.sites.mode(site).noun(), bytes(end - range.address)))],
                notes: vec![format!("it starts at byte {} of {name}", range.address - piece.start)],
                help: "keep within what has been allocated, and use it only until it is freed".to_owned(),
            }
        });
    }
}

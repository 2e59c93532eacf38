//! Locks that are taken with no fence after them.
//!
//! Happens-before finds that only if the thread without the fence is not the first to hold the lock. Which one is first
//! is chance, so it is reported for either order.

use rustc_hash::FxHashMap;
use softwarp_exec::Bits;
use softwarp_ir::{Access, AtomicOp, Op, Order};
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use super::batch::Batch;
use crate::State;
use crate::findings::Draft;
use crate::history::Stamp;
use crate::order::WarpLanes;
use crate::shadow::{PAGE, RegionId, RegionKind};
use crate::sites::SiteId;

/// By thread: the lock that it has taken and not yet written under, and the widest level of its fences since.
#[derive(Default)]
pub struct HeldLocks(FxHashMap<u16, ((RegionId, u64), Option<usize>)>);

impl StepCheck<'_, '_> {
    /// For an atomic that spins on a lock, after it has executed.
    pub(super) fn take_locks(&mut self, site: SiteId, access: &Access, batch: &Batch) {
        // AMD's code has no mark on a fence within a work-group.
        if self.is_amd() {
            return;
        }
        let (step, state) = (self.step, &mut *self.lock());
        for group in &batch.groups {
            for hit in &batch.hits[group.hits.clone()] {
                let lane = self.lane(hit.thread());
                let is_same = self.context.register(step.dests()[0], lane)
                    == self.context.register(step.addressing().data[0], lane);
                if is_same != matches!(step.op, Op::Atomic(_, AtomicOp::CompareSwap)) {
                    continue;
                }
                let (place, now) =
                    ((group.region, u64::from(group.page) * PAGE + u64::from(hit.offset())), state.history.now);
                let (region, floor) = (&mut state.shadow[place.0], self.order.actor.command.floor);
                if !region.has_room_for_flag(place.1, floor) {
                    continue;
                }
                let flag = region.flag(place.1, floor, now);
                flag.holders = [Stamp::new(now, site, false).by(hit.thread()), flag.holders[0]];
                let (holder, unfenced) = (flag.holders[0], flag.unfenced);
                unfenced.into_iter().for_each(|unfenced| report_unfenced(state, unfenced, holder));
                if access.order == Order::Relaxed {
                    self.rare.locks.0.insert(hit.thread(), (place, None));
                }
            }
        }
    }

    pub(super) fn fence_locks(&mut self, subset: WarpLanes, levels: &[usize]) {
        let (locks, first) = (&mut self.rare.locks.0, subset.warp * self.order.warp_size);
        for lane in Bits(if locks.is_empty() { 0 } else { subset.lanes }) {
            locks.entry((first + lane) as u16).and_modify(|(_, level)| *level = levels.last().copied().max(*level));
        }
    }

    #[inline]
    pub(super) fn write_under_locks(&mut self, state: &mut State, site: SiteId, batch: &Batch) {
        let locks = &mut self.rare.locks.0;
        for group in if locks.is_empty() { &[][..] } else { &batch.groups } {
            for hit in &batch.hits[group.hits.clone()] {
                let Some(&(lock @ (region, offset), level)) = locks.get(&hit.thread()) else { continue };
                // A thread that locks for its block tells the others through shared memory.
                if state.shadow[group.region].extent.kind == RegionKind::Shared && region != group.region {
                    continue;
                }
                locks.remove(&hit.thread());
                let is_unlock = lock == (group.region, u64::from(group.page) * PAGE + u64::from(hit.offset()));
                let (now, is_plain) = (state.history.now, matches!(self.step.op, Op::Store(_)));
                let Some(flag) = state.shadow[region].flags.get_mut(&offset).filter(|_| is_plain && !is_unlock) else {
                    continue;
                };
                let (unfenced, before) = ((Stamp::new(now, site, false).by(hit.thread()), level), flag.holders[1]);
                if level.is_none_or(|level| level == 0) {
                    flag.unfenced = Some(unfenced);
                    report_unfenced(state, unfenced, before);
                }
            }
        }
    }
}

/// Unless the write's fence reaches the other holder.
fn report_unfenced(state: &mut State, (write, level): (Stamp, Option<usize>), holder: Stamp) {
    let [Some(writer), Some(other)] =
        [write, holder].map(|stamp| state.history.turn_at(stamp.tick()).map(|(actor, _)| actor.clone()))
    else {
        return;
    };
    let is_reached = writer.start == other.start && (level.is_some() || write.thread() == holder.thread());
    if is_reached || holder == Stamp::default() || writer.command.start != other.command.start {
        return;
    }
    state.find((FindingKind::DataRace, Severity::Warning, [write.site(), SiteId::default()]), |state| Draft {
        headline: format!(
            "kernel `{}` writes under a lock with no fence after taking it",
            state.sites.kernel(write.site()).map_or("", |checked| &checked.name)
        ),
        places: vec![
            state.label(write, &writer, false),
            (holder.site(), format!("{} takes the same lock", other.name(holder.thread()).unwrap_or_default())),
        ],
        notes: vec!["nothing orders this write after those of the lock's last holder".to_owned()],
        help: "put __threadfence() after taking the lock, or take it with memory_order_acquire".to_owned(),
    });
}

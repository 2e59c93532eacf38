//! Carries undefined bits between registers and memory.

use softwarp_ir::{AtomicOp, Op};

use super::StepCheck;
use super::batch::{Batch, HitGroup};
use crate::State;
use crate::races::{Hit, Run};
use crate::shadow::{PAGE, RegionKind};
use crate::sites::SiteId;
use crate::taint::{Cause, Taint};
use crate::undefined::Use;

impl StepCheck<'_, '_> {
    pub(super) fn carry_values(&mut self, state: &mut State, site: SiteId, batch: &Batch) {
        let tainted = self.taints().lanes(&self.step.addressing().data);
        for group in &batch.groups {
            let (hits, known) =
                (&batch.hits[group.hits.clone()], &mut state.shadow.page(group.region, group.page).0.definedness);
            if tainted.is_empty() {
                if known.undefined == 0 {
                    continue;
                }
                if let Op::Store(_) = self.step.op {
                    Run::all(hits).for_each(|run| known.define_run(run, group.bytes));
                    continue;
                }
                if known.are_defined(hits, group.bytes) {
                    continue;
                }
            }
            for &hit in hits {
                let old = if matches!(self.step.op, Op::Store(_)) { None } else { self.load(state, site, group, hit) };
                if !matches!(self.step.op, Op::Load { .. }) {
                    self.store(state, site, group, hit, old);
                }
            }
        }
        batch
            .local
            .iter()
            .for_each(|&(lane, address)| self.carry_local(state, site, (lane, address), tainted.contains(lane)));
    }

    /// Gives the cause, if anything is undefined.
    fn load(&mut self, state: &mut State, site: SiteId, group: &HitGroup, hit: Hit) -> Option<Cause> {
        let known = &state.shadow.page(group.region, group.page).0.definedness;
        if known.is_defined(hit.offset(), group.bytes) {
            return None;
        }
        let (lane, mut all) = (self.lane(hit.thread()), [Taint::default(); 32]);
        let own = &mut all[group.skipped.into()..usize::from(group.skipped + group.bytes)];
        own.iter_mut().zip(usize::from(hit.offset())..).for_each(|(taint, offset)| *taint = known.byte(offset));
        if self.passes_undefined_bytes(own.iter().any(|taint| taint.bits == 0)) {
            return None;
        }
        let offset = u64::from(group.page) * PAGE + u64::from(hit.offset());
        state.blame_unwritten(own, site, || self.name(lane), (group.region, offset));
        self.give_bytes(lane, &all);
        all.iter().find(|taint| taint.bits != 0).map(|taint| taint.cause)
    }

    pub(super) fn give_bytes(&mut self, lane: usize, bytes: &[Taint; 32]) {
        let size = self.step.addressing().bytes;
        let extension = if matches!(self.step.op, Op::Load { signed: true, .. }) { 32 - 8 * size.min(4) } else { 0 };
        for (word, bytes) in bytes.as_chunks::<4>().0.iter().enumerate().take(self.step.dest_count) {
            if let Some(first) = bytes.iter().find(|taint| taint.bits != 0) {
                let bits = (i32::from_le_bytes(bytes.map(|taint| taint.bits as u8)) << extension >> extension) as u32;
                self.storage.results.push((lane, word, Taint { bits, cause: first.cause }));
            }
        }
    }

    pub(super) fn stored_byte(&self, lane: usize, index: usize) -> Taint {
        let data = &self.step.addressing().data;
        // The new value of a compare-and-swap is its last.
        let word =
            self.taints().get(data[data.len() - self.step.addressing().bytes.div_ceil(4) as usize + index / 4], lane);
        Taint { bits: word.bits >> (8 * (index % 4)) & 0xff, ..word }
    }

    fn store(&mut self, state: &mut State, site: SiteId, group: &HitGroup, hit: Hit, old: Option<Cause>) {
        let (lane, kind) = (self.lane(hit.thread()), state.shadow[group.region].extent.kind);
        let own = self.taints().cause(&self.step.addressing().data, lane);
        let combined = match self.step.op {
            Op::Store(_) | Op::Atomic(_, AtomicOp::Exchange) => None,
            _ => Some(old.or(own).map(|cause| Taint::whole(cause.computed())).unwrap_or_default()),
        };
        let (known, mut seen) = (&mut state.shadow.page(group.region, group.page).0.definedness, None);
        // What the host can read is reported at once, and so is defined from then on.
        if old.or(own).is_none() || kind == RegionKind::Mapped {
            known.define(hit.offset().into()..usize::from(hit.offset() + group.bytes));
        }
        if old.or(own).is_none() {
            return;
        }
        for index in 0..group.bytes {
            let taint = combined.unwrap_or_else(|| self.stored_byte(lane, usize::from(group.skipped + index)));
            match kind {
                RegionKind::Device | RegionKind::Shared => known.set_byte(usize::from(hit.offset() + index), taint),
                RegionKind::Mapped | RegionKind::HostCall if taint.bits != 0 && taint.cause.matters_to_host() => {
                    seen = Some(taint.cause)
                }
                _ => {}
            }
        }
        seen.into_iter().for_each(|cause| state.report_use(cause, Use::Host, site));
    }
}

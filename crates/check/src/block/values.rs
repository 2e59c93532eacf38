//! Carries undefined bits between registers and memory.

use softwarp_ir::{AtomicOp, Op};

use super::StepCheck;
use super::batch::{Batch, HitGroup};
use crate::State;
use crate::races::Hit;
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
                    for row in hits.chunk_by(|a, b| a.offset + group.bytes == b.offset) {
                        known.define(row[0].offset.into()..usize::from(row[row.len() - 1].offset + group.bytes));
                    }
                    continue;
                }
                if hits.iter().all(|hit| known.is_defined(hit.offset, group.bytes)) {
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
        if !tainted.is_empty() || !self.taints().local.is_empty() {
            batch.local.iter().for_each(|&(lane, address)| self.carry_local(lane, address));
        }
    }

    /// Gives the cause, if anything is undefined.
    fn load(&mut self, state: &mut State, site: SiteId, group: &HitGroup, hit: Hit) -> Option<Cause> {
        let known = &state.shadow.page(group.region, group.page).0.definedness;
        if known.is_defined(hit.offset, group.bytes) {
            return None;
        }
        let (lane, mut all) = (self.lane(hit.thread), [Taint::default(); 32]);
        let own = &mut all[group.skipped.into()..usize::from(group.skipped + group.bytes)];
        own.iter_mut().zip(usize::from(hit.offset)..).for_each(|(taint, offset)| *taint = known.byte(offset));
        if self.passes_undefined_bytes(own.iter().any(|taint| taint.bits == 0)) {
            return None;
        }
        let is_unwritten = |taint: &Taint| taint.bits != 0 && taint.cause == Cause::NEVER_WRITTEN;
        if let Some(first) = own.iter().position(is_unwritten) {
            let offset = u64::from(group.page) * PAGE + u64::from(hit.offset) + first as u64;
            let cause = state.cause_of_read(site, || self.name(lane), group.region, offset);
            let cause = if own.iter().all(is_unwritten) { cause } else { cause.as_padding() };
            own.iter_mut().filter(|taint| is_unwritten(taint)).for_each(|taint| taint.cause = cause);
        }
        self.give_bytes(lane, &all);
        all.iter().find(|taint| taint.bits != 0).map(|taint| taint.cause)
    }

    fn give_bytes(&mut self, lane: usize, bytes: &[Taint; 32]) {
        let size = self.step.addressing().bytes;
        let extension = if matches!(self.step.op, Op::Load { signed: true, .. }) { 32 - 8 * size.min(4) } else { 0 };
        for (word, bytes) in bytes.as_chunks::<4>().0.iter().enumerate().take(self.step.dest_count) {
            if let Some(first) = bytes.iter().find(|taint| taint.bits != 0) {
                let bits = (i32::from_le_bytes(bytes.map(|taint| taint.bits as u8)) << extension >> extension) as u32;
                self.storage.results.push((lane, word, Taint { bits, cause: first.cause }));
            }
        }
    }

    fn stored_byte(&self, lane: usize, index: usize) -> Taint {
        let data = &self.step.addressing().data;
        // The new value of a compare-and-swap is its last.
        let word =
            self.taints().get(data[data.len() - self.step.addressing().bytes.div_ceil(4) as usize + index / 4], lane);
        Taint { bits: word.bits >> (8 * (index % 4)) & 0xff, ..word }
    }

    fn store(&mut self, state: &mut State, site: SiteId, group: &HitGroup, hit: Hit, old: Option<Cause>) {
        let (lane, kind) = (self.lane(hit.thread), state.shadow[group.region].extent.kind);
        let own = self.taints().cause(&self.step.addressing().data, lane);
        let combined = match self.step.op {
            Op::Store(_) | Op::Atomic(_, AtomicOp::Exchange) => None,
            _ => Some(old.or(own).map(|cause| Taint::whole(cause.computed())).unwrap_or_default()),
        };
        let (known, mut seen) = (&mut state.shadow.page(group.region, group.page).0.definedness, None);
        if old.or(own).is_none() {
            return known.define(hit.offset.into()..usize::from(hit.offset + group.bytes));
        }
        for index in 0..group.bytes {
            let taint = combined.unwrap_or_else(|| self.stored_byte(lane, usize::from(group.skipped + index)));
            match kind {
                RegionKind::Device | RegionKind::Shared => known.set_byte(usize::from(hit.offset + index), taint),
                RegionKind::Mapped | RegionKind::HostCall if taint.bits != 0 && taint.cause.matters_to_host() => {
                    seen = Some(taint.cause)
                }
                _ => {}
            }
        }
        seen.into_iter().for_each(|cause| state.report_use(cause, Use::Host, site));
    }

    fn carry_local(&mut self, lane: usize, address: u32) {
        let (size, mut bytes) = (self.step.addressing().bytes as usize, [Taint::default(); 32]);
        let is_load = matches!(self.step.op, Op::Load { .. });
        for (index, address) in (address..).enumerate().take(size) {
            let stored = (!is_load).then(|| self.stored_byte(lane, index));
            let local = &mut self.storage.taints[self.context.first_thread() / softwarp_exec::observe::CHUNK].local;
            match stored {
                None => bytes[index] = local.get(&(lane, address)).copied().unwrap_or_default(),
                Some(Taint { bits: 0, .. }) => _ = local.remove(&(lane, address)),
                Some(taint) => _ = local.insert((lane, address), taint),
            }
        }
        self.give_bytes(lane, &bytes);
    }
}

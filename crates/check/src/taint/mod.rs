//! Follows undefined bits through a gang's registers and local memory, with a shadow bit for each bit, as Valgrind's
//! Memcheck does (Seward and Nethercote, 2005). A value is reported only when it is used: see [`crate::undefined::Use`].

mod across;
mod local;
pub mod matrices;
mod rules;

use rustc_hash::FxHashMap;
use softwarp_exec::observe::{CHUNK, FrameChange, Lanes, MAX_CHUNKS, Movement, Slot, Step, StepContext, positions};
use softwarp_ir::{Alu, Op};

pub use across::absent_sources;

/// Why bits are undefined: the number of an [`crate::undefined::Read`], and two marks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause(u16);

impl Cause {
    /// Only in memory.
    pub const NEVER_WRITTEN: Self = Self(0);
    /// Arithmetic has been done on them.
    const COMPUTED: u16 = 1 << 15;
    /// They came along with defined bytes, as a structure's padding does.
    const PADDING: u16 = 1 << 14;

    pub fn numbered(number: usize) -> Self {
        assert!(number < Self::PADDING.into(), "more instructions read undefined values than `check` can number");
        Self(number as u16)
    }

    pub fn number(self) -> usize {
        (self.0 % Self::PADDING).into()
    }

    pub fn computed(self) -> Self {
        Self(self.0 | Self::COMPUTED)
    }

    pub fn as_padding(self) -> Self {
        Self(self.0 | Self::PADDING)
    }

    pub fn is_computed(self) -> bool {
        self.0 & Self::COMPUTED != 0
    }

    pub fn matters_to_host(self) -> bool {
        self.is_computed() || self.0 & Self::PADDING == 0 && self != Self::NEVER_WRITTEN
    }
}

/// The undefined bits of a word, a byte or a mask.
#[derive(Clone, Copy, Default)]
pub struct Taint {
    pub bits: u32,
    pub cause: Cause,
}

impl Taint {
    pub fn whole(cause: Cause) -> Self {
        Self { bits: u32::MAX, cause }
    }
}

/// What a step will leave undefined: a lane, the number of a result's word, and its bits.
pub type Results = Vec<(usize, usize, Taint)>;

struct Register {
    lanes: Lanes,
    taints: [Taint; MAX_CHUNKS * CHUNK],
}

#[derive(Default)]
pub struct Taints {
    /// By [`Slot::number`]. Empty while the gang has met nothing undefined.
    registers: Vec<Option<Box<Register>>>,
    pub local: local::LocalMemory,
    /// What calls have saved: by lane, the depth of the call, and the register's place in its list.
    saved: FxHashMap<(usize, usize, usize), Taint>,
}

impl Taints {
    #[inline]
    pub fn is_clean(&self) -> bool {
        self.registers.is_empty()
    }

    #[inline]
    pub fn lanes(&self, slots: &[Slot]) -> Lanes {
        let registers = slots.iter().filter_map(|slot| self.registers.get(slot.number())?.as_ref());
        registers.fold(Lanes::NONE, |lanes, register| lanes | register.lanes)
    }

    pub fn get(&self, slot: Slot, lane: usize) -> Taint {
        match self.registers.get(slot.number()) {
            Some(Some(register)) if register.lanes.contains(lane) => register.taints[lane],
            _ => Taint::default(),
        }
    }

    pub fn cause(&self, slots: &[Slot], lane: usize) -> Option<Cause> {
        slots.iter().map(|slot| self.get(*slot, lane)).find(|taint| taint.bits != 0).map(|taint| taint.cause)
    }

    fn set(&mut self, slot: Slot, lane: usize, mut taint: Taint) {
        taint.bits &= if slot.is_mask() { 1 } else { u32::MAX };
        if taint.bits != 0 {
            self.registers.resize_with(self.registers.len().max(slot.number() + 1), || None);
            let new = || Box::new(Register { lanes: Lanes::NONE, taints: [Taint::default(); _] });
            let register = self.registers[slot.number()].get_or_insert_with(new);
            register.lanes.set(lane, true);
            register.taints[lane] = taint;
        }
    }

    /// The lanes have written these registers, and all is defined but the results.
    #[inline]
    pub fn write(&mut self, dests: &[Slot], lanes: Lanes, results: &mut Results) {
        for dest in dests {
            if let Some(Some(register)) = self.registers.get_mut(dest.number()) {
                register.lanes = register.lanes & !lanes;
            }
        }
        results.drain(..).for_each(|(lane, word, taint)| self.set(dests[word], lane, taint));
    }

    /// `depth` gives the calls that a lane is in, apart from the one that starts or ends.
    pub fn follow(&mut self, lanes: Lanes, Movement { from, to, frame }: Movement, depth: impl Fn(usize) -> usize) {
        let taints_of = |taints: &Self, slots: &[Slot]| -> Results {
            let words = slots.iter().enumerate();
            words
                .flat_map(|(word, slot)| {
                    (taints.lanes(&[*slot]) & lanes).iter().map(move |lane| (lane, word, taints.get(*slot, lane)))
                })
                .collect()
        };
        let mut moved = taints_of(self, &from[..from.len().min(to.len())]);
        match frame {
            FrameChange::None => {}
            FrameChange::Call(_, saved) => self.saved.extend(
                taints_of(self, saved).into_iter().map(|(lane, word, taint)| ((lane, depth(lane), word), taint)),
            ),
            FrameChange::Return(saved) => {
                let own = self.saved.extract_if(|(lane, at, _), _| lanes.contains(*lane) && *at == depth(*lane));
                let mut restored = own.map(|((lane, _, word), taint)| (lane, word, taint)).collect();
                self.write(saved, lanes, &mut restored);
            }
        }
        self.write(to, lanes, &mut moved);
    }

    /// For a step that has not executed yet, and accesses no memory.
    pub fn propagate(&self, context: &mut StepContext, step: &Step, lanes: Lanes, results: &mut Results) {
        let tainted = self.lanes(step.sources());
        match step.op {
            _ if tainted.is_empty() => {}
            Op::Alu(alu) => (tainted & lanes).iter().for_each(|lane| self.through(context, step, alu, lane, results)),
            Op::Warp(op) => across::warp(self, context, step, op, lanes, results),
            Op::Wave(op) => across::wave(self, context, step, op, lanes, results),
            _ => self.spoil(step, step.sources(), lanes, results),
        }
        // Whether it happens at all is undefined.
        step.guarded.iter().for_each(|guard| self.spoil(step, &[guard.mask], context.active_lanes(), results));
    }

    fn spoil(&self, step: &Step, sources: &[Slot], lanes: Lanes, results: &mut Results) {
        for lane in (self.lanes(sources) & lanes).iter() {
            let taint = self.cause(sources, lane).map(|cause| Taint::whole(cause.computed())).unwrap_or_default();
            results.extend((0..step.dest_count).map(|word| (lane, word, taint)));
        }
    }

    fn through(&self, context: &mut StepContext, step: &Step, alu: Alu, lane: usize, results: &mut Results) {
        let (values, mut undefined, mut causes) = (context.values(step.sources(), lane), [0; 4], [None; 4]);
        for (slot, (operand, shift)) in step.sources().iter().zip(positions(step.sources())) {
            let taint = self.get(*slot, lane);
            undefined[operand] |= u64::from(taint.bits) << shift;
            causes[operand] = causes[operand].or((taint.bits != 0).then_some(taint.cause));
        }
        if alu == Alu::Select && undefined[2] == 0 {
            causes[usize::from(values[2] != 0)] = None;
        }
        let (bits, is_computed) = rules::undefined_bits(alu, values, undefined);
        let Some(cause) = causes.into_iter().flatten().next() else { return };
        let cause = if is_computed { cause.computed() } else { cause };
        for (word, (operand, shift)) in positions(step.dests()).enumerate() {
            results.push((lane, word, Taint { bits: (bits[operand] >> shift) as u32, cause }));
        }
    }
}

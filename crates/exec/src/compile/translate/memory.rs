//! Loads and stores whose lanes have a known [layout](crate::compile::layout).

use std::mem::offset_of;

use smallvec::{SmallVec, smallvec};
use softwarp_codegen::{Area, Lanes, MAX_WIDTH, Mask, Pointer, Vector};
use softwarp_ir::{Action, Op, Order, Relation, Space};

use super::address::Located;
use super::home;
use super::int::extend;
use super::lanes::{Translator, Words};
use crate::compile::layout::{Cover, Layout, Shape};
use crate::compile::plan::Frame;
use crate::compile::profile::Pattern;
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;
use crate::step::Step;

/// How far ahead consecutive elements are fetched. The next blocks are the likeliest to want them.
const PREFETCHED_GANGS: i32 = 2;

/// What a stretch has done so far to global, shared and local memory.
#[derive(Default)]
pub struct Accessed {
    loaded: [bool; 3],
    stored: [bool; 3],
    /// It has an access whose order another host thread may rely on.
    ordered: bool,
}

impl Accessed {
    /// Adds an access, unless it could tell in which order the stretch takes lanes and steps.
    fn admit(&mut self, space: Space, action: Action, order: Order) -> Option<()> {
        let memory = match space {
            Space::Param => return Some(()),
            Space::Global | Space::Generic | Space::Constant => 0,
            Space::Shared => 1,
            Space::Local => 2,
        };
        let is_ordered = memory == 0 && order != Order::Weak;
        let conflicts = match action {
            Action::Read => self.stored[memory],
            _ => space != Space::Local && (self.stored[memory] || self.loaded[memory]),
        };
        if conflicts || is_ordered && self.ordered {
            return None;
        }
        self.ordered |= is_ordered;
        (if action == Action::Read { &mut self.loaded } else { &mut self.stored })[memory] = true;
        Some(())
    }
}

/// Each lane's word from a lane of some vector. A lane with none gets anything.
fn gather<'a>(picks: &[Option<(Vector<'a>, usize)>]) -> Option<Vector<'a>> {
    let (width, mut sources) = (picks.len(), SmallVec::<[Vector; MAX_WIDTH]>::new());
    for (source, _) in picks.iter().flatten() {
        if !sources.contains(source) {
            sources.push(*source);
        }
    }
    let from = |source, lane: usize| picks[lane].filter(|pick| pick.0 == source).map(|pick| pick.1);
    let (&first, others) = sources.split_first()?;
    let so_far = first.shuffle(first, |lane| from(first, lane).unwrap_or(lane));
    Some(others.iter().fold(so_far, |so_far, source| {
        so_far.shuffle(*source, |lane| from(*source, lane).map_or(lane, |lane| width + lane))
    }))
}

impl<'a> Translator<'a> {
    /// Gives what a load reads.
    pub fn access(&mut self, index: usize) -> Option<Words<'a>> {
        let (step, site) = (&self.source.steps[index], &self.source.sites[index]);
        let (access, guard) = (step.op.access()?, self.guard(step));
        let (space, layout) = match &site.pattern {
            Pattern::Regular { space, layout, .. } => (*space, layout),
            Pattern::Unseen if site.is_partial => {
                (self.active & guard).exit_if_any();
                return Some(step.dests().iter().map(|dest| self.word(*dest)).collect());
            }
            Pattern::Unseen | Pattern::Irregular => return None,
        };
        let lanes = if site.is_partial { self.active & guard } else { self.active };
        let is_masked = step.action() == Action::Write && space != Space::Local && !lanes.is_all();
        if is_masked && layout.shape == Shape::Consecutive && !self.routine.target().masks_stores_of(access.bytes) {
            return None;
        }
        self.accessed.admit(space, step.action(), access.order)?;
        let located = self.locate(index, space, layout, lanes)?;
        if !site.is_partial {
            (self.active & !guard).exit_if_any();
            self.open_guards.insert(guard);
        }
        let data: Words = step.addressing().data.iter().map(|slot| self.word(*slot)).collect();
        let pointer = (located.host + located.position).as_pointer(located.only_if);
        if space == Space::Global {
            self.prefetch(pointer, located.distance, layout, access.bytes);
        }
        let words = match step.op {
            _ if space == Space::Local => self.access_local(step, located, &data, lanes),
            Op::Load { .. } => self.load(pointer, located.distance, layout, access.bytes)?,
            _ => {
                self.store(pointer, located.distance, layout, access.bytes, &data, lanes)?;
                if located.only_if.is_some() {
                    self.routine.number(1).write(home(Area::Frame, offset_of!(Frame, stored)), located.only_if);
                }
                Words::new()
            }
        };
        let is_signed = matches!(step.op, Op::Load { signed: true, .. });
        Some(
            words
                .into_iter()
                .map(|word| if is_signed { extend(word, 8 * u32::from(access.bytes), true) } else { word })
                .collect(),
        )
    }

    fn prefetch(&self, pointer: Pointer<'a>, at: i32, layout: &Layout, bytes: u8) {
        let (width, second) = (self.routine.width(), layout.offsets[1]);
        // The fields of a structure are read one after another, so they use whole lines too.
        let is_array =
            (1..=64).contains(&second) && (0..width).all(|lane| layout.offsets[lane] == second * lane as i32);
        if is_array || layout.reach.len() == width * usize::from(bytes) {
            let gang = (self.source.code.layout.chunks * CHUNK) as i32 * if is_array { second } else { bytes.into() };
            layout.reach.clone().step_by(64).for_each(|offset| pointer.prefetch(at + offset + PREFETCHED_GANGS * gang));
        }
    }

    fn load(&self, pointer: Pointer<'a>, at: i32, layout: &Layout, bytes: u8) -> Option<Words<'a>> {
        let (words, width) = (0..i32::from(bytes.div_ceil(4)), self.routine.width());
        let covers = match &layout.shape {
            Shape::Uniform => return Some(words.map(|word| pointer.load_splat(at + 4 * word, bytes.min(4))).collect()),
            Shape::Consecutive => return Some(smallvec![pointer.load_elements(at, bytes)]),
            Shape::Covered(covers) => covers,
        };
        let (mut sources, mut places) = (vec![None; width], [0; MAX_WIDTH]);
        for &Cover { start, lanes, is_single } in covers {
            let source =
                if is_single { pointer.load_splat(at + start, bytes) } else { pointer.load_elements(at + start, 4) };
            for lane in Bits(lanes.into()) {
                sources[lane] = Some(source);
                places[lane] = if is_single { 4 * lane } else { (layout.offsets[lane] - start) as usize };
            }
        }
        let field = |word: Vector<'a>| {
            extend(word >> self.routine.by_lane(|lane| 8 * (places[lane] % 4) as u32), 8 * u32::from(bytes), false)
        };
        let pick = |word: i32, lane: usize| sources[lane].map(|source| (source, places[lane] / 4 + word as usize));
        words.map(|word| gather(&Vec::from_iter((0..width).map(|lane| pick(word, lane)))).map(field)).collect()
    }

    fn store(
        &self,
        pointer: Pointer<'a>,
        at: i32,
        layout: &Layout,
        bytes: u8,
        data: &[Vector<'a>],
        lanes: Mask<'a>,
    ) -> Option<()> {
        match &layout.shape {
            // The last lane's value stays. Eight bytes go as one, since programs that race rely on that.
            Shape::Uniform => {
                let last = lanes.bits().highest_bit();
                for (words, offset) in data.chunks(2).zip((at..).step_by(8)) {
                    let value = words.iter().rev().map(|word| word.lane(last)).reduce(|high, low| high << 32 | low)?;
                    pointer.store_scalar(offset, bytes.min(8), value);
                }
            }
            Shape::Consecutive => pointer.store_elements(at, bytes, data[0], lanes),
            Shape::Covered(covers) => {
                for cover in covers {
                    let mut picks = vec![None; self.routine.width()];
                    for lane in Bits(cover.lanes.into()) {
                        let first = (layout.offsets[lane] - cover.start) as usize / 4;
                        picks[first..].iter_mut().zip(data).for_each(|(pick, word)| *pick = Some((*word, lane)));
                    }
                    let (active, held) = (lanes.ones(), self.routine.by_lane(|at| picks[at].map_or(0, |_| u32::MAX)));
                    let written = active.shuffle(active, |at| picks[at].map_or(at, |(_, lane)| lane)) & held;
                    let written = written.compare(Relation::LT, Lanes::Signed, held.splat(0));
                    pointer.store_elements(at + cover.start, 4, gather(&picks)?, written);
                }
            }
        }
        Some(())
    }

    /// All the lanes have one address, so each word is part of a row.
    fn access_local(&self, step: &Step, located: Located<'a>, data: &[Vector<'a>], lanes: Mask<'a>) -> Words<'a> {
        let (address, bits) = (located.position + located.distance as u64, 8 * step.addressing().bytes.min(4));
        let stride = self.source.code.layout.chunks * size_of::<Row>();
        let row = located.host + (address >> 2) * stride as u64;
        let pointer = (row + self.routine.strip_offset()).as_pointer(located.only_if);
        let shift = if bits < 32 { ((address & 3) << 3).splat() } else { self.routine.splat(0) };
        let field = self.routine.splat(u32::MAX >> (32 - bits)) << shift;
        let offsets = ((self.strip * self.routine.width() * size_of::<u32>()) as i32..).step_by(stride);
        if step.action() == Action::Write {
            data.iter()
                .zip(offsets)
                .for_each(|(word, at)| pointer.store_bits(at, *word << shift, lanes.ones() & field));
            return Words::new();
        }
        offsets.take(step.dest_count).map(|at| extend(pointer.load_elements(at, 4) >> shift, bits, false)).collect()
    }
}

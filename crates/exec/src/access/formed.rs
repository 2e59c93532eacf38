//! Loads and stores whose addresses have [a form](crate::affine). One check covers the whole gang, and the pattern
//! already tells how the lanes lie.

use fearless_simd::prelude::*;
use fearless_simd::u32x8;
use softwarp_ir::{Action, Op, Space};

use super::plan::{AccessPlan, prefetch_ahead};
use super::{load, store};
use crate::affine::{self, Affine, AffineForms, GROUP, Pattern};
use crate::lanes::{CHUNK, MAX_CHUNKS};
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::{U, rows};

/// A step's last plan, which serves for as long as the words of the address beside the key stay the same.
#[derive(Clone, Copy)]
pub struct KeptPlan {
    plan: AccessPlan,
    others: [Slot; 2],
    values: [u32; 2],
}

// SAFETY: as for `Span`. The gang's block keeps the memory alive.
unsafe impl Send for KeptPlan {}

impl KeptPlan {
    #[inline(never)]
    fn new(context: &mut Context, step: &Step, action: Action) -> Option<Self> {
        let (addressing, forms) = (step.addressing(), &*context.forms);
        let others = [addressing.high, if addressing.indexed { addressing.low } else { addressing.index }];
        let (values, lowest) =
            ([forms.uniform(others[0])?, forms.uniform(others[1])?], |slot| Some(forms.word(slot)?.base as u32));
        let (key, address) =
            (lowest(addressing.key)?, addressing.join(lowest(addressing.low)?, values[0], lowest(addressing.index)?));
        Some(Self { plan: AccessPlan::new(context, step, action, key, address)?, others, values })
    }

    #[inline(always)]
    fn reach(&self, forms: &AffineForms) -> Option<Reach> {
        let (plan, key) = (&self.plan, forms.word(self.plan.key)?);
        let is_current =
            forms.uniform(self.others[0])? == self.values[0] && forms.uniform(self.others[1])? == self.values[1];
        let host = plan.element(key.base as u32, key.highest)?;
        (is_current && forms.pattern(key).bits & plan.misalignment == 0).then_some(Reach {
            host,
            shift: plan.shift,
            step: plan.step,
            key,
            is_global: plan.space == Space::Global,
        })
    }
}

/// Memory in which every thread's access is valid, whether it is active or not.
#[derive(Clone, Copy)]
struct Reach {
    /// The lowest element.
    host: *mut u8,
    shift: u32,
    /// As in a [`AccessPlan`].
    step: u32,
    key: Affine,
    is_global: bool,
}

impl Reach {
    #[inline(always)]
    fn find(context: &mut Context, step: &Step, action: Action) -> Option<Self> {
        let memo = step.shortcut().memo;
        if let Some(kept) = &context.plans[memo]
            && let Some(reach) = kept.reach(context.forms)
        {
            context.block.watch.read_global_memory |= reach.is_global;
            return Some(reach);
        }
        context.forms.word(step.addressing().key)?;
        let kept = KeptPlan::new(context, step, action)?;
        context.plans[memo].insert(kept).reach(context.forms)
    }

    #[inline(always)]
    fn at(&self, distance: u32) -> *mut u8 {
        self.host.wrapping_add((distance << self.shift) as usize)
    }

    /// How many neighbouring lanes have consecutive elements.
    #[inline(always)]
    fn span(&self, pattern: &Pattern) -> usize {
        if pattern.step == self.step && self.step != 0 { pattern.span } else { 0 }
    }

    /// For chunks of `bytes` consecutive ones, fetches what the next block is most likely to need.
    #[inline(always)]
    fn prefetch(&self, pattern: &Pattern, bytes: usize) {
        if self.is_global {
            let chunks = pattern.rows.len().min(MAX_CHUNKS);
            let ahead = Some(if pattern.is_one_piece { chunks * bytes } else { bytes });
            pattern.starts[..chunks].iter().for_each(|starts| prefetch_ahead(self.at(starts[0]), ahead, bytes));
        }
    }

    #[inline(always)]
    fn offsets<S: Simd>(&self, simd: S, distances: &Row, offsets: &mut Row) {
        let [low, high] = rows::load(simd, distances);
        rows::store(offsets, [low << self.shift, high << self.shift]);
        // Reading them back from memory is faster than picking them out of vectors.
        std::hint::black_box(offsets);
    }
}

#[inline(always)]
pub fn load<S: Simd, const BYTES: usize, const WORDS: usize>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let Some(reach) = Reach::find(context, step, Action::Read) else { return affine::on_rows(context, step) };
    let (dests, signed) = (step.dest_words::<WORDS>(), BYTES < 4 && matches!(step.op, Op::Load { signed: true, .. }));
    let (pattern, mut registers, active) =
        (context.forms.pattern(reach.key), context.registers.rows(), &context.active);
    // The words are those of half a chunk, from the starts of its two groups.
    macro_rules! read {
        (|$starts:ident| $words:expr) => {
            if let Some(chunks) = active.span(step.overwrites) {
                let mut rows = [std::ptr::null_mut::<[u32; 16]>(); WORDS];
                for index in 0..WORDS {
                    rows[index] = registers.halves_from(dests[index], chunks.start);
                }
                for (starts, chunk) in pattern.starts[chunks].iter().zip(0..) {
                    for (half, $starts) in starts.as_chunks::<2>().0.iter().enumerate() {
                        let words: [U<S>; WORDS] = $words;
                        for index in 0..WORDS {
                            words[index].store_slice(&mut *rows[index].add(2 * chunk + half));
                        }
                    }
                }
            } else {
                for chunk in active.chunks() {
                    let mut halves = [[U::splat(simd, 0); WORDS]; 2];
                    for (words, $starts) in halves.iter_mut().zip(pattern.starts[chunk % MAX_CHUNKS].as_chunks::<2>().0)
                    {
                        *words = $words;
                    }
                    for index in 0..WORDS {
                        let lanes = active.in_chunk(chunk) | rows::spare_lanes(step);
                        rows::write(
                            registers.get_mut(dests[index], chunk),
                            lanes,
                            [halves[0][index], halves[1][index]],
                        );
                    }
                }
            }
        };
    }
    macro_rules! read_groups {
        (|$first:ident, $index:ident| $words:expr) => {
            read!(|starts| {
                let mut words = [U::splat(simd, 0); WORDS];
                for $index in 0..WORDS {
                    let mut groups = [u32x8::splat(simd, 0); 2];
                    for (group, start) in groups.iter_mut().zip(starts) {
                        let $first = reach.at(*start);
                        *group = $words;
                    }
                    words[$index] = groups[0].combine(groups[1]);
                }
                words
            })
        };
    }
    // SAFETY: the reach vouches for every thread's element. A span has only such, and a chunk with no thread is idle.
    unsafe {
        if reach.span(pattern) == 2 * GROUP {
            read!(|starts| load::sixteen::<S, BYTES, WORDS>(simd, reach.at(starts[0]), signed));
            reach.prefetch(pattern, CHUNK * BYTES);
        } else if pattern.step == 0 && pattern.span == 2 * GROUP {
            read!(|starts| {
                let mut words = [U::splat(simd, 0); WORDS];
                for index in 0..WORDS {
                    words[index] = U::splat(simd, load::word::<BYTES>(reach.at(starts[0]), index, signed));
                }
                words
            });
        } else if BYTES >= 4 && pattern.step == 0 && pattern.span == GROUP {
            read_groups!(|first, index| u32x8::splat(simd, load::word::<BYTES>(first, index, signed)));
        } else if BYTES == 4 && reach.span(pattern) == GROUP {
            read_groups!(|first, index| u32x8::simd_from(simd, first.cast::<[u32; GROUP]>().read_unaligned()));
        } else {
            let mut offsets = Row::ZERO;
            for chunk in active.chunks() {
                reach.offsets(simd, &pattern.rows[chunk], &mut offsets);
                let lanes = active.in_chunk(chunk);
                load::gather::<BYTES, WORDS>(&mut registers, dests, (chunk, lanes), (reach.host, &offsets), signed);
            }
        }
    }
    Ok(())
}

#[inline(always)]
pub fn store<S: Simd, const BYTES: usize, const WORDS: usize>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let reach = if context.block.watch.exact { None } else { Reach::find(context, step, Action::Write) };
    let Some(reach) = reach else { return affine::on_rows(context, step) };
    let Some(&data) = step.addressing().data.first_chunk::<WORDS>() else { step.misshapen() };
    let (pattern, registers, active) = (context.forms.pattern(reach.key), context.registers.rows(), &context.active);
    let span = reach.span(pattern);
    for chunk in active.chunks() {
        let (lanes, starts) = (active.in_chunk(chunk), &pattern.starts[chunk % MAX_CHUNKS]);
        // SAFETY: the reach vouches for every thread's element.
        unsafe {
            if lanes == u32::MAX && span == 2 * GROUP {
                store::halves::<S, BYTES, WORDS>(
                    simd,
                    &registers,
                    data,
                    chunk,
                    [reach.at(starts[0]), reach.at(starts[2])],
                );
            } else if lanes == u32::MAX && span == GROUP && BYTES == 4 {
                for (words, start) in registers.get(data[0], chunk).0.as_chunks::<GROUP>().0.iter().zip(starts) {
                    reach.at(*start).cast::<[u32; GROUP]>().write_unaligned(*words);
                }
            } else {
                let mut offsets = Row::ZERO;
                reach.offsets(simd, &pattern.rows[chunk], &mut offsets);
                store::scatter::<BYTES, WORDS>(&registers, data, (chunk, lanes), (reach.host, &offsets));
            }
        }
    }
    if span == 2 * GROUP {
        reach.prefetch(pattern, CHUNK * BYTES);
    }
    context.block.watch.note_change();
    Ok(())
}

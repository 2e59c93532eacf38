//! The warps that a sub-core chooses among, in a form that the host scans with a few vector instructions.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, i16x16, mask16x16};

use crate::time::Cycle;

pub const MAX_SLOTS: usize = 64;
const LANES: usize = 16;
/// In place of a time: the slot has no warp that could issue.
const ABSENT: i16 = i16::MAX;
/// Times count from the window's start. A later one is kept as this.
pub const LATEST: i16 = ABSENT - 1;
const SLOT_BITS: u32 = MAX_SLOTS.ilog2();

/// The unit that every host has, so that this inlines anywhere.
#[cfg(target_arch = "x86_64")]
type Unit = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Unit = fearless_simd::Neon;
type Vector = i16x16<Unit>;

#[inline(always)]
fn unit() -> Unit {
    #[cfg(target_arch = "x86_64")]
    let unit = Level::baseline().as_sse2();
    #[cfg(target_arch = "aarch64")]
    let unit = Level::baseline().as_neon();
    unit.expect("the target has it")
}

pub struct Candidates {
    /// Most GPUs have no more slots than these.
    first: Group,
    more: Box<[Group]>,
    start: Cycle,
}

struct Group {
    /// When each warp has its operands, and its ports are free.
    times: Vector,
    ports: Vector,
    /// How many slots got their warps earlier, above the slot's own number.
    ranks: Vector,
}

impl Candidates {
    pub fn new(slots: usize) -> Self {
        let group = |number: usize| Group {
            times: Vector::splat(unit(), ABSENT),
            ports: Vector::splat(unit(), 0),
            ranks: Vector::simd_from(unit(), from_fn(|lane| (number * LANES + lane) as i16 * (1 << SLOT_BITS | 1))),
        };
        Self { first: group(0), more: (1..slots.div_ceil(LANES)).map(group).collect(), start: 0 }
    }

    /// Each warp then has to be [put](Self::put) again.
    pub fn begin_window(&mut self, start: Cycle) {
        self.start = start;
    }

    #[inline(always)]
    fn offset(&self, time: Cycle) -> Vector {
        Vector::splat(unit(), time.saturating_sub(self.start).min(LATEST as Cycle) as i16)
    }

    #[inline(always)]
    fn group(&mut self, slot: usize) -> &mut Group {
        if slot < LANES { &mut self.first } else { &mut self.more[slot / LANES - 1] }
    }

    #[inline(always)]
    fn change_all(&mut self, change: impl Fn(&mut Group)) {
        change(&mut self.first);
        if !self.more.is_empty() {
            out_of_line(|| self.more.iter_mut().for_each(change));
        }
    }

    /// Joins what each group gives, with the number of its first slot.
    #[inline(always)]
    fn gather<T>(&self, of: impl Fn(&Group, usize) -> T, join: impl Fn(T, T) -> T) -> T {
        let first = of(&self.first, 0);
        if self.more.is_empty() {
            return first;
        }
        out_of_line(|| {
            self.more.iter().zip(1..).fold(first, |all, (group, number)| join(all, of(group, number * LANES)))
        })
    }

    /// For a slot that has got a new warp.
    pub fn make_youngest(&mut self, slot: usize) {
        let (own, last) = (self.group(slot).ranks[slot % LANES], (self.more.len() + 1) * LANES - 1);
        self.change_all(|group| {
            group.ranks = group.ranks.simd_gt(own).select(group.ranks - (1 << SLOT_BITS), group.ranks)
        });
        self.group(slot).ranks[slot % LANES] = (last << SLOT_BITS | slot) as i16;
    }

    /// It writes whole vectors, since the host stalls if it reads one that it has just written in part.
    #[inline(always)]
    pub fn put(&mut self, slot: usize, time: Cycle, ports: u16) {
        let (time, own, group) = (self.offset(time), only(slot), self.group(slot));
        (group.times, group.ports) =
            (own.select(time, group.times), own.select(Vector::splat(unit(), ports as i16), group.ports));
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: usize) {
        let group = self.group(slot);
        group.times = only(slot).select(Vector::splat(unit(), ABSENT), group.times);
    }

    pub fn ports(&self, slot: usize) -> u16 {
        (if slot < LANES { &self.first } else { &self.more[slot / LANES - 1] }).ports[slot % LANES] as u16
    }

    /// Keeps the warps that need any of these ports from issuing before `time`.
    #[inline(always)]
    pub fn hold_back(&mut self, ports: u16, time: Cycle) {
        let (time, none) = (self.offset(time), Vector::splat(unit(), 0));
        self.change_all(
            #[inline(always)]
            move |group| group.times = group.times.max((group.ports & ports as i16).simd_eq(0).select(none, time)),
        );
    }

    /// The slots whose warps can issue in a cycle of the window.
    #[inline(always)]
    pub fn eligible(&self, now: Cycle) -> u64 {
        let later = (now + 1 - self.start) as i16;
        self.gather(
            #[inline(always)]
            move |group, first| group.times.simd_lt(later).to_bitmask() << first,
            |all, more| all | more,
        )
    }

    #[inline(always)]
    pub fn oldest(&self, slots: u64) -> usize {
        let rank = self.gather(
            #[inline(always)]
            move |group, first| {
                let among = mask16x16::from_bitmask(unit(), slots >> first);
                among.select(group.ranks, Vector::splat(unit(), i16::MAX)).reduce_min()
            },
            i16::min,
        );
        rank as usize % MAX_SLOTS
    }

    /// No warp can issue before then.
    #[inline(always)]
    pub fn earliest(&self) -> Option<Cycle> {
        let earliest = self.gather(
            #[inline(always)]
            |group, _| group.times.reduce_min(),
            i16::min,
        );
        (earliest != ABSENT).then_some(self.start + earliest as Cycle)
    }
}

#[inline(always)]
fn only(slot: usize) -> mask16x16<Unit> {
    Vector::simd_from(unit(), from_fn(|lane| lane as i16)).simd_eq((slot % LANES) as i16)
}

#[inline(never)]
fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[test]
fn it_agrees_with_a_list_of_warps_in_order_of_age() {
    for slots in [10, 16, 24, 64] {
        let (mut random, mut candidates) = (fastrand::Rng::with_seed(1), Candidates::new(slots));
        let mut list: Vec<(usize, Option<(Cycle, u16)>)> = (0..slots).map(|slot| (slot, None)).collect();
        candidates.begin_window(1000);
        for _ in 0..2000 {
            let (at, time, ports) = (random.usize(..slots), random.u64(1000..1050), random.u16(..8));
            match random.u8(..4) {
                0 => {
                    candidates.make_youngest(list[at].0);
                    list[at..].rotate_left(1);
                }
                1 => {
                    candidates.put(list[at].0, time, ports);
                    list[at].1 = Some((time, ports));
                }
                2 => {
                    candidates.remove(list[at].0);
                    list[at].1 = None;
                }
                _ => {
                    candidates.hold_back(ports, time);
                    let held = list.iter_mut().flat_map(|(_, warp)| warp).filter(|(_, own)| own & ports != 0);
                    held.for_each(|(own, _)| *own = time.max(*own));
                }
            }
            let ready =
                || list.iter().filter(|(_, warp)| warp.is_some_and(|(own, _)| own <= time)).map(|(slot, _)| *slot);
            let eligible = candidates.eligible(time);
            assert_eq!(eligible, ready().fold(0, |all, slot| all | 1 << slot));
            assert_eq!((eligible != 0).then(|| candidates.oldest(eligible)), ready().next());
            assert_eq!(candidates.earliest(), list.iter().filter_map(|(_, warp)| Some((*warp)?.0)).min());
        }
    }
}

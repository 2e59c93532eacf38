//! From a strip's addresses to one host pointer, with the checks that make its use safe.
//!
//! An address is an invariant plus a scaled *key*, the word that differs between lanes. The code checks that the keys have
//! the expected offsets, that none wraps round, and that all the bytes lie in the site's span. Accesses that differ by a
//! constant form a *group*, which shares those checks.

use std::mem::offset_of;
use std::ops::Range;

use rustc_hash::FxHashMap;
use softwarp_codegen::{Area, IntegerOp, Lanes, Mask, Op, ReservedExit, Scalar, Vector};
use softwarp_ir::{Access, Action, Relation, Space, window};

use super::home;
use super::int::{add, high_word, multiply};
use super::lanes::{Pair, Translator};
use crate::access::Span;
use crate::compile::layout::{Layout, Offsets};
use crate::compile::plan::Frame;
use crate::compile::profile::Spacing;
use crate::step::Step;

/// How far apart the accesses of a group may be, in bytes.
const MAX_DISTANCE: u64 = 1 << 20;
const MAX_SHIFT: u32 = 20;

/// `base + offset + (high << 32) + (key << shift)`, with the key extended as `signed` says.
#[derive(Clone, Copy, PartialEq)]
pub struct Address<'a> {
    base: Scalar<'a>,
    offset: i64,
    high: Option<Vector<'a>>,
    key: Vector<'a>,
    signed: bool,
    shift: u32,
}

/// What the accesses of a group have in common.
#[derive(Clone, Copy, PartialEq)]
struct Common<'a> {
    /// With no offset, and with the invariants that were added to its key in `bias`.
    address: Address<'a>,
    bias: Scalar<'a>,
    offsets: Offsets,
    lanes: Mask<'a>,
    may_be_empty: bool,
    /// As written, and as it has been.
    spaces: [Space; 2],
    action: Action,
}

/// What the strips of a stretch share.
#[derive(Default)]
pub struct Checks<'a> {
    groups: Vec<Group<'a>>,
    /// By step: the first strip's key and high word.
    first_strip: FxHashMap<usize, (Vector<'a>, Option<Vector<'a>>)>,
}

struct Group<'a> {
    common: Common<'a>,
    /// The first access's constants: that in its key, and its offset.
    constants: (u32, i64),
    /// For the first access in lane 0: its key if addresses have 64 bits, and its distance from the span's start.
    key: Option<Scalar<'a>>,
    position: Scalar<'a>,
    /// Its address, and the part of that which is invariant.
    address: Scalar<'a>,
    fixed: Scalar<'a>,
    host: Scalar<'a>,
    size: Scalar<'a>,
    only_if: Option<Scalar<'a>>,
    /// From those, over all its accesses and lanes. The end of `keys` is the highest.
    keys: Range<i64>,
    bytes: Range<i64>,
    exits: [ReservedExit; 2],
}

/// Lane 0's element is `distance` bytes past `position`, in memory that starts at `host`.
pub struct Located<'a> {
    pub host: Scalar<'a>,
    pub position: Scalar<'a>,
    pub distance: i32,
    /// The lanes, if there may be none. Nothing has been checked then.
    pub only_if: Option<Scalar<'a>>,
}

fn widen(range: &mut Range<i64>, more: Range<i64>) {
    *range = range.start.min(more.start)..range.end.max(more.end);
}

impl<'a> Translator<'a> {
    fn address_of(&self, pair @ [low, high]: Pair<'a>) -> Address<'a> {
        let plain = Address { base: self.routine.number(0), offset: 0, high: None, key: low, signed: false, shift: 0 };
        match self.addresses.get(&pair) {
            Some(known) => *known,
            None if high == high_word(low, true) => Address { signed: true, ..plain },
            None if high.is_invariant() => Address { base: high.first_lane() << 32, ..plain },
            None => Address { high: Some(high), ..plain },
        }
    }

    /// The address plus a pair that is invariant.
    fn advance(&self, address: Address<'a>, [low, high]: Pair<'a>) -> Address<'a> {
        match low.word().zip(high.word()) {
            Some((low, high)) => {
                Address { offset: address.offset.wrapping_add(i64::from(high) << 32 | i64::from(low)), ..address }
            }
            None => Address { base: address.base + (low.first_lane() | high.first_lane() << 32), ..address },
        }
    }

    pub fn sum(&mut self, a: Pair<'a>, b: Pair<'a>) -> Pair<'a> {
        let is_invariant = |pair: Pair| pair.iter().all(|word| word.is_invariant());
        let (sum, (a, b)) = (add(a, b), if is_invariant(b) { (a, b) } else { (b, a) });
        if is_invariant(b) {
            self.addresses.insert(sum, self.advance(self.address_of(a), b));
        }
        sum
    }

    pub fn product(&mut self, a: Vector<'a>, b: Vector<'a>, signed: bool) -> Pair<'a> {
        let product = multiply(a, b, signed);
        if let Some(scale) = b.word().filter(|scale| scale.is_power_of_two()) {
            self.note_shift([a, high_word(a, signed)], b.splat(scale.ilog2()), product);
        }
        product
    }

    pub fn note_shift(&mut self, source: Pair<'a>, amount: Vector<'a>, shifted: Pair<'a>) {
        let address @ Address { base, offset, high, shift, .. } = self.address_of(source);
        if let (None, Some(by)) = (high, amount.word().filter(|by| *by <= MAX_SHIFT - shift)) {
            self.addresses
                .insert(shifted, Address { base: base << by, offset: offset << by, shift: shift + by, ..address });
        }
    }

    fn address(&mut self, step: &Step, access: &Access) -> Address<'a> {
        let addressing = step.addressing();
        let mut pair = [addressing.low, addressing.high].map(|slot| self.word(slot));
        if let Some(index) = access.index {
            let scaled = self.product(self.word(addressing.index), self.routine.splat(index.scale), index.signed);
            pair = self.sum(scaled, pair);
        }
        let mut address = self.address_of(pair);
        if addressing.width != u64::MAX {
            address.high = None;
        }
        Address { offset: address.offset.wrapping_add(access.offset), ..address }
    }

    /// Checks that some lanes have a word with these offsets, and gives what lane 0 would then have.
    fn expect(&self, word: Vector<'a>, offsets: Vector<'a>, lanes: Mask<'a>) -> Scalar<'a> {
        let origins = word - offsets;
        let (first, everywhere) = match lanes.is_all() {
            _ if origins.is_invariant() && offsets.word() == Some(0) => return word.first_lane(),
            true => (word.first_lane(), origins.shuffle(origins, |_| 0)),
            false => {
                let first = origins.lane(lanes.bits().lowest_bit());
                (first, first.splat())
            }
        };
        (origins.compare(Relation::NE, Lanes::Unsigned, everywhere) & lanes).exit_if_any();
        first
    }

    /// Gives `None`, and has no effect, if its addresses cannot have the layout.
    pub fn locate(&mut self, index: usize, space: Space, layout: &Layout, lanes: Mask<'a>) -> Option<Located<'a>> {
        let (step, site) = (&self.source.steps[index], &self.source.sites[index]);
        let (access, may_be_empty) = (step.op.access()?, site.is_partial);
        let address @ Address { mut key, mut high, shift, offset, .. } = self.address(step, access);
        if layout.offsets.iter().any(|offset| offset.trailing_zeros() < shift) {
            return None;
        }
        let (mut constant, mut bias) = (0u32, self.routine.number(0));
        while let Some((Op::Integer(IntegerOp::Add), [varying, added])) = key.definition()
            && added.is_invariant()
        {
            key = varying;
            match added.word() {
                Some(word) => constant = constant.wrapping_add(word),
                None => bias = bias + added.first_lane(),
            }
        }
        // A later strip that lies where it has before needs no group of its own.
        let (first_key, first_high) = *self.checks.first_strip.entry(index).or_insert((key, high));
        if let Spacing::Fixed(distances) = site.spacing
            && !may_be_empty
            && distances[self.strip].trailing_zeros() >= shift
            && high.is_some() == first_high.is_some()
        {
            let keys = (distances[self.strip] >> shift) as u32;
            let pairs = [(key, first_key + keys)].into_iter().chain(high.zip(first_high));
            pairs.for_each(|(own, wanted)| own.compare(Relation::NE, Lanes::Unsigned, wanted).exit_if_any());
            (key, high, constant) = (first_key, first_high, constant.wrapping_add(keys));
        }
        let (address, spaces) = (Address { key, high, offset: 0, ..address }, [access.space, space]);
        let common =
            Common { address, bias, offsets: layout.offsets, lanes, may_be_empty, spaces, action: step.action() };
        let distances = |(first_constant, first_offset): (u32, i64)| {
            let keys = i64::from(constant.wrapping_sub(first_constant) as i32);
            (keys, (keys << shift).wrapping_add(offset.wrapping_sub(first_offset)))
        };
        let is_near = |group: &Group| {
            group.common == common && {
                let (keys, bytes) = distances(group.constants);
                keys.unsigned_abs().max(bytes.unsigned_abs()) < MAX_DISTANCE
            }
        };
        let number = self.checks.groups.iter().rposition(is_near).unwrap_or_else(|| {
            let group = self.group(step, common, (constant, offset));
            self.checks.groups.push(group);
            self.checks.groups.len() - 1
        });

        let group = &mut self.checks.groups[number];
        let (keys, distance) = distances(group.constants);
        let [lowest, highest] =
            [layout.offsets.iter().min()?, layout.offsets.iter().max()?].map(|at| i64::from(at >> shift));
        widen(&mut group.keys, keys + lowest..keys + highest);
        widen(&mut group.bytes, distance + i64::from(layout.reach.start)..distance + i64::from(layout.reach.end));
        let misaligned = step.addressing().misaligned;
        let phase = if misaligned >> shift == 0 { group.fixed } else { group.address };
        (phase + (distance as u64 & misaligned)).exit_if_any_of(misaligned as u8, group.only_if);
        Some(Located { host: group.host, position: group.position, distance: distance as i32, only_if: group.only_if })
    }

    fn group(&self, step: &Step, common: Common<'a>, constants @ (constant, offset): (u32, i64)) -> Group<'a> {
        let (routine, Common { address, bias, lanes, spaces: [written, space], .. }) = (self.routine, common);
        let field = |offset| routine.read_scalar(home(Area::Frame, offset));
        let [start, host, size] = match space {
            Space::Local => {
                let window = if written == Space::Generic { u64::from(window::LOCAL) << 32 } else { 0 };
                [routine.number(window), field(offset_of!(Frame, local)), field(offset_of!(Frame, local_bytes))]
            }
            _ => Span::fields(common.action).map(|at| {
                let at = step.site as usize * size_of::<Span>() + at;
                field(offset_of!(Frame, spans)).as_pointer(None).load_scalar(at as i32, 8)
            }),
        };
        let offsets = routine.by_lane(|lane| (common.offsets[lane] >> address.shift) as u32);
        let first = self.expect(address.key, offsets, lanes) + bias + constant as i32 as u64;
        let (key, fixed) = (first.extend(address.signed), address.base + offset as u64);
        let (key, position, address) = if step.addressing().width == u64::MAX {
            let high = address.high.map(|high| self.expect(high, routine.splat(0), lanes) << 32);
            let varying = high.map_or(key << address.shift, |high| high + (key << address.shift));
            (Some(first), varying + (fixed - start), varying + fixed)
        } else {
            // These spaces start at 0.
            let position = ((first << address.shift) + fixed).extend(false);
            (None, position, position)
        };
        let only_if = common.may_be_empty.then(|| lanes.bits());
        let exits = [0; 2].map(|_| routine.reserve_exit());
        Group { common, constants, key, position, address, fixed, host, size, only_if, keys: 0..0, bytes: 0..0, exits }
    }
}

impl Checks<'_> {
    /// Adds those that depend on all of a group's accesses.
    pub fn finish(self) {
        self.groups.into_iter().for_each(Group::finish);
    }
}

impl Group<'_> {
    fn finish(self) {
        let Self { common, key, position, size, keys, bytes, only_if, exits: [wrapping, bounds], .. } = self;
        if let Some(key) = key.filter(|_| !keys.is_empty()) {
            let first = (u32::from(common.address.signed) << 31).wrapping_sub(keys.start as u32);
            key.exit_unless_among(first, (keys.start - keys.end) as u32, only_if, wrapping);
        }
        let starts = (size + (1 + bytes.start - bytes.end) as u64).positive();
        (position + bytes.start as u64).exit_unless_below(starts, only_if, bounds);
    }
}

//! Undefined bits in operations across a warp.

use softwarp_exec::Bits;
use softwarp_exec::observe::{CHUNK, Lanes, MAX_CHUNKS, Slot, Step, StepContext};
use softwarp_ir::wave_product::{Element, Place, WaveProduct};
use softwarp_ir::{WarpOp, WaveOp};

use super::matrices::WarpRegisters;
use super::{Cause, Results, Taint, Taints};

/// One warp's part in a step.
struct Warp<'a> {
    taints: &'a Taints,
    number: usize,
    size: usize,
    active: u64,
}

fn warps<'a>(taints: &'a Taints, context: &StepContext, lanes: Lanes) -> impl Iterator<Item = Warp<'a>> + use<'a> {
    let size = context.setup().program.kernel().warp_size as usize;
    (0..MAX_CHUNKS * CHUNK / size)
        .map(move |number| Warp { taints, number, size, active: lanes.of_warp(number, size) })
        .filter(|warp| warp.active != 0)
}

impl Warp<'_> {
    fn lane(&self, within: usize) -> usize {
        self.number * self.size + within % self.size
    }

    fn lanes(&self) -> impl Iterator<Item = usize> {
        Bits(self.active).map(|within| self.lane(within))
    }

    fn tainted(&self, slots: &[Slot]) -> u64 {
        self.taints.lanes(slots).of_warp(self.number, self.size) & self.active
    }

    fn cause(&self, slots: &[Slot], among: u64) -> Option<Cause> {
        self.taints.cause(slots, self.lane(Bits(self.tainted(slots) & among).first()?))
    }

    /// The lanes in which a mask is defined and has this value.
    fn surely(&self, context: &StepContext, mask: Slot, value: bool) -> u64 {
        let set = context.mask(mask).of_warp(self.number, self.size);
        (if value { set } else { !set }) & self.active & !self.tainted(&[mask])
    }

    /// What a lane gets that reads `value` from the lane that `index` names.
    fn pulled(&self, context: &mut StepContext, [value, index]: [Slot; 2], lane: usize) -> Taint {
        let from = self.lane(context.register(index, lane) as usize);
        self.taints.cause(&[index], lane).map_or_else(|| self.taints.get(value, from), Taint::whole)
    }
}

fn give(results: &mut Results, step: &Step, lane: usize, bits: u64, cause: Option<Cause>) {
    let taint =
        |word: usize| Some((lane, word, Taint { bits: bits.rotate_right(32 * word as u32) as u32, cause: cause? }));
    results.extend((0..step.dest_count).filter_map(taint));
}

pub fn warp(taints: &Taints, context: &mut StepContext, step: &Step, op: WarpOp, lanes: Lanes, results: &mut Results) {
    for warp in warps(taints, context, lanes) {
        let (members, data) = step.sources().split_at(warp.size / CHUNK);
        if op.is_on_matrices() {
            let registers = WarpRegisters { taints, first: warp.lane(0) };
            match op {
                WarpOp::TileShuffle(shuffle) => registers.shuffle(shuffle, data, step.dest_count, results),
                WarpOp::QuadMma(product) => registers.quad_product(&product, data, results),
                // That comes with its accesses, which say what its factors are.
                WarpOp::Mma(product) if !product.is_asynchronous() => {
                    registers.product(context, &product, data, &[], results)
                }
                WarpOp::ScaledMma(product, _) => registers.product(
                    context,
                    &product,
                    &data[..data.len() - softwarp_ir::BlockScale::SOURCES],
                    &[],
                    results,
                ),
                _ => {}
            }
            continue;
        }
        for lane in warp.lanes() {
            let [members] = context.values(members, lane);
            let bits = match op {
                WarpOp::Permute => {
                    results.push((lane, 0, warp.pulled(context, [data[0], data[1]], lane)));
                    continue;
                }
                WarpOp::VoteAll | WarpOp::VoteAny
                    if warp.surely(context, data[0], op == WarpOp::VoteAny) & members != 0 =>
                {
                    0
                }
                WarpOp::Ballot => warp.tainted(data) & members,
                _ => u64::MAX,
            };
            give(results, step, lane, bits, warp.cause(data, members).map(Cause::computed));
        }
    }
}

pub fn wave(taints: &Taints, context: &mut StepContext, step: &Step, op: WaveOp, lanes: Lanes, results: &mut Results) {
    let sources = step.sources();
    for warp in warps(taints, context, lanes) {
        let cause = warp.cause(sources, warp.active);
        if let (WaveOp::Product(product), Some(_)) = (op, cause) {
            wave_product(&warp, &product, sources, results);
            continue;
        }
        for lane in warp.lanes().filter(|_| cause.is_some()) {
            match op {
                WaveOp::Product(_) => {}
                WaveOp::Any if warp.surely(context, sources[0], true) != 0 => {}
                WaveOp::Any => give(results, step, lane, 1, cause),
                WaveOp::Ballot => give(results, step, lane, warp.tainted(sources), cause),
                WaveOp::Spread => {
                    let taint = taints.get(sources[lane % warp.size / CHUNK], lane);
                    results.push((lane, 0, Taint { bits: taint.bits >> (lane % CHUNK), ..taint }));
                }
                WaveOp::First => {
                    let first = Bits(context.mask(sources[1]).of_warp(warp.number, warp.size)).first();
                    results.push((lane, 0, taints.get(sources[0], warp.lane(first.unwrap_or(0)))));
                }
                WaveOp::Pull => results.push((lane, 0, warp.pulled(context, [sources[0], sources[1]], lane))),
                WaveOp::Push if context.register(sources[2], lane) == 0 => {}
                WaveOp::Push => results.push((
                    warp.lane(context.register(sources[1], lane) as usize),
                    0,
                    taints.get(sources[0], lane),
                )),
            }
        }
    }
}

/// An element of D is undefined if its own of C is, or anything in its row of A or its column of B.
fn wave_product(warp: &Warp, product: &WaveProduct, sources: &[Slot], results: &mut Results) {
    let [left, right, sums] = product.words(warp.size as u32);
    let (words, side) = (1 + usize::from(product.sum == Element::Double), usize::from(product.side));
    let (left, right, addends) = (&sources[..left], &sources[left..][..right], &sources[left + right..][..sums]);
    for block in 0..product.blocks.into() {
        let of_line = |slots: &[Slot], line: usize| {
            product.factor_lanes(block, line).find_map(|(lane, _)| warp.taints.cause(slots, warp.lane(lane)))
        };
        let columns: Vec<_> = (0..side).map(|column| of_line(right, column)).collect();
        for row in 0..side {
            let (Place { lane, item }, of_row) = (product.row_place(block, row, warp.size), of_line(left, row));
            for (lane, of_column) in (warp.lane(lane)..).zip(&columns) {
                let cause =
                    of_row.or(*of_column).or_else(|| warp.taints.cause(&addends[item * words..][..words], lane));
                let taints = cause.map(|cause| Taint::whole(cause.computed()));
                results.extend((item * words..).take(words).filter_map(|word| Some((lane, word, taints?))));
            }
        }
    }
}

/// The lanes of a shuffle that read from one that takes no part, each with that one's number in its warp.
pub fn absent_sources(context: &mut StepContext, step: &Step, lanes: Lanes) -> Vec<(usize, usize)> {
    let (mut absent, &[members, _, index]) = (Vec::new(), step.sources()) else { return Vec::new() };
    for chunk in (0..MAX_CHUNKS).filter(|chunk| lanes.0[*chunk] != 0) {
        let members = context.row(members, chunk).0;
        if members.iter().fold(lanes.0[chunk], |common, members| common & members) != u32::MAX {
            let indices = context.row(index, chunk).0.map(|index| index as usize % CHUNK);
            let readers =
                Bits(lanes.0[chunk].into()).filter(|lane| (members[*lane] & lanes.0[chunk]) >> indices[*lane] & 1 == 0);
            absent.extend(
                readers.filter(|lane| indices[*lane] != *lane).map(|lane| (chunk * CHUNK + lane, indices[lane])),
            );
        }
    }
    absent
}

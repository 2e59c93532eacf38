//! Operations across a warp: who waits for whom, and what they compute.

use softwarp_ir::scalar;
use softwarp_ir::{Alu, IntOp, IntType, Op, WarpOp};

use super::gang::Flow;
use super::path::Path;
use crate::fault::Fault;
use crate::lanes::{Active, Bits, CHUNK, Lanes};
use crate::observe::FrameChange;
use crate::program::{Collective, Control, DecodedKernel};
use crate::registers::Registers;
use crate::step::{Context, Outcome, Step};

fn members(registers: &mut Registers, step: &Step, lane: usize, warp_size: usize) -> u64 {
    registers.values::<1>(&step.sources()[..warp_size / CHUNK], lane)[0]
}

/// Whether the active lanes name no live lane but each other.
#[inline(always)]
pub fn complete(flow: &Flow, context: &mut Context, step: &Step) -> bool {
    let (lanes, size) = (context.active.lanes, flow.warp_size);
    let absent = flow.live & !lanes & lanes.whole_warps(size);
    absent.is_empty() || names_none_of(absent, context.registers, step, lanes, size)
}

fn names_none_of(absent: Lanes, registers: &mut Registers, step: &Step, lanes: Lanes, size: usize) -> bool {
    let (rows, words) = (registers.rows(), &step.sources()[..size / CHUNK]);
    Active::new(lanes & absent.whole_warps(size)).chunks().all(|chunk| {
        let named =
            |slot| Bits(lanes.0[chunk].into()).fold(0, |named, lane| named | rows.get(slot, chunk).0[lane % CHUNK]);
        words
            .iter()
            .zip(&absent.0[chunk / words.len() * words.len()..])
            .all(|(slot, absent)| named(*slot) & absent == 0)
    })
}

fn collective<'a>(code: &'a DecodedKernel, path: &Path) -> &'a Collective {
    let Control::Warp(collective) = &code.segments[path.pc as usize].control else {
        unreachable!("it waits at a collective")
    };
    collective
}

/// Completes every waiting operation whose members have all come, and says whether there was any.
pub fn release(flow: &mut Flow, context: &mut Context, code: &DecodedKernel) -> Result<bool, Box<Fault>> {
    let mut released = false;
    for index in 0..flow.at_collectives.len() {
        let operation = collective(code, &flow.at_collectives[index]);
        let alike = |path: &Path| collective(code, path).step.op == operation.step.op;
        let lanes = met(flow, context.registers, code, alike);
        if lanes.is_empty() {
            continue;
        }
        let parts = flow.at_collectives.iter_mut().map(|path| path.split_off(lanes));
        let parts: Vec<Path> = parts.filter(|part| !part.lanes.is_empty()).collect();
        let copy = |context: &mut Context, lanes: Lanes, from: &[_], to: &[_]| {
            context.note_movement(lanes, from, to, FrameChange::None);
            let registers = &mut *context.registers;
            for (chunk, (from, to)) in
                Active::new(lanes).chunks().flat_map(|chunk| from.iter().zip(to).map(move |slots| (chunk, slots)))
            {
                let row = registers.fetch(*from, chunk);
                registers.put(*to, chunk, lanes.0[chunk], &row);
            }
        };
        let gathered = &operation.gathered;
        parts
            .iter()
            .for_each(|part| copy(context, part.lanes, collective(code, part).step.sources(), gathered.sources()));
        context.active = Active::new(lanes);
        (gathered.handler)(context, gathered)?;
        for mut part in parts {
            copy(context, part.lanes, gathered.dests(), collective(code, &part).step.dests());
            part.pc += 1;
            flow.ready.add(part);
        }
        released = true;
    }
    flow.at_collectives.retain(|path| !path.lanes.is_empty());
    Ok(released)
}

/// Among the chosen waiting paths, the lanes whose live members all wait with the same members.
fn met(flow: &Flow, registers: &mut Registers, code: &DecodedKernel, chosen: impl Fn(&Path) -> bool) -> Lanes {
    let size = flow.warp_size;
    // For each warp and each set of members that is named in it, the lanes that name it.
    let mut groups: Vec<(usize, u64, u64)> = Vec::new();
    for path in flow.at_collectives.iter().filter(|path| chosen(path)) {
        for lane in path.lanes.iter() {
            let (warp, members) = (lane / size, members(registers, &collective(code, path).step, lane, size));
            match groups.iter_mut().rev().find(|group| (group.0, group.1) == (warp, members)) {
                Some(group) => group.2 |= 1 << (lane % size),
                None => groups.push((warp, members, 1 << (lane % size))),
            }
        }
    }
    let mut lanes = Lanes::NONE;
    for (warp, members, here) in groups {
        if members & flow.live.of_warp(warp, size) & !here == 0 {
            Bits(here).for_each(|lane| lanes.set(warp * size + lane, true));
        }
    }
    lanes
}

/// Any operation but those on matrices, in a warp of any size: the reference for the vector paths.
pub fn by_lane(context: &mut Context, step: &Step) -> Outcome {
    let (Op::Warp(op), size) = (step.op, context.setup.program.kernel().warp_size as usize) else { step.misshapen() };
    if op == WarpOp::Sync {
        return Ok(());
    }
    for warp in 0..crate::lanes::MAX_CHUNKS * CHUNK / size {
        let active = context.active.lanes.of_warp(warp, size);
        let mut sources = [[0; 3]; 2 * CHUNK];
        Bits(active).for_each(|lane| sources[lane] = context.registers.values(step.sources(), warp * size + lane));
        let mut last: Option<([u64; 3], [u64; 2])> = None;
        for lane in Bits(active) {
            let [members, value, index] = sources[lane];
            let members = members & active;
            let holding = |wanted: u64| {
                Bits(members).filter(|other| sources[*other][1] == wanted).fold(0, |set, other| set | 1 << other)
            };
            // Lanes with the same members mostly share a result.
            let key = [members, if op == WarpOp::MatchAny { value } else { 0 }, index];
            let results =
                last.filter(|(known, _)| *known == key).map(|(_, results)| results).unwrap_or_else(|| match op {
                    WarpOp::Permute => [sources[index as usize % size][1], 0],
                    WarpOp::VoteAll => [(holding(0) == 0).into(), 0],
                    WarpOp::VoteAny => [(holding(1) != 0).into(), 0],
                    WarpOp::VoteUniform => [(holding(0) == 0 || holding(1) == 0).into(), 0],
                    WarpOp::Ballot => [holding(1), 0],
                    WarpOp::MatchAny => [holding(value), 0],
                    WarpOp::MatchAll if holding(value) == members => [members, 1],
                    WarpOp::MatchAll => [0, 0],
                    WarpOp::Reduce(op, ty) => [reduce(op, ty, Bits(members).map(|other| sources[other][1])), 0],
                    WarpOp::Sync
                    | WarpOp::Mma(_)
                    | WarpOp::ScaledMma(..)
                    | WarpOp::QuadMma(_)
                    | WarpOp::TileShuffle(_) => step.misshapen(),
                });
            last = Some((key, results));
            context.registers.set_values(step.dests(), warp * size + lane, &results);
        }
    }
    Ok(())
}

fn reduce(op: IntOp, ty: IntType, values: impl Iterator<Item = u64>) -> u64 {
    values.reduce(|a, b| scalar::evaluate(Alu::Int(op, ty), [a, b, 0, 0])[0]).unwrap_or(0)
}

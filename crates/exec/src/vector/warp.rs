//! The common operations across a warp of 32.

use fearless_simd::prelude::*;
use fearless_simd::u32x8;
use softwarp_ir::{IntOp, Op, WarpOp};

use super::unit::{SimdUnit, permute_row};
use super::{U, handler, matrix, rows};
use crate::lanes::{Bits, CHUNK, Lanes};
use crate::registers::Row;
use crate::step::{Context, Handler, Outcome, Step};

pub fn select<S: SimdUnit>(op: WarpOp) -> Option<Handler> {
    Some(match op {
        WarpOp::Permute => handler!(permute, |simd, context, step| permute(simd, context, step)),
        WarpOp::Ballot => handler!(ballot, |simd, context, step| ballot(simd, context, step)),
        WarpOp::VoteAll | WarpOp::VoteAny => handler!(vote, |simd, context, step| vote(simd, context, step)),
        WarpOp::MatchAny => handler!(match_any, |simd, context, step| match_any(simd, context, step)),
        WarpOp::Reduce(..) => handler!(reduce, |simd, context, step| reduce(simd, context, step)),
        WarpOp::Mma(product) => matrix::select::<S>(product),
        WarpOp::ScaledMma(..) => matrix::select_scaled::<S>(),
        WarpOp::QuadMma(_) => matrix::quad_product,
        WarpOp::TileShuffle(_) => handler!(regroup, |_simd, context, step| matrix::regroup::run(context, step)),
        _ => return None,
    })
}

#[inline(always)]
fn permute<S: SimdUnit>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let ([dest], [_, value, index]) = step.operands();
    let mut registers = context.registers.rows();
    for chunk in context.active.chunks() {
        let lanes = context.active.in_chunk(chunk);
        let mut values = *registers.get(value, chunk);
        if lanes != u32::MAX {
            rows::write(&mut values, !lanes, [U::splat(simd, 0); 2]);
        }
        let result = pick(simd, &values, registers.get(index, chunk));
        rows::write(registers.get_mut(dest, chunk), lanes, rows::load(simd, &result));
    }
    Ok(())
}

/// Indices are taken modulo 32.
#[inline(always)]
pub fn pick<S: SimdUnit>(simd: S, values: &Row, indices: &Row) -> Row {
    let (mut result, words, [low, high]) = (Row::ZERO, rows::load(simd, values), rows::load(simd, indices));
    if let Some(picked) = permute_row(words, low).zip(permute_row(words, high)) {
        rows::store(&mut result, picked.into());
        return result;
    }
    for (result, indices) in result.0.chunks_exact_mut(8).zip(indices.0.chunks_exact(8)) {
        let indices = u32x8::from_slice(simd, indices);
        let mut picks = [indices; 4];
        for (pick, group) in picks.iter_mut().zip(values.0.chunks_exact(8)) {
            *pick = S::permute(u32x8::from_slice(simd, group), indices);
        }
        let (even, low) = ((indices & 8).simd_eq(0), (indices & 16).simd_eq(0));
        low.select(even.select(picks[0], picks[1]), even.select(picks[2], picks[3])).store_slice(result);
    }
    result
}

#[inline(always)]
fn ballot<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let ([dest], [members, votes]) = step.operands();
    let votes = context.registers.mask(votes) & context.active.lanes;
    let mut registers = context.registers.rows();
    for chunk in context.active.chunks() {
        let [low, high] = rows::load(simd, registers.get(members, chunk));
        let result = [low & votes.0[chunk], high & votes.0[chunk]];
        rows::write(registers.get_mut(dest, chunk), context.active.in_chunk(chunk), result);
    }
    Ok(())
}

#[inline(always)]
fn vote<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let ([dest], [members, votes]) = step.operands();
    // All vote yes where none votes no.
    let flip = if step.op == Op::Warp(WarpOp::VoteAll) { Lanes::ALL } else { Lanes::NONE };
    let sought = (context.registers.mask(votes) ^ flip) & context.active.lanes;
    let mut none = Lanes::NONE;
    for chunk in context.active.chunks() {
        let [low, high] = rows::load(simd, context.registers.rows().get(members, chunk));
        none.0[chunk] = rows::bits((low & sought.0[chunk]).simd_eq(0), (high & sought.0[chunk]).simd_eq(0));
    }
    context.registers.set_mask(dest, context.active.lanes, !none ^ flip);
    Ok(())
}

/// The lanes of a row that hold what one of them does.
#[inline(always)]
fn alike<S: Simd>(simd: S, row: &Row, lane: usize) -> u32 {
    let [low, high] = rows::load(simd, row);
    rows::bits(low.simd_eq(row.0[lane % CHUNK]), high.simd_eq(row.0[lane % CHUNK]))
}

#[inline(always)]
fn match_any<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (&[dest], [members, words @ ..]) = (step.dests(), step.sources()) else { step.misshapen() };
    let mut registers = context.registers.rows();
    for chunk in context.active.chunks() {
        let (lanes, mut result) = (context.active.in_chunk(chunk), *registers.get(*members, chunk));
        for lane in Bits(lanes.into()) {
            let mut matching = lanes;
            for word in words {
                matching &= alike(simd, registers.get(*word, chunk), lane);
            }
            result.0[lane % CHUNK] &= matching;
        }
        rows::write(registers.get_mut(dest, chunk), lanes, rows::load(simd, &result));
    }
    Ok(())
}

#[inline(always)]
fn reduce<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (([dest], [members, value]), Op::Warp(WarpOp::Reduce(op, ty))) = (step.operands(), step.op) else {
        step.misshapen()
    };
    // With the sign flipped, signed words are in unsigned order.
    let (mut registers, flip) = (context.registers.rows(), u32::from(ty.signed()) << 31);
    for chunk in context.active.chunks() {
        let (lanes, members, values) =
            (context.active.in_chunk(chunk), *registers.get(members, chunk), *registers.get(value, chunk));
        let mut pending = lanes;
        while let Some(lane) = Bits(pending.into()).first() {
            let values = Bits((members.0[lane % CHUNK] & lanes).into()).map(|lane| values.0[lane % CHUNK]);
            let result = match op {
                IntOp::Add => values.fold(0, u32::wrapping_add),
                IntOp::Min => values.fold(!0, |least, value| least.min(value ^ flip)) ^ flip,
                IntOp::Max => values.fold(0, |most, value| most.max(value ^ flip)) ^ flip,
                IntOp::And => values.fold(!0, |all, value| all & value),
                IntOp::Or => values.fold(0, |any, value| any | value),
                _ => values.fold(0, |odd, value| odd ^ value),
            };
            let group = alike(simd, &members, lane) & lanes;
            rows::write(registers.get_mut(dest, chunk), group, [U::splat(simd, result); 2]);
            pending &= !group;
        }
    }
    Ok(())
}

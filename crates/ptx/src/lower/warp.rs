//! Barriers, and the instructions that a warp's lanes execute together.

use softwarp_ir::{Alu, BarrierOp, FloatClasses, FloatType, IntOp, IntType, Op, Relation, Source, Special, WarpOp};

use super::WARP_SIZE;
use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::*;
use softwarp_ir::build::{Builder, imm};

const BARRIERS: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl<'a> Lowering<'a, '_> {
    pub fn barrier(&mut self) -> Result<()> {
        self.has(".cta");
        self.has(".aligned");
        let plain = self.must_choose(&[
            (".sync", Some(BarrierOp::Sync)),
            (".arrive", Some(BarrierOp::Arrive)),
            (".red", None),
        ])?;
        let reductions = [(".popc", BarrierOp::Count), (".and", BarrierOp::All), (".or", BarrierOp::Any)];
        let op = plain.map_or_else(|| self.must_choose(&reductions), Ok)?;
        let result =
            plain.is_none().then(|| self.ty(if op == BarrierOp::Count { &[U32] } else { &[Pred] })).transpose()?;

        let (dest, number, threads, vote) = match (result, self.all_operands()?) {
            (None, [number]) if op == BarrierOp::Sync => (None, number, None, None),
            (None, [number, threads]) => (None, number, Some(threads), None),
            (None, _) => return self.wrong_count("1 or 2"),
            (Some(ty), [dest, number, threads @ .., vote]) if threads.len() < 2 => {
                (Some(self.dest(dest, ty)?), number, threads.first(), Some(self.source(vote, Pred)?))
            }
            (Some(_), _) => return self.wrong_count("3 or 4"),
        };
        let mut sources = vec![self.source(number, U32)?, threads.map_or(Ok(imm(0)), |count| self.source(count, U32))?];
        if sources[0].constant().is_some_and(|number| number >= BARRIERS) {
            return malformed(number.at, format!("a block has {BARRIERS} barriers"));
        } else if sources[1].constant().is_some_and(|threads| threads % u64::from(WARP_SIZE) != 0) {
            return malformed(self.opcode.at, "a barrier counts threads in whole warps");
        }
        sources.extend(vote);
        self.code.effect(Op::Barrier(op), dest.as_slice(), &sources);
        Ok(())
    }

    pub fn warp_barrier(&mut self) -> Result<()> {
        self.must_have(".sync")?;
        let [members] = self.operands()?;
        let members = self.source(members, B32)?;
        self.code.effect(Op::Warp(WarpOp::Sync), &[], &[members]);
        Ok(())
    }

    /// The operands before the member mask, and that mask. Without `.sync` it is the active lanes.
    fn operands_and_members(&mut self, count: usize) -> Result<(&'a [Operand<'a>], Source)> {
        let synchronises = self.has(".sync");
        let operands = self.counted_operands(count + usize::from(synchronises))?;
        let members = match operands.get(count) {
            Some(members) => self.source(members, B32)?,
            None => self.code.effect_into_words(Op::ActiveMask, 1, &[])[0],
        };
        Ok((operands, members))
    }

    pub fn shuffle(&mut self) -> Result<()> {
        let modes =
            [(".up", Shuffle::Up), (".down", Shuffle::Down), (".bfly", Shuffle::Butterfly), (".idx", Shuffle::Index)];
        let (mode, ty) = (self.must_choose(&modes)?, self.ty(&[B32])?);
        let (operands, members) = self.operands_and_members(4)?;
        let (dest, predicate) = self.dest_and_predicate(&operands[0], ty)?;
        let [value, b, c] =
            [self.source(&operands[1], ty)?, self.source(&operands[2], ty)?, self.source(&operands[3], ty)?];

        let code = &mut self.code;
        let lane = code.special(Special::LaneId);
        let step = code.extract(b, 0, 5, false);
        let segment_bits = code.extract(c, 8, 5, false);
        let inner_bits = code.word(IntOp::Xor, &[segment_bits, imm(WARP_SIZE - 1)]);
        let segment = code.word(IntOp::And, &[lane, segment_bits]);
        let mut within_segment = |offset| {
            let offset = code.word(IntOp::And, &[offset, inner_bits]);
            code.word(IntOp::Or, &[segment, offset])
        };
        let bound = within_segment(c);
        let wanted = match mode {
            Shuffle::Index => within_segment(step),
            Shuffle::Up => code.word(IntOp::Sub, &[lane, step]),
            Shuffle::Down => code.word(IntOp::Add, &[lane, step]),
            Shuffle::Butterfly => code.word(IntOp::Xor, &[lane, step]),
        };
        let in_range =
            code.compare(if mode == Shuffle::Up { Relation::GE } else { Relation::LE }, IntType::S32, wanted, bound);
        let from = code.select(in_range, wanted, lane);
        code.effect(Op::Warp(WarpOp::Permute), &[dest], &[members, value, from]);
        predicate.into_iter().for_each(|predicate| code.assign(predicate, in_range));
        Ok(())
    }

    pub fn vote(&mut self) -> Result<()> {
        let op = self.must_choose(&[
            (".all", WarpOp::VoteAll),
            (".any", WarpOp::VoteAny),
            (".uni", WarpOp::VoteUniform),
            (".ballot", WarpOp::Ballot),
        ])?;
        let ty = self.ty(if op == WarpOp::Ballot { &[B32] } else { &[Pred] })?;
        let (operands, members) = self.operands_and_members(2)?;
        let (dest, vote) = (self.dest(&operands[0], ty)?, self.source(&operands[1], Pred)?);
        self.code.effect(Op::Warp(op), &[dest], &[members, vote]);
        Ok(())
    }

    pub fn match_lanes(&mut self) -> Result<()> {
        self.must_have(".sync")?;
        let op = self.must_choose(&[(".any", WarpOp::MatchAny), (".all", WarpOp::MatchAll)])?;
        let ty = self.ty(&[B32, B64])?;
        let [dest, value, members] = self.operands()?;
        let dests = if op == WarpOp::MatchAll {
            let (lanes, agree) = self.dest_and_predicate(dest, B32)?;
            vec![lanes, agree.unwrap_or_else(|| self.code.mask())]
        } else {
            vec![self.dest(dest, B32)?]
        };
        let sources = [self.source(members, B32)?, self.source(value, ty)?];
        self.code.effect(Op::Warp(op), &dests, &sources);
        Ok(())
    }

    pub fn reduce_lanes(&mut self) -> Result<()> {
        self.must_have(".sync")?;
        let op = self.must_choose(&[
            (".add", IntOp::Add),
            (".min", IntOp::Min),
            (".max", IntOp::Max),
            (".and", IntOp::And),
            (".or", IntOp::Or),
            (".xor", IntOp::Xor),
        ])?;
        let ty = self.ty(if matches!(op, IntOp::And | IntOp::Or | IntOp::Xor) { &[B32] } else { &[U32, S32, F32] })?;
        if ty == F32 {
            return self.reduce_floats(op);
        }
        let (dest, [value, members]) = self.typed_operands(ty, [ty, B32])?;
        self.code.effect(Op::Warp(WarpOp::Reduce(op, ty.int())), &[dest], &[members, value]);
        Ok(())
    }

    /// Reduces integers that sort as the floats do, with NaN at the end that wins or that loses.
    fn reduce_floats(&mut self, op: IntOp) -> Result<()> {
        const CANONICAL_NAN: u32 = 0x7fff_ffff;
        let (absolute, keep_nan) = (self.has(".abs"), self.has(".NaN"));
        self.allow(op != IntOp::Add)?;
        let (dest, [value, members]) = self.typed_operands(F32, [F32, B32])?;
        let code = &mut self.code;
        let flip_negatives = |code: &mut Builder, word| {
            let sign = code.int(IntOp::Shr, IntType::S32, &[word, imm(31)]);
            let flip = code.word(IntOp::Shr, &[sign, imm(1)]);
            code.word(IntOp::Xor, &[word, flip])
        };
        let nan_key = imm(if keep_nan == (op == IntOp::Max) { i32::MAX } else { i32::MIN } as u32);
        let is_nan = code.compute(Alu::Classify(FloatClasses::NAN, FloatType::F32), 1, &[value]);
        let key = if absolute { code.extract(value, 0, 31, false) } else { flip_negatives(code, value) };
        let key = code.select(is_nan, nan_key, key);
        let best = code.effect_into_words(Op::Warp(WarpOp::Reduce(op, IntType::S32)), 1, &[members, key])[0];
        let (gives_nan, number) = (code.compare(Relation::EQ, IntType::U32, best, nan_key), flip_negatives(code, best));
        code.put(dest, Alu::Select, &[imm(CANONICAL_NAN), number, gives_nan]);
        Ok(())
    }

    pub fn active_mask(&mut self) -> Result<()> {
        let ty = self.ty(&[B32])?;
        let (dest, []) = self.typed_operands(ty, [])?;
        self.code.effect(Op::ActiveMask, &[dest], &[]);
        Ok(())
    }

    /// The leader is the lowest of the members that take part.
    pub fn elect(&mut self) -> Result<()> {
        self.must_have(".sync")?;
        let [dests, members] = self.operands()?;
        let (dest, Some(elected)) = self.dest_and_predicate(dests, B32)? else {
            return malformed(dests.at, "`elect` writes a lane and a predicate, as in `d|p`");
        };
        let (members, lane) = (self.source(members, B32)?, self.code.special(Special::LaneId));
        let leader =
            self.code.effect_into_words(Op::Warp(WarpOp::Reduce(IntOp::Min, IntType::U32)), 1, &[members, lane])[0];
        let leads = self.code.compare(Relation::EQ, IntType::U32, lane, leader);
        self.code.assign(dest, leader);
        self.code.assign(elected, leads);
        Ok(())
    }
}

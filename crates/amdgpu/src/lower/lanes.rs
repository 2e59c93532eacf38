//! Data that moves between lanes: DPP, the permutes, and reading or writing one lane.

use softwarp_ir::{IntOp, MaskOp, Op, Relation, Source, Special, WaveOp, Word};

use super::emit::{Mask, imm};
use super::function::Lowering;
use super::registers::{self, EXEC};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Dpp, DppPattern, Extension, LdsOffset, MemoryOp, Operand, Swizzle, Value, VectorOp};

const ROW: u32 = 16;

impl Lowering<'_> {
    pub fn pull(&mut self, value: Source, lane: Source) -> Source {
        value.map(|word| self.compute(Op::Wave(WaveOp::Pull), false, &[word.into(), lane]).lo)
    }

    /// A lane outside EXEC gives 0.
    fn pull_active(&mut self, value: Source, lane: Source) -> Source {
        let offered = self.select(registers::mask(EXEC).into(), value, value.map(|_| Word::Imm(0)));
        self.pull(offered, lane)
    }

    /// In each group of lanes, the one that a table of four bits for each lane names.
    fn by_table(&mut self, table: Source, group: u32) -> Source {
        let lane = self.special(Special::LaneId);
        let position = self.insert(imm(0), lane, 2, group.ilog2());
        let entry = self.bits(IntOp::Shr, table, position);
        self.insert(lane, entry.lo.into(), 0, group.ilog2())
    }

    fn by_list(&mut self, lanes: &[u8]) -> Source {
        self.by_table(imm(lanes.iter().rfold(0, |table, lane| table << 4 | u32::from(*lane))), lanes.len() as u32)
    }

    /// The lane to read, and whether there is one.
    fn dpp_lane(&mut self, pattern: DppPattern) -> (Source, Mask) {
        use DppPattern::*;
        let (lane, all, lanes) = (self.special(Special::LaneId), Mask::from(true), self.lanes);
        let mut moved = |by: i32, group: u32, rotates: bool| {
            let within = self.word(IntOp::And, lane, group - 1);
            let target = self.word(IntOp::Add, within, by as u32);
            (
                self.insert(lane, target, 0, group.ilog2()),
                if rotates { all } else { self.is(target, Relation::LT, group) },
            )
        };
        match pattern {
            RowShiftLeft(by) => moved(by.into(), ROW, false),
            RowShiftRight(by) => moved(-i32::from(by), ROW, false),
            RowRotateRight(by) => moved(-i32::from(by), ROW, true),
            WaveShiftLeft | WaveRotateLeft => moved(1, lanes, pattern == WaveRotateLeft),
            WaveShiftRight | WaveRotateRight => moved(-1, lanes, pattern == WaveRotateRight),
            Quad(lanes) => (self.by_list(&lanes), all),
            RowMirror => (self.word(IntOp::Xor, lane, ROW - 1), all),
            HalfRowMirror => (self.word(IntOp::Xor, lane, ROW / 2 - 1), all),
            RowXor(bits) => (self.word(IntOp::Xor, lane, bits.into()), all),
            RowShare(shared) => (self.insert(lane, imm(shared.into()), 0, 4), all),
            Broadcast15 | Broadcast31 => {
                let group = if pattern == Broadcast15 { ROW } else { 2 * ROW };
                let first = self.word(IntOp::And, lane, !(group - 1));
                (self.word(IntOp::Sub, first, 1), self.is(lane, Relation::GE, group))
            }
        }
    }

    /// A lane that finds no source gets zero, or else is no longer enabled.
    fn gather(
        &mut self,
        value: Source,
        (lane, mut found): (Source, Mask),
        fetch_inactive: bool,
        zero_if_missing: bool,
    ) -> Source {
        let value = if fetch_inactive { self.pull(value, lane) } else { self.pull_active(value, lane) };
        if zero_if_missing {
            return self.select(found, value, value.map(|_| Word::Imm(0)));
        }
        if !fetch_inactive {
            let active = self.pull_active(imm(1), lane);
            let active = self.is(active, Relation::NE, 0);
            found = self.masks(MaskOp::And, found, active);
        }
        self.restrict(found);
        value
    }

    fn restrict(&mut self, lanes: Mask) {
        let enabled = self.enabled;
        self.enabled = self.masks(MaskOp::And, enabled, lanes);
    }

    /// Like `raw`, but also valid in the lanes outside EXEC.
    fn in_every_lane(&mut self, operand: &Operand) -> Attempt<Source> {
        if let Value::Vgpr(number) = operand.value { Ok(registers::vector(number).into()) } else { self.raw(operand) }
    }

    /// Applies DPP, if the instruction has it, to its first source.
    pub fn through_dpp(&mut self, mut value: Source) -> Attempt<Source> {
        let extension = self.modifiers().extension;
        if let Extension::Dpp(Dpp { fetch_inactive: true, .. }) | Extension::Dpp8 { fetch_inactive: true, .. } =
            extension
        {
            value = self.in_every_lane(&self.instruction.sources[0])?;
        }
        Ok(match extension {
            Extension::Dpp(Dpp { pattern, row_mask, bank_mask, zero_if_missing, fetch_inactive }) => {
                let chosen = |lane: &u32| row_mask >> (lane / ROW) & bank_mask >> (lane / 4 % 4) & 1 == 1;
                let written = (0..self.lanes).filter(chosen).fold(0, |set, lane| set | 1 << lane);
                let written = if self.lanes == 64 { Source::imm64(written) } else { imm(written as u32) };
                let (written, lane) = (self.spread(written), self.dpp_lane(pattern));
                self.restrict(written);
                self.gather(value, lane, fetch_inactive, zero_if_missing)
            }
            Extension::Dpp8 { lanes, fetch_inactive } => {
                let lane = self.by_list(&lanes);
                self.gather(value, (lane, true.into()), fetch_inactive, true)
            }
            _ => value,
        })
    }

    pub fn across_lanes(&mut self, op: VectorOp) -> Attempt {
        let (result, sources) = (&self.instruction.results[0], &self.instruction.sources);
        let values = sources.iter().map(|source| self.in_every_lane(source)).collect::<Attempt<Vec<_>>>()?;
        let value = match (op, &values[..], self.modifiers().extension, result.value) {
            (VectorOp::ReadFirstLane, &[value], ..) => {
                self.compute(Op::Wave(WaveOp::First), false, &[value, registers::mask(EXEC).into()])
            }
            (VectorOp::ReadLane, &[value, lane], ..) => self.pull(value, lane),
            (VectorOp::PermuteHalves, ..) if self.lanes == 32 => return Ok(()),
            (VectorOp::PermuteHalves, &[value], ..) => {
                let own = self.special(Special::LaneId);
                let other = self.word(IntOp::Xor, own, 32);
                self.pull(value, other)
            }
            (VectorOp::WriteLane, &[value, lane], _, Value::Vgpr(number)) => {
                let (own, last) = (self.special(Special::LaneId), self.lanes - 1);
                let lane = self.word(IntOp::And, lane, last);
                let chosen = self.compare(Relation::EQ, softwarp_ir::IntType::U32, own, lane);
                let merged = self.select(chosen, value, registers::vector(number).into());
                self.copy(registers::vector(number), merged.lo);
                return Ok(());
            }
            (_, &[value, low, high], Extension::Permute { fetch_inactive, zero_if_missing }, _) => {
                let lane = self.by_table(Source::pair(low.lo, high.lo), ROW);
                let lane = self.word(IntOp::Xor, lane, if op == VectorOp::PermuteAcrossRows { ROW } else { 0 });
                self.gather(value, (lane, true.into()), fetch_inactive, zero_if_missing)
            }
            _ => return Err(UNSUPPORTED),
        };
        self.write_words(result, 0, value)
    }

    /// `ds_permute`, `ds_bpermute` and `ds_swizzle`.
    pub fn through_lds(&mut self, op: MemoryOp, address: Source, offset: LdsOffset) -> Attempt {
        let (value, own) = (self.raw(&self.instruction.sources[0])?, self.special(Special::LaneId));
        let lane = match offset {
            LdsOffset::Bytes(offset) => {
                let address = self.word(IntOp::Add, address, offset.into());
                let lane = self.word(IntOp::Shr, address, 2);
                // RDNA takes a wave of 64 as two halves.
                if self.setting.is_rdna() && self.lanes == 64 { self.insert(own, lane, 0, 5) } else { lane }
            }
            LdsOffset::Swizzle(Swizzle::Quad(lanes)) => self.by_list(&lanes),
            LdsOffset::Swizzle(Swizzle::Masks { and, or, xor }) => {
                [(IntOp::And, and | 32), (IntOp::Or, or), (IntOp::Xor, xor)]
                    .into_iter()
                    .fold(own, |lane, (op, bits)| self.word(op, lane, bits.into()))
            }
            _ => return Err(UNSUPPORTED),
        };
        let moved = match op {
            MemoryOp::PushToLane => {
                self.compute(Op::Wave(WaveOp::Push), false, &[value, lane, registers::mask(EXEC).into()])
            }
            _ => self.pull_active(value, lane),
        };
        self.write_words(&self.instruction.results[0], 0, moved)
    }
}

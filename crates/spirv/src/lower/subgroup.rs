//! Subgroup operations. A subgroup is a warp, and the lanes that execute one together are its members.

use rspirv::spirv::{BuiltIn, GroupOperation, Op::*};
use softwarp_ir::build::{Builder, constant, high, imm, low, pair};
use softwarp_ir::{IntOp, IntType, MaskOp, Op, Relation, Source, Special, WarpOp};

use super::floats::Floats;
use super::{Lowering, integers};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::Instruction;
use crate::types::{Scalar, int_type};

/// How two lanes' values are combined.
#[derive(Clone, Copy)]
struct Reduction {
    op: rspirv::spirv::Op,
    scalar: Scalar,
}

impl Reduction {
    fn integer(self) -> Option<(IntOp, bool)> {
        Some(match self.op {
            GroupNonUniformIAdd => (IntOp::Add, false),
            GroupNonUniformIMul => (IntOp::MulLow, false),
            GroupNonUniformSMin | GroupNonUniformUMin => (IntOp::Min, self.op == GroupNonUniformSMin),
            GroupNonUniformSMax | GroupNonUniformUMax => (IntOp::Max, self.op == GroupNonUniformSMax),
            GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => (IntOp::And, false),
            GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => (IntOp::Or, false),
            GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (IntOp::Xor, false),
            _ => return None,
        })
    }

    fn combine(self, code: &mut Builder, a: Source, b: Source) -> Result<Source> {
        if let Some((op, is_signed)) = self.integer() {
            return Ok(integers::apply(code, op, self.scalar.int(is_signed)?, &[a, b]));
        }
        let floats = &mut Floats { code, ty: self.scalar.float()? };
        Ok(match self.op {
            GroupNonUniformFAdd => floats.add(a, b),
            GroupNonUniformFMul => floats.mul(a, b),
            GroupNonUniformFMin => floats.min(a, b),
            _ => floats.max(a, b),
        })
    }

    fn identity(self, code: &mut Builder) -> Result<Source> {
        let (bits, ones) = (self.scalar.bits(), u64::MAX >> (64 - self.scalar.bits()));
        let float = match (self.integer(), self.op) {
            (Some((IntOp::MulLow, _)), _) => return Ok(constant(1, bits)),
            (Some((IntOp::Min | IntOp::And, is_signed)), _) => return Ok(constant(ones >> u32::from(is_signed), bits)),
            (Some((IntOp::Max, true)), _) => return Ok(constant(!(ones >> 1), bits)),
            (Some(_), _) | (_, GroupNonUniformFAdd) => return Ok(constant(0, bits)),
            (_, GroupNonUniformFMul) => 1.0,
            (_, GroupNonUniformFMin) => f64::INFINITY,
            _ => f64::NEG_INFINITY,
        };
        Ok(Floats { code, ty: self.scalar.float()? }.number(float))
    }
}

impl Lowering<'_> {
    /// That of a set of lanes.
    fn lanes_type(&self) -> IntType {
        int_type(self.request.warp_size, false)
    }

    fn lanes_constant(&self, lanes: u64) -> Source {
        constant(lanes, self.request.warp_size)
    }

    fn on_lanes(&mut self, op: IntOp, sources: &[Source]) -> Source {
        self.code.int(op, self.lanes_type(), sources)
    }

    pub(super) fn active_lanes(&mut self) -> Source {
        let lanes = self.code.temp(self.request.warp_size);
        self.code.emit(Op::ActiveMask, &[lanes], &[], None);
        lanes.into()
    }

    /// One of the built-in masks, such as `gl_SubgroupLtMask`.
    pub(super) fn lane_mask(&mut self, which: BuiltIn) -> Source {
        let lane = self.code.special(Special::LaneId);
        let from_own = match which {
            BuiltIn::SubgroupEqMask => 1,
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => u64::MAX,
            _ => u64::MAX << 1,
        };
        let lanes = self.on_lanes(IntOp::Shl, &[self.lanes_constant(from_own), lane]);
        if matches!(which, BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask) {
            self.on_lanes(IntOp::Not, &[lanes])
        } else {
            lanes
        }
    }

    fn across(&mut self, op: WarpOp, bits: u32, sources: &[Source]) -> Source {
        let result = if bits == 1 { self.code.mask() } else { self.code.temp(bits) };
        self.code.emit(Op::Warp(op), &[result], sources, None);
        result.into()
    }

    /// A bit for each active lane of the quad in which the condition holds.
    pub(super) fn quad_ballot(&mut self, condition: Source) -> Source {
        let (members, own) = (self.active_lanes(), self.code.special(Special::LaneId));
        let lanes = self.across(WarpOp::Ballot, self.request.warp_size, &[members, condition]);
        let first = self.code.word(IntOp::And, &[own, imm(!3)]);
        let shifted = self.on_lanes(IntOp::Shr, &[lanes, first]);
        self.code.word(IntOp::And, &[low(shifted), imm(0xf)])
    }

    fn shuffle(&mut self, members: Source, scalar: Scalar, value: Source, lane: Source) -> Source {
        if scalar == Scalar::Bool {
            let word = self.code.select(value, imm(1), imm(0));
            let word = self.across(WarpOp::Permute, 32, &[members, word, lane]);
            return self.code.compare(Relation::NE, IntType::U32, word, imm(0));
        }
        value.map(|word| self.across(WarpOp::Permute, 32, &[members, word.into(), lane]).lo)
    }

    /// The set of lanes in a vector of four words.
    fn ballot_operand(&self, instruction: &Instruction, index: usize) -> Result<Source> {
        let [first, second, _, _] = self.operand(instruction, index)?.parts[..] else {
            return damaged("a ballot has four words");
        };
        Ok(if self.request.warp_size == 64 { pair(first, second) } else { first })
    }

    pub(super) fn subgroup(&mut self, instruction: &Instruction) -> Result<()> {
        let (op, size) = (instruction.op, self.request.warp_size);
        let (members, own) = (self.active_lanes(), self.code.special(Special::LaneId));
        let first = integers::lowest_bit(&mut self.code, size, members);
        let parts = match op {
            GroupNonUniformElect => vec![self.code.compare(Relation::EQ, IntType::U32, own, first)],
            GroupNonUniformAll | GroupNonUniformAny => {
                let vote = if op == GroupNonUniformAll { WarpOp::VoteAll } else { WarpOp::VoteAny };
                vec![self.across(vote, 1, &[members, self.operand(instruction, 1)?.single()?])]
            }
            GroupNonUniformAllEqual => {
                let (value, mut all) = (self.operand(instruction, 1)?, imm(1));
                let scalar = value.ty.scalar()?;
                for &part in &*value.parts {
                    let other = self.shuffle(members, scalar, part, first);
                    let is_equal = match scalar {
                        Scalar::Float(ty) => Floats { code: &mut self.code, ty }.compare(Relation::EQ, part, other),
                        Scalar::Bool => {
                            let differs = self.code.logic(MaskOp::Xor, &[part, other]);
                            self.code.logic(MaskOp::Not, &[differs])
                        }
                        _ => integers::compare(&mut self.code, Relation::EQ, scalar.int(false)?, [part, other]),
                    };
                    all = self.both(all, is_equal);
                }
                vec![self.across(WarpOp::VoteAll, 1, &[members, all])]
            }
            GroupNonUniformBallot => {
                let lanes = self.across(WarpOp::Ballot, size, &[members, self.operand(instruction, 1)?.single()?]);
                vec![low(lanes), high(lanes), imm(0), imm(0)]
            }
            GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract => {
                let lane = if op == GroupNonUniformInverseBallot { own } else { self.index(instruction.word(2)?)? };
                let shifted = self.on_lanes(IntOp::Shr, &[self.ballot_operand(instruction, 1)?, lane]);
                let bit = self.code.word(IntOp::And, &[low(shifted), imm(1)]);
                vec![self.code.compare(Relation::NE, IntType::U32, bit, imm(0))]
            }
            GroupNonUniformBallotBitCount => {
                let counted = match instruction.choice(1, GroupOperation::from_u32)? {
                    GroupOperation::InclusiveScan => self.lane_mask(BuiltIn::SubgroupLeMask),
                    GroupOperation::ExclusiveScan => self.lane_mask(BuiltIn::SubgroupLtMask),
                    _ => self.lanes_constant(u64::MAX),
                };
                let (lanes, ty) =
                    (self.on_lanes(IntOp::And, &[self.ballot_operand(instruction, 2)?, counted]), self.lanes_type());
                vec![integers::count(&mut self.code, IntOp::PopCount, ty, lanes)]
            }
            GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => {
                let (lanes, ty, code) = (self.ballot_operand(instruction, 1)?, self.lanes_type(), &mut self.code);
                vec![if op == GroupNonUniformBallotFindLSB {
                    integers::lowest_bit(code, size, lanes)
                } else {
                    integers::highest_bit(code, ty, lanes)
                }]
            }
            _ if (GroupNonUniformIAdd as u32..=GroupNonUniformLogicalXor as u32).contains(&(op as u32)) => {
                self.reduce_each(instruction, members)?
            }
            _ => {
                let given = if op == GroupNonUniformBroadcastFirst { first } else { self.index(instruction.word(2)?)? };
                let lane = match op {
                    GroupNonUniformShuffleXor => self.code.word(IntOp::Xor, &[own, given]),
                    GroupNonUniformShuffleUp => self.code.word(IntOp::Sub, &[own, given]),
                    GroupNonUniformShuffleDown => self.code.word(IntOp::Add, &[own, given]),
                    GroupNonUniformQuadBroadcast => self.code.word(IntOp::Insert, &[given, own, imm(0), imm(2)]),
                    GroupNonUniformQuadSwap => {
                        let flipped = self.code.word(IntOp::Add, &[given, imm(1)]);
                        self.code.word(IntOp::Xor, &[own, flipped])
                    }
                    _ => given,
                };
                let value = self.operand(instruction, 1)?;
                let scalar = value.ty.scalar()?;
                value.parts.iter().map(|part| self.shuffle(members, scalar, *part, lane)).collect()
            }
        };
        self.define(instruction, parts)
    }

    fn reduce_each(&mut self, instruction: &Instruction, members: Source) -> Result<Vec<Source>> {
        let (operation, value) = (instruction.choice(1, GroupOperation::from_u32)?, self.operand(instruction, 2)?);
        let cluster = match operation {
            GroupOperation::ClusteredReduce => {
                self.constant(instruction.word(3)?)?.min(self.request.warp_size.into()) as u32
            }
            GroupOperation::Reduce | GroupOperation::InclusiveScan | GroupOperation::ExclusiveScan => {
                self.request.warp_size
            }
            other => return unsupported(format_args!("{other:?}")),
        };
        ensure(cluster.is_power_of_two(), "the size of a cluster is no power of two")?;
        let is_bool = value.ty.scalar()? == Scalar::Bool;
        let reduction = Reduction {
            op: instruction.op,
            scalar: if is_bool { Scalar::Int { bits: 32, is_signed: false } } else { value.ty.scalar()? },
        };
        let component = |&part: &Source| {
            let part = if is_bool { self.code.select(part, imm(1), imm(0)) } else { part };
            let result = match operation {
                GroupOperation::InclusiveScan => self.scan(reduction, members, members, part, cluster)?.0,
                GroupOperation::ExclusiveScan => {
                    let (inclusive, before) = self.scan(reduction, members, members, part, cluster)?;
                    let ((earlier, has_one), identity) =
                        (self.pull(members, reduction.scalar, inclusive, before), reduction.identity(&mut self.code)?);
                    self.code.select(has_one, earlier, identity)
                }
                _ => self.reduce(reduction, members, part, cluster)?,
            };
            Ok(if is_bool { self.code.compare(Relation::NE, IntType::U32, result, imm(0)) } else { result })
        };
        value.parts.iter().map(component).collect()
    }

    /// The value of a lane whose number may be -1, and whether there is such a lane.
    fn pull(&mut self, members: Source, scalar: Scalar, value: Source, lane: Source) -> (Source, Source) {
        let (exists, own) =
            (self.code.compare(Relation::GE, IntType::S32, lane, imm(0)), self.code.special(Special::LaneId));
        let lane = self.code.select(exists, lane, own);
        (self.shuffle(members, scalar, value, lane), exists)
    }

    /// An inclusive scan over any set of `peers`, by pointer jumping. It also gives the peer before each lane, or -1.
    fn scan(
        &mut self,
        reduction: Reduction,
        members: Source,
        peers: Source,
        mut value: Source,
        cluster: u32,
    ) -> Result<(Source, Source)> {
        let (below, ty) = (self.lane_mask(BuiltIn::SubgroupLtMask), self.lanes_type());
        let earlier = self.on_lanes(IntOp::And, &[peers, below]);
        let before = integers::highest_bit(&mut self.code, ty, earlier);
        let mut link = before;
        for _ in 0..cluster.ilog2() {
            let (other, exists) = self.pull(members, reduction.scalar, value, link);
            let combined = reduction.combine(&mut self.code, other, value)?;
            value = self.code.select(exists, combined, value);
            link = self.pull(members, Scalar::Int { bits: 32, is_signed: true }, link, link).0;
        }
        Ok((value, before))
    }

    /// A whole warp takes a butterfly of shuffles, and any other set of lanes a scan.
    fn reduce(&mut self, reduction: Reduction, members: Source, value: Source, cluster: u32) -> Result<Source> {
        let (ty, own, result) =
            (self.lanes_type(), self.code.special(Special::LaneId), self.code.temp(reduction.scalar.bits()));
        let [whole, part, done] = [(); 3].map(|()| self.label());
        let is_whole = self.code.compare(Relation::EQ, ty, members, self.lanes_constant(u64::MAX));
        self.branch(is_whole, whole, part);
        self.place(whole);
        let mut sum = value;
        for step in (0..cluster.ilog2()).rev() {
            let lane = self.code.word(IntOp::Xor, &[own, imm(1 << step)]);
            let other = self.shuffle(members, reduction.scalar, sum, lane);
            sum = reduction.combine(&mut self.code, sum, other)?;
        }
        self.code.assign(result, sum);
        self.branch(imm(1), done, done);

        self.place(part);
        let start = self.code.word(IntOp::And, &[own, imm(!(cluster - 1))]);
        let in_cluster = self.on_lanes(IntOp::Shl, &[self.lanes_constant(u64::MAX >> (64 - cluster)), start]);
        let peers = self.on_lanes(IntOp::And, &[members, in_cluster]);
        let (scanned, last) =
            (self.scan(reduction, members, peers, value, cluster)?.0, integers::highest_bit(&mut self.code, ty, peers));
        let sum = self.shuffle(members, reduction.scalar, scanned, last);
        self.code.assign(result, sum);
        self.place(done);
        Ok(result.into())
    }
}

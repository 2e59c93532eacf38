//! The results and sources that each operation has.

use crate::tensor_memory::Verb;
use crate::{
    Access, Accumulator, Alu, AtomicOp, BarrierOp, BlockScale, BulkCopy, FloatOp, Function, Input, IntOp, Kernel,
    LevelFrom, MaskOp, MathStep, MatrixStorage, Mma, Op, Pseudo, Reg, RegClass, Route, Sampling, Service, Space,
    StageOp, TextureOp, TileShuffle, WarpOp, WaveOp,
};
use OperandKind::{Mask, Pair, Rest, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Mask,
    Word,
    Pair,
    /// Any number of further operands, of any kind.
    Rest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub results: Vec<OperandKind>,
    pub sources: Vec<OperandKind>,
}

fn one(results: &[OperandKind], sources: &[OperandKind]) -> Vec<Signature> {
    vec![Signature { results: results.to_vec(), sources: sources.to_vec() }]
}

fn of_bits(bits: u32) -> OperandKind {
    if bits > 32 { Pair } else { Word }
}

fn words(count: impl Into<usize>) -> Vec<OperandKind> {
    vec![Word; count.into()]
}

impl Op {
    /// An instruction has the operands of one of these. Most operations have only one.
    pub fn signatures(&self, kernel: &Kernel) -> Vec<Signature> {
        let lanes = of_bits(kernel.warp_size);
        match *self {
            Self::Alu(alu) => alu.signatures(),
            Self::Special(special) => one(&[if special.is_wide() { Pair } else { Word }], &[]),
            Self::Load { access, .. } => {
                one(&access.words(), &access.sources(access.suspends.then_some(Word).as_slice()))
            }
            Self::Store(access) => one(&[], &access.sources(&access.words())),
            Self::Atomic(access, op) => {
                let value = vec![of_bits(8 * u32::from(access.bytes)); access.bytes.div_ceil(8).into()];
                let sources = access.sources(&value.repeat(if op == AtomicOp::CompareSwap { 2 } else { 1 }));
                [one(&value, &sources), one(&[], &sources)].concat()
            }
            Self::CheckAlignment(access, _) => one(&[], &access.sources(&[])),
            Self::ProxyFence(crate::ProxyFence::AcquireMap) => one(&[], &[Pair]),
            Self::Fence(..) | Self::ProxyFence(_) | Self::GridDependency(_) | Self::Async(_) | Self::ClusterArrive => {
                one(&[], &[])
            }
            Self::Warp(op) => op.signatures(lanes),
            Self::Wave(WaveOp::Any) => one(&[Mask], &[Mask]),
            Self::Wave(WaveOp::Ballot) => one(&[lanes], &[Mask]),
            Self::Wave(WaveOp::Spread) => one(&[Mask], &[lanes]),
            Self::Wave(WaveOp::First) => one(&[Word], &[Word, Mask]),
            Self::Wave(WaveOp::Pull) => one(&[Word], &[Word, Word]),
            Self::Wave(WaveOp::Push) => one(&[Word], &[Word, Word, Mask]),
            Self::Wave(WaveOp::Product(product)) => {
                let [left, right, sums] = product.words(kernel.warp_size);
                one(&vec![Word; sums], &vec![Word; left + right + sums + usize::from(product.sparse)])
            }
            Self::CountThreads(_) => one(&[], &[Mask]),
            Self::ActiveMask => one(&[lanes], &[]),
            Self::Barrier(BarrierOp::Sync | BarrierOp::Arrive | BarrierOp::Warpgroup) => one(&[], &[Word, Word]),
            Self::Barrier(BarrierOp::Count) => one(&[Word], &[Word, Word, Mask]),
            Self::Barrier(BarrierOp::All | BarrierOp::Any) => one(&[Mask], &[Word, Word, Mask]),
            Self::Call(callee) => Vec::from_iter(kernel.functions.get(callee.0 as usize).map(Function::signature)),
            Self::CallIndirect => one(&[Rest], &[Pair, Rest]),
            Self::Service(Service::Printf) => one(&[Word], &[Pair, Pair]),
            Self::Service(Service::AssertFail) => one(&[], &[Pair, Pair, Word, Pair]),
            Self::Service(Service::Malloc) => one(&[Pair], &[Pair, Pair]),
            Self::Service(Service::Free) => one(&[], &[Pair]),
            Self::Service(Service::HostCall) => one(&[], &[]),
            Self::Service(Service::Runtime(_)) => one(&[Pair; 2], &[Pair; crate::RuntimeCall::ARGUMENTS]),
            Self::Sleep => one(&[], &[Word]),
            Self::BulkCopy(bulk) => one(&[], &bulk.sources()),
            Self::TensorMemory(op) => op.verb.signatures(),
            Self::Texture(op) => op.signatures(),
            Self::Stage(StageOp::Input(Input::Interpolated { at: Sampling::Offset, .. }, count)) => {
                one(&words(count), &[Word; 2])
            }
            Self::Stage(StageOp::Input(_, count)) => one(&words(count), &[]),
            Self::Stage(StageOp::Output { words: count, .. }) => one(&[], &words(count)),
            Self::Stage(StageOp::Derivative { .. }) => one(&[Word], &[Word]),
            Self::ClusterTest => one(&[Word], &[]),
            Self::Pseudo(Pseudo::Tally { .. }) => one(&[], &[]),
            Self::Pseudo(Pseudo::Undefined) => one(&[Rest], &[]),
            Self::Pseudo(Pseudo::Use) => one(&[], &[Rest]),
            Self::Pseudo(Pseudo::Shuffle) => one(&[Word], &[lanes, Word, Word, Rest]),
            Self::Pseudo(Pseudo::FreeVote) => WarpOp::VoteAll.signatures(lanes),
        }
    }
}

impl Alu {
    fn signatures(self) -> Vec<Signature> {
        match self {
            Self::Copy => [one(&[Word], &[Word]), one(&[Mask], &[Mask])].concat(),
            Self::Select => one(&[Word], &[Word, Word, Mask]),
            Self::Mask(MaskOp::Not) => one(&[Mask], &[Mask]),
            Self::Mask(MaskOp::And | MaskOp::Or | MaskOp::Xor) => one(&[Mask], &[Mask, Mask]),
            Self::Int(op, ty) => op.signatures(ty.bits()),
            Self::Float(op, ty, _) => one(&[of_bits(ty.bits())], &vec![of_bits(ty.bits()); op.source_count()]),
            Self::Compare { ty, .. } => one(&[Mask], &[of_bits(ty.bits()); 2]),
            Self::Classify(_, ty) => one(&[Mask], &[of_bits(ty.bits())]),
            Self::Convert(conversion) => one(&[of_bits(conversion.to.bits())], &[of_bits(conversion.from.bits())]),
            Self::Math(step, ty, _) => step.signatures(of_bits(ty.bits())),
        }
    }
}

impl IntOp {
    fn signatures(self, bits: u32) -> Vec<Signature> {
        use IntOp::*;
        let (own, wide) = (of_bits(bits), of_bits(2 * bits));
        match self {
            Abs | Neg | Not | Reverse => one(&[own], &[own]),
            Add | Sub | AddSaturate | SubSaturate | MulLow | MulHigh | Div | Rem | Min | Max | And | Or | Xor => {
                one(&[own], &[own, own])
            }
            MadLow => one(&[own], &[own, own, own]),
            AddCarry | SubBorrow => one(&[own, Word], &[own, own, Word]),
            MulWide => one(&[wide], &[Word, Word]),
            MadWide => one(&[wide], &[Word, Word, wide]),
            Shl | Shr => one(&[own], &[own, Word]),
            PopCount | LeadingZeros | FindHighest { .. } => one(&[Word], &[own]),
            Extract => one(&[own], &[own, Word, Word]),
            Insert => one(&[own], &[own, own, Word, Word]),
            FindNthSet | Logic3(_) | Funnel { .. } | PermuteBytes | Dot4 { .. } | Dot2 { .. } => {
                one(&[Word], &[Word; 3])
            }
        }
    }
}

impl FloatOp {
    fn source_count(self) -> usize {
        use FloatOp::*;
        match self {
            Sqrt | Abs | Neg | Approx(_) => 1,
            Add | Sub | Mul | Div | Min { .. } | Max { .. } | CopySign | DivApprox => 2,
            Fma => 3,
        }
    }
}

impl MathStep {
    fn signatures(self, own: OperandKind) -> Vec<Signature> {
        match self {
            Self::Ldexp | Self::TrigPreop => one(&[own], &[own, Word]),
            Self::Mantissa => one(&[own], &[own]),
            Self::Exponent | Self::Class => one(&[Word], &[own]),
            Self::DivScale | Self::DivFixup => one(&[own], &[own; 3]),
            Self::DivRescales => one(&[Word], &[own; 2]),
            Self::DivFma => one(&[own], &[own, own, own, Word]),
        }
    }
}

impl Access {
    fn words(&self) -> Vec<OperandKind> {
        words(self.bytes.div_ceil(4))
    }

    fn sources(&self, data: &[OperandKind]) -> Vec<OperandKind> {
        let address = if matches!(self.space, Space::Generic | Space::Global) { Pair } else { Word };
        [&[address], data, self.index.map(|_| Word).as_slice()].concat()
    }
}

impl WarpOp {
    fn signatures(self, lanes: OperandKind) -> Vec<Signature> {
        let with = |results: &[OperandKind], sources: &[OperandKind]| one(results, &[&[lanes], sources].concat());
        let tiles = [1u8, 2, 4].map(words);
        match self {
            Self::Sync => with(&[], &[]),
            Self::Permute => with(&[Word], &[Word, Word]),
            Self::VoteAll | Self::VoteAny | Self::VoteUniform => with(&[Mask], &[Mask]),
            Self::Ballot => with(&[lanes], &[Mask]),
            Self::MatchAny => [Word, Pair].map(|value| with(&[lanes], &[value])).concat(),
            Self::MatchAll => [Word, Pair].map(|value| with(&[lanes, Mask], &[value])).concat(),
            Self::Reduce(..) => with(&[Word], &[Word]),
            Self::Mma(product) => with(&product.sums(product.result), &product.sources()),
            Self::ScaledMma(product, _) => {
                with(&product.sums(product.result), &[product.sources(), words(BlockScale::SOURCES)].concat())
            }
            Self::QuadMma(product) => {
                with(&words(4 * product.result.per_tile()), &words(4 + 4 * product.addend.per_tile()))
            }
            Self::TileShuffle(TileShuffle::RowsToTiles { .. }) => tiles.map(|tiles| with(&tiles, &[Word; 4])).concat(),
            Self::TileShuffle(TileShuffle::TilesToRows { .. }) => tiles.map(|tiles| with(&[Word; 4], &tiles)).concat(),
            Self::TileShuffle(TileShuffle::Transpose) => with(&[Word], &[Word]),
        }
    }
}

impl Mma {
    fn sums(&self, sum: Accumulator) -> Vec<OperandKind> {
        let tiles = usize::from(self.rows) * usize::from(self.columns);
        vec![if matches!(sum, Accumulator::F64(_)) { Pair } else { Word }; tiles * sum.per_tile()]
    }

    fn sources(&self) -> Vec<OperandKind> {
        let tiles = [self.rows * self.depth, self.depth << u8::from(self.sparse.is_some())];
        let [a, b] = [0, 1].map(|side| match self.held[side] {
            MatrixStorage::Registers => vec![of_bits(self.factors[side].bits()); tiles[side].into()],
            MatrixStorage::Shared { .. } => vec![Pair],
        });
        let (metadata, adds) = (self.sparse.map(|_| Word), self.is_asynchronous().then_some(Mask));
        [&a, &b, metadata.as_slice(), adds.as_slice(), &self.sums(self.addend)].concat()
    }
}

impl BulkCopy {
    fn sources(&self) -> Vec<OperandKind> {
        let other = if self.route == Route::Peer { Word } else { Pair };
        [vec![Word, other], words(3 + self.coordinates())].concat()
    }
}

impl Verb {
    fn signatures(self) -> Vec<Signature> {
        match self {
            Self::Allocate => one(&[Word], &[Word, Word]),
            Self::Free | Self::Commit { .. } => one(&[], &[Word, Word]),
            Self::Relinquish => one(&[], &[]),
            Self::Load(fragment) => one(&words(fragment.words), &[Word]),
            Self::Store(fragment) => one(&[], &words(1 + fragment.words)),
            Self::Copy(..) => one(&[], &[Word, Pair]),
            Self::Shift => one(&[], &[Word]),
            Self::Mma(_) => {
                one(&[], &[&[Word, Pair, Pair, Word, Mask, Word, Word, Word, Pair], &[Word; 8][..]].concat())
            }
        }
    }
}

impl TextureOp {
    fn signatures(self) -> Vec<Signature> {
        let (results, count): (&[OperandKind], u8) = match self {
            Self::Sample(sample) => {
                let for_level = match sample.level {
                    LevelFrom::Base => 0,
                    LevelFrom::Operand | LevelFrom::Quad => 1,
                    LevelFrom::Gradients => 6,
                };
                (&[Word; 4], 7 + for_level + u8::from(sample.compares))
            }
            Self::Format | Self::Unformat => (&[Word; 4], 4),
            Self::Is { .. } => (&[Word], 0),
            Self::SurfaceAddress { .. } => (&[Pair, Mask], 4),
            Self::Query(_) => (&[Word], 1),
        };
        let sampler = matches!(self, Self::Sample(sample) if sample.has_sampler).then_some(Pair);
        one(results, &[&[Pair], &words(count)[..], sampler.as_slice()].concat())
    }
}

impl Function {
    fn signature(&self) -> Signature {
        let operand = |reg: &Reg| if self.regs.get(reg.index()) == Some(&RegClass::Mask) { Mask } else { Word };
        Signature {
            results: self.results.iter().map(operand).collect(),
            sources: self.params.iter().map(operand).collect(),
        }
    }
}

//! `mma` and `wgmma`, whose fragments the ISA lays out as the IR's tiles.

use softwarp_ir::tensor_memory::{Kind, Scale};
use softwarp_ir::{
    Accumulator, AsyncGroup, BlockScale, Dest, MatrixStorage, Mma, Multiplicand, Op, QuadMma, Rounding, Source,
    Summation, WarpOp,
};

use super::float::ROUNDINGS;
use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};
use softwarp_ir::build::imm;

pub(super) const FACTORS: [(&str, Multiplicand); 14] = [
    (".f16", Multiplicand::F16),
    (".bf16", Multiplicand::Bf16),
    (".tf32", Multiplicand::Tf32),
    (".e4m3", Multiplicand::E4m3),
    (".e5m2", Multiplicand::E5m2),
    (".e2m3", Multiplicand::E2m3),
    (".e3m2", Multiplicand::E3m2),
    (".e2m1", Multiplicand::PaddedE2m1),
    (".f64", Multiplicand::F64),
    (".u8", Multiplicand::U8),
    (".s8", Multiplicand::S8),
    (".u4", Multiplicand::U4),
    (".s4", Multiplicand::S4),
    (".b1", Multiplicand::Bit),
];
pub(super) const SUMS: [(&str, Accumulator); 4] = [
    (".f16", Accumulator::F16),
    (".f32", Accumulator::F32),
    (".f64", Accumulator::F64(Rounding::NearestEven)),
    (".s32", Accumulator::S32 { saturate: false }),
];
pub(super) const LAYOUTS: [(&str, bool); 2] = [(".row", true), (".col", false)];

/// The type of a register that holds such sums, or the factors that go with them.
pub(super) fn register_type(sum: Accumulator) -> Ty {
    if matches!(sum, Accumulator::F64(_)) { F64 } else { B32 }
}

impl<'a> Lowering<'a, '_> {
    pub fn sync_aligned(&mut self) -> Result<()> {
        self.has(".aligned");
        self.must_have(".sync")
    }

    /// Takes M, N and K.
    pub fn matrix_shape(&mut self) -> Result<[u32; 3]> {
        let shape = self.take(|text| {
            let (m, (n, k)) =
                text.strip_prefix(".m")?.split_once('n').and_then(|(m, rest)| Some((m, rest.split_once('k')?)))?;
            Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
        });
        self.allow(shape.is_some()).map(|()| shape.unwrap_or_default())
    }

    pub fn dests(&mut self, operand: &'a Operand<'a>, count: u32, ty: Ty) -> Result<Vec<Dest>> {
        self.vector(operand, count)?.into_iter().map(|element| self.dest(element, ty)).collect()
    }

    /// Takes the types of D, A, B and C, and what changes their arithmetic. The product is that of one tile each.
    pub fn product_types(&mut self, names_factors: bool, names_addend: bool) -> Result<Mma> {
        let mut result = self.must_choose(&SUMS)?;
        let mut factors = [Multiplicand::F16; 2];
        for factor in factors.iter_mut().filter(|_| names_factors) {
            *factor = self.must_choose(&FACTORS)?;
        }
        let mut addend = if names_addend { self.must_choose(&SUMS)? } else { result };
        let fits = |factor: Multiplicand, sum: Accumulator| match factor {
            Multiplicand::F16
            | Multiplicand::E4m3
            | Multiplicand::E5m2
            | Multiplicand::E2m3
            | Multiplicand::E3m2
            | Multiplicand::PaddedE2m1 => {
                matches!(sum, Accumulator::F16 | Accumulator::F32)
            }
            Multiplicand::Bf16 | Multiplicand::Tf32 => sum == Accumulator::F32,
            Multiplicand::F64 => matches!(sum, Accumulator::F64(_)),
            _ => matches!(sum, Accumulator::S32 { .. }),
        };
        let alike = factors[0] == factors[1] || factors[0].bits() == factors[1].bits() && factors[0].bits() <= 8;
        self.allow(alike && factors.iter().all(|factor| fits(*factor, result) && fits(*factor, addend)))?;
        match result {
            Accumulator::S32 { .. } if factors[0] == Multiplicand::Bit => {
                self.must_have(".popc")?;
                factors = [self.must_choose(&[(".and", Multiplicand::Bit), (".xor", Multiplicand::XorBit)])?; 2];
            }
            Accumulator::S32 { .. } => [result, addend] = [Accumulator::S32 { saturate: self.has(".satfinite") }; 2],
            Accumulator::F64(_) => {
                [result, addend] = [Accumulator::F64(self.choose(&ROUNDINGS).unwrap_or_default()); 2]
            }
            Accumulator::F16 | Accumulator::F32 => {}
        }
        let (held, sparse, negated, summation) = ([MatrixStorage::Registers; 2], None, false, Summation::ONE_GROUP);
        Ok(Mma { factors, held, addend, result, rows: 1, columns: 1, depth: 1, sparse, negated, summation })
    }

    /// The tiles of A along K.
    fn depth(&self, product: &Mma, k: u32, sparse: bool) -> Result<u8> {
        let tile = (4 * product.factors[0].per_lane()) << u32::from(sparse);
        let most = if product.factors[0] == Multiplicand::F64 { 4 } else { 2 };
        let has_sparse_form = (4..=32).contains(&product.factors[0].bits());
        let fits = k.is_multiple_of(tile) && (k / tile).is_power_of_two() && k / tile <= most;
        self.allow(fits && (has_sparse_form || !sparse)).map(|()| (k / tile) as u8)
    }

    /// Takes the metadata and the selector of a sparse product.
    fn sparsity(&mut self, product: &mut Mma, operands: &mut &'a [Operand<'a>]) -> Result<Source> {
        let (metadata, selector) = (self.next_operand(operands)?, self.next_operand(operands)?);
        let choices = if product.factors[0].bits() >= 16 { 4 } else { 2 } / product.depth;
        match self.literal(selector)? {
            chosen if chosen < choices.into() => product.sparse = Some(chosen as u8),
            _ => return malformed(selector.at, format!("the selector of this shape is less than {choices}")),
        }
        self.source(metadata, B32)
    }

    pub fn mma(&mut self) -> Result<()> {
        self.sync_aligned()?;
        let (sparse, [m, n, k]) = (self.has_any(&[".sp", ".sp::ordered_metadata"]), self.matrix_shape()?);
        let row_major = [self.must_choose(&LAYOUTS)?, self.must_choose(&LAYOUTS)?];
        let (kind, count) = if self.spelling().contains(".kind::") { self.scaled_kind()? } else { (Kind::F16, 0) };
        let mut product = self.product_types(true, true)?;
        if matches!(kind, Kind::Mxf4 | Kind::Mxf4nvf4) {
            self.allow(product.factors == [Multiplicand::PaddedE2m1; 2])?;
            product.factors = [Multiplicand::E2m1; 2];
        }
        let scale =
            (count > 0).then(|| self.must_choose(&[(".ue8m0", Scale::Ue8m0), (".ue4m3", Scale::Ue4m3)])).transpose()?;
        let Mma { factors, addend, result, .. } = product;
        let (op, counts, metadata);
        let mut operands = self.all_operands()?;
        let Some([d, a, b, c]) = operands.split_off(..4) else { return self.wrong_count("4 or 6") };
        if (factors[0], [m, n, k], sparse) == (Multiplicand::F16, [8, 8, 4], false) {
            let product = QuadMma { row_major, addend, result, summation: None };
            (op, counts, metadata) = (WarpOp::QuadMma(product), [2, 2, 4], None);
        } else {
            self.allow(row_major == [true, false] && n == 8 && (m == 16 || m == 8 && !sparse))?;
            (product.rows, product.depth) = (m as u8 / 8, self.depth(&product, k, sparse)?);
            metadata = sparse.then(|| self.sparsity(&mut product, &mut operands)).transpose()?;
            counts = [product.rows * product.depth, product.depth << u8::from(sparse), product.rows].map(u32::from);
            let is_common = [addend, result] == [Accumulator::F32; 2] && [product.rows, product.depth] == [2; 2];
            self.allow(scale.is_none() || is_common && factors[0].bits() <= 8)?;
            op = scale.map_or(WarpOp::Mma(product), |scale| WarpOp::ScaledMma(product, BlockScale { scale, count }));
        }
        let mut scales = Vec::new();
        for _side in (0..2).filter(|_| matches!(op, WarpOp::ScaledMma(..))) {
            scales.extend(self.values(self.next_operand(&mut operands)?, 1, B32)?);
            scales.extend(self.values(self.next_operand(&mut operands)?, 2, U16)?);
        }
        self.no_more_operands(operands)?;
        let ty = register_type(result);
        let (a, b) = (self.values(a, counts[0], ty)?, self.values(b, counts[1], ty)?);
        let c = self.values(c, counts[2] * addend.per_tile() as u32, ty)?;
        let dests = self.dests(d, counts[2] * result.per_tile() as u32, ty)?;
        self.code.effect(Op::Warp(op), &dests, &[vec![imm(!0)], a, b, Vec::from_iter(metadata), c, scales].concat());
        Ok(())
    }

    pub fn wgmma(&mut self) -> Result<()> {
        self.sync_aligned()?;
        if self.has(".fence") {
            return self.operands::<0>().map(drop);
        } else if self.group(AsyncGroup::Wgmma)? {
            return Ok(());
        }
        self.must_have(".mma_async")?;
        let (sparse, [m, n, k]) = (self.has(".sp"), self.matrix_shape()?);
        let mut product = self.product_types(true, false)?;
        (product.rows, product.columns, product.depth) = (2, (n / 8) as u8, self.depth(&product, k, sparse)?);
        let factor = product.factors[0];
        self.allow(
            m == 64
                && n.is_multiple_of(8)
                && (8..=256).contains(&n)
                && product.depth == 2
                && factor != Multiplicand::F64
                && product.factors.iter().all(|factor| factor.packing() == softwarp_ir::tensor_memory::Packing::BYTES),
        )?;

        let mut operands = self.all_operands()?;
        let Some([d, a, b]) = operands.split_off(..3) else { return self.wrong_count("more") };
        let a_in_registers = matches!(a.kind, OperandKind::Vector(_));
        let mut sources = vec![imm(!0)];
        sources.extend(if a_in_registers { self.values(a, 4, B32)? } else { vec![self.source(a, B64)?] });
        sources.push(self.source(b, B64)?);
        sources.extend(sparse.then(|| self.sparsity(&mut product, &mut operands)).transpose()?);
        sources.push(self.source(self.next_operand(&mut operands)?, Pred)?);
        for _scale in (0..2).filter(|_| !matches!(product.result, Accumulator::S32 { .. })) {
            product.negated ^= (self.literal(self.next_operand(&mut operands)?)? as i64) < 0;
        }
        for side in usize::from(a_in_registers)..2 {
            let transposed = factor.bits() == 16 && self.literal(self.next_operand(&mut operands)?)? != 0;
            product.held[side] = MatrixStorage::Shared { transposed };
        }
        self.no_more_operands(operands)?;
        let dests = self.dests(d, n / 4 * product.result.per_tile() as u32, B32)?;
        sources.extend(dests.iter().map(|dest| Source::from(*dest)));
        self.code.effect(Op::Warp(WarpOp::Mma(product)), &dests, &sources);
        Ok(())
    }
}

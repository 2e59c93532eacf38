//! `mma` and `wgmma`, whose fragments the ISA lays out as the IR's tiles.

use softwarp_ir::{Dest, Factor, Held, Op, Product, QuadProduct, Queue, Rounding, Source, Sum, Summation, WarpOp};

use super::builder::imm;
use super::float::ROUNDINGS;
use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use crate::syntax::{Operand, OperandKind};

pub(super) const FACTORS: [(&str, Factor); 11] = [
    (".f16", Factor::F16),
    (".bf16", Factor::Bf16),
    (".tf32", Factor::Tf32),
    (".e4m3", Factor::E4m3),
    (".e5m2", Factor::E5m2),
    (".f64", Factor::F64),
    (".u8", Factor::U8),
    (".s8", Factor::S8),
    (".u4", Factor::U4),
    (".s4", Factor::S4),
    (".b1", Factor::Bit),
];
pub(super) const SUMS: [(&str, Sum); 4] = [
    (".f16", Sum::F16),
    (".f32", Sum::F32),
    (".f64", Sum::F64(Rounding::NearestEven)),
    (".s32", Sum::S32 { saturate: false }),
];
pub(super) const LAYOUTS: [(&str, bool); 2] = [(".row", true), (".col", false)];

/// The type of a register that holds such sums, or the factors that go with them.
pub(super) fn register_type(sum: Sum) -> Ty {
    if matches!(sum, Sum::F64(_)) { F64 } else { B32 }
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
    pub fn product_types(&mut self, names_factors: bool, names_addend: bool) -> Result<Product> {
        let mut result = self.must_choose(&SUMS)?;
        let mut factors = [Factor::F16; 2];
        for factor in factors.iter_mut().filter(|_| names_factors) {
            *factor = self.must_choose(&FACTORS)?;
        }
        let mut addend = if names_addend { self.must_choose(&SUMS)? } else { result };
        let fits = |factor: Factor, sum: Sum| match factor {
            Factor::F16 | Factor::E4m3 | Factor::E5m2 => matches!(sum, Sum::F16 | Sum::F32),
            Factor::Bf16 | Factor::Tf32 => sum == Sum::F32,
            Factor::F64 => matches!(sum, Sum::F64(_)),
            _ => matches!(sum, Sum::S32 { .. }),
        };
        let alike = factors[0] == factors[1] || factors[0].bits() == factors[1].bits() && factors[0].bits() <= 8;
        self.allow(alike && factors.iter().all(|factor| fits(*factor, result) && fits(*factor, addend)))?;
        match result {
            Sum::S32 { .. } if factors[0] == Factor::Bit => {
                self.must_have(".popc")?;
                factors = [self.must_choose(&[(".and", Factor::Bit), (".xor", Factor::XorBit)])?; 2];
            }
            Sum::S32 { .. } => [result, addend] = [Sum::S32 { saturate: self.has(".satfinite") }; 2],
            Sum::F64(_) => [result, addend] = [Sum::F64(self.choose(&ROUNDINGS).unwrap_or_default()); 2],
            Sum::F16 | Sum::F32 => {}
        }
        let (held, sparse, negated, summation) = ([Held::Registers; 2], None, false, Summation::ONE_GROUP);
        Ok(Product { factors, held, addend, result, rows: 1, columns: 1, depth: 1, sparse, negated, summation })
    }

    /// The tiles of A along K.
    fn depth(&self, product: &Product, k: u32, sparse: bool) -> Result<u8> {
        let tile = (4 * product.factors[0].per_lane()) << u32::from(sparse);
        let most = if product.factors[0] == Factor::F64 { 4 } else { 2 };
        let has_sparse_form = (4..=32).contains(&product.factors[0].bits());
        let fits = k.is_multiple_of(tile) && (k / tile).is_power_of_two() && k / tile <= most;
        self.allow(fits && (has_sparse_form || !sparse)).map(|()| (k / tile) as u8)
    }

    /// Takes the metadata and the selector of a sparse product.
    fn sparsity(&mut self, product: &mut Product, operands: &mut &'a [Operand<'a>]) -> Result<Source> {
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
        let mut product = self.product_types(true, true)?;
        let Product { factors, addend, result, .. } = product;
        let (op, counts, metadata);
        let mut operands = self.all_operands()?;
        let Some([d, a, b, c]) = operands.split_off(..4) else { return self.wrong_count("4 or 6") };
        if (factors[0], [m, n, k], sparse) == (Factor::F16, [8, 8, 4], false) {
            let product = QuadProduct { row_major, addend, result, summation: None };
            (op, counts, metadata) = (WarpOp::QuadProduct(product), [2, 2, 4], None);
        } else {
            self.allow(row_major == [true, false] && n == 8 && (m == 16 || m == 8 && !sparse))?;
            (product.rows, product.depth) = (m as u8 / 8, self.depth(&product, k, sparse)?);
            metadata = sparse.then(|| self.sparsity(&mut product, &mut operands)).transpose()?;
            counts = [product.rows * product.depth, product.depth << u8::from(sparse), product.rows].map(u32::from);
            op = WarpOp::Product(product);
        }
        self.no_more_operands(operands)?;
        let ty = register_type(result);
        let (a, b) = (self.values(a, counts[0], ty)?, self.values(b, counts[1], ty)?);
        let c = self.values(c, counts[2] * addend.per_tile() as u32, ty)?;
        let dests = self.dests(d, counts[2] * result.per_tile() as u32, ty)?;
        self.code.effect(Op::Warp(op), &dests, &[vec![imm(!0)], a, b, Vec::from_iter(metadata), c].concat());
        Ok(())
    }

    pub fn wgmma(&mut self) -> Result<()> {
        self.sync_aligned()?;
        if self.has(".fence") {
            return self.operands::<0>().map(drop);
        } else if self.group(Queue::Products)? {
            return Ok(());
        }
        self.must_have(".mma_async")?;
        let (sparse, [m, n, k]) = (self.has(".sp"), self.matrix_shape()?);
        let mut product = self.product_types(true, false)?;
        (product.rows, product.columns, product.depth) = (2, (n / 8) as u8, self.depth(&product, k, sparse)?);
        let factor = product.factors[0];
        self.allow(
            m == 64 && n.is_multiple_of(8) && (8..=256).contains(&n) && product.depth == 2 && factor != Factor::F64,
        )?;

        let mut operands = self.all_operands()?;
        let Some([d, a, b]) = operands.split_off(..3) else { return self.wrong_count("more") };
        let a_in_registers = matches!(a.kind, OperandKind::Vector(_));
        let mut sources = vec![imm(!0)];
        sources.extend(if a_in_registers { self.values(a, 4, B32)? } else { vec![self.source(a, B64)?] });
        sources.push(self.source(b, B64)?);
        sources.extend(sparse.then(|| self.sparsity(&mut product, &mut operands)).transpose()?);
        sources.push(self.source(self.next_operand(&mut operands)?, Pred)?);
        for _scale in (0..2).filter(|_| !matches!(product.result, Sum::S32 { .. })) {
            product.negated ^= (self.literal(self.next_operand(&mut operands)?)? as i64) < 0;
        }
        for side in usize::from(a_in_registers)..2 {
            let transposed = factor.bits() == 16 && self.literal(self.next_operand(&mut operands)?)? != 0;
            product.held[side] = Held::Shared { transposed };
        }
        self.no_more_operands(operands)?;
        let dests = self.dests(d, n / 4 * product.result.per_tile() as u32, B32)?;
        sources.extend(dests.iter().map(|dest| Source::from(*dest)));
        self.code.effect(Op::Warp(WarpOp::Product(product)), &dests, &sources);
        Ok(())
    }
}

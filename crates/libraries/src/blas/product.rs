//! `C = alpha * A * B + beta * C`, which most of BLAS comes down to.

use softwarp_runtime::device::{Operands, Usage};
use softwarp_runtime::platform::{Result, ensure};

use super::handle::Blas;
use super::precision::Precision;
use super::triangle::{Structure, Triangle};
use crate::element::{Number, in_working_type};
use crate::matrix::{Matrix, Outcome, Scalar, Spacing, View};

#[derive(Clone, Copy)]
pub struct Product {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Scalar,
    pub c: Matrix,
    pub precision: Precision,
    /// Of A and of B, if only a triangle is stored.
    pub structures: [Option<Structure>; 2],
    /// Present if only a triangle of C is to change.
    pub update: Option<TriangleUpdate>,
}

#[derive(Clone, Copy)]
pub struct TriangleUpdate {
    pub triangle: Triangle,
    pub is_hermitian: bool,
    /// The transpose of the product is added too, as in `syr2k`.
    pub is_twofold: bool,
}

/// The matrices of a batch.
#[derive(Clone, Copy)]
pub struct Batch {
    pub count: i64,
    pub spacings: [Spacing; 3],
}

impl Batch {
    pub const ONE: Self = Self::strided(1, [0; 3]);

    pub const fn strided(count: i64, [a, b, c]: [i64; 3]) -> Self {
        Self { count, spacings: [Spacing::Stride(a), Spacing::Stride(b), Spacing::Stride(c)] }
    }

    pub fn of_pointers(count: i64) -> Self {
        Self { count, spacings: [Spacing::Pointers; 3] }
    }
}

impl Product {
    pub fn new(alpha: Scalar, a: Matrix, b: Matrix, beta: Scalar, c: Matrix, precision: Precision) -> Self {
        Self { alpha, a, b, beta, c, precision, structures: [None; 2], update: None }
    }

    pub(super) fn submit(self, blas: Blas, batch: Batch) -> Result<()> {
        ensure(batch.count >= 0)?;
        if self.c.shape.len() == 0 || batch.count == 0 {
            return Ok(());
        }
        blas.run(move |operands| in_working_type!(self.precision.working, multiply(&self, batch, operands)))
    }
}

/// As in BLAS, A and B are not read if alpha is zero, and C is not if beta is.
fn multiply<T: Number>(product: &Product, batch: Batch, operands: &mut Operands) -> Outcome {
    let Product { alpha, a, b, beta, c, precision, structures, update } = *product;
    let (alpha, beta, zero, threads) =
        (alpha.value::<T>(operands)?, beta.value::<T>(operands)?, T::default(), operands.threads);
    let usage = if beta == zero && update.is_none() { Usage::Write } else { Usage::Update };
    for index in 0..batch.count as usize {
        let c = c.in_batch(operands, batch.spacings[2], index)?;
        let mut factor = |matrix: Matrix, which: usize| -> Outcome<View<T>> {
            let matrix = matrix.in_batch(operands, batch.spacings[which], index)?;
            let stored = match precision.narrowing {
                // `trmm` and `trmv` work in place.
                None if matrix.address == c.address => matrix.copy(operands)?,
                narrowing => matrix.read_narrowed(operands, narrowing)?,
            };
            Ok(match structures[which] {
                Some(structure) => structure.expand(&stored),
                None => stored,
            })
        };
        let factors = if alpha == zero || a.shape.columns == 0 { None } else { Some((factor(a, 0)?, factor(b, 1)?)) };
        let compute = |result: &mut View<T>, beta| match &factors {
            Some((a, b)) => result.multiply(alpha, a, b, beta, threads),
            None => result.scale(beta),
        };
        c.change(operands, usage, |c| match update {
            None => compute(c, beta),
            Some(update) => {
                let mut whole = View::zeros_like(c.shape);
                compute(&mut whole, zero);
                update.apply(c, &whole, beta);
            }
        })?;
        let is_half = update.is_some_and(|update| !update.is_twofold)
            || structures.iter().flatten().any(Structure::is_triangular);
        let products =
            if factors.is_some() { (c.shape.len() * a.shape.columns) as u64 >> u8::from(is_half) } else { 0 };
        operands.count(precision.arithmetic, precision.operations(products));
    }
    Ok(())
}

impl TriangleUpdate {
    fn apply<T: Number>(self, c: &mut View<T>, product: &View<T>, beta: T) {
        let (size, zero) = (c.shape.rows, T::default());
        for (row, column) in
            (0..size).flat_map(|column| self.triangle.rows_of(column, size).map(move |row| (row, column)))
        {
            let mirrored =
                if self.is_twofold { product.get(column, row).conjugate_if(self.is_hermitian) } else { zero };
            let sum = product.get(row, column) + mirrored + if beta == zero { zero } else { beta * c.get(row, column) };
            c.set(row, column, if self.is_hermitian && row == column { T::from_real(sum.widened().re) } else { sum });
        }
    }
}

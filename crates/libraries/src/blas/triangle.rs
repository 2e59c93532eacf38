//! Matrices of which one triangle is stored, and systems of equations with a triangular one.

use std::ops::Range;

use softwarp_runtime::device::{Operands, Usage};
use softwarp_runtime::platform::{Result, ensure};

use super::handle::Blas;
use super::precision::Precision;
use super::product::Batch;
use super::{Operation, flag};
use crate::element::{Number, in_working_type};
use crate::matrix::{Matrix, Outcome, Scalar, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    /// For a `cublasFillMode_t`.
    pub fn numbered(fill: u32) -> Result<Self> {
        Ok(if flag(fill)? { Self::Upper } else { Self::Lower })
    }

    /// Where it is once the operation has been applied to its matrix.
    pub fn after(self, operation: Operation) -> Self {
        if (self == Self::Lower) == (operation == Operation::NONE) { Self::Lower } else { Self::Upper }
    }

    pub fn rows_of(self, column: usize, size: usize) -> Range<usize> {
        if self == Self::Lower { column..size } else { 0..column + 1 }
    }
}

#[derive(Clone, Copy)]
pub enum Structure {
    Symmetric { stored: Triangle, is_hermitian: bool },
    Triangular { stored: Triangle, has_unit_diagonal: bool },
}

impl Structure {
    pub fn is_triangular(&self) -> bool {
        matches!(self, Self::Triangular { .. })
    }

    /// The whole matrix, whatever the other triangle holds.
    pub fn expand<T: Number>(self, matrix: &View<T>) -> View<T> {
        let (mut whole, size) = (View::zeros_like(matrix.shape), matrix.shape.rows);
        let (Self::Symmetric { stored, .. } | Self::Triangular { stored, .. }) = self;
        whole.update(|row, column, _| match self {
            Self::Symmetric { is_hermitian: true, .. } if row == column => {
                T::from_real(matrix.get(row, row).widened().re)
            }
            Self::Triangular { has_unit_diagonal: true, .. } if row == column => T::from_real(1.0),
            _ if stored.rows_of(column, size).contains(&row) => matrix.get(row, column),
            Self::Symmetric { is_hermitian, .. } => matrix.get(column, row).conjugate_if(is_hermitian),
            Self::Triangular { .. } => T::default(),
        });
        whole
    }
}

/// `A * X = alpha * B`, where X replaces B.
#[derive(Clone, Copy)]
pub struct System {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub triangle: Triangle,
    pub has_unit_diagonal: bool,
}

impl System {
    /// `X * A = alpha * B` with the same matrices.
    pub fn on_the_right(self) -> Self {
        Self {
            a: self.a.transposed(),
            b: self.b.transposed(),
            triangle: self.triangle.after(Operation::TRANSPOSE),
            ..self
        }
    }

    pub(super) fn submit(self, blas: Blas, batch: Batch) -> Result<()> {
        ensure(batch.count >= 0)?;
        if self.b.shape.len() == 0 || batch.count == 0 {
            return Ok(());
        }
        blas.run(move |operands| in_working_type!(self.b.element, solve(&self, batch, operands)))
    }

    /// Solves for one half of the rows, takes them out of the others with a product, and solves for those.
    fn substitute<T: Number>(&self, a: &View<T>, b: &mut View<T>, threads: usize) {
        let (size, all) = (b.shape.rows, 0..b.shape.columns);
        if size == 1 {
            return b.update(|_, _, value| if self.has_unit_diagonal { value } else { value / a.get(0, 0) });
        }
        let (first, second) = match self.triangle {
            Triangle::Lower => (0..size / 2, size / 2..size),
            Triangle::Upper => (size / 2..size, 0..size / 2),
        };
        let (mut solved, mut rest, one) =
            (b.part(first.clone(), all.clone()), b.part(second.clone(), all), T::from_real(1.0));
        self.substitute(&a.part(first.clone(), first.clone()), &mut solved, threads);
        rest.multiply(-one, &a.part(second.clone(), first), &solved, one, threads);
        self.substitute(&a.part(second.clone(), second), &mut rest, threads);
    }
}

fn solve<T: Number>(system: &System, batch: Batch, operands: &mut Operands) -> Outcome {
    let (alpha, threads, precision) = (system.alpha.value::<T>(operands)?, operands.threads, Precision::plain(T::TYPE));
    for index in 0..batch.count as usize {
        let b = system.b.in_batch(operands, batch.spacings[1], index)?;
        if alpha == T::default() {
            b.fill(operands, |_, _| alpha)?;
            continue;
        }
        let a = system.a.in_batch(operands, batch.spacings[0], index)?.read(operands)?;
        b.change(operands, Usage::Update, |b| {
            b.scale(alpha);
            system.substitute(&a, b, threads);
        })?;
        operands.count(precision.arithmetic, precision.operations((b.shape.len() * b.shape.rows / 2) as u64));
    }
    Ok(())
}

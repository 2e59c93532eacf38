//! Calls in which each element of the result has its own elements of the operands.

use softwarp_runtime::device::Operands;
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use super::handle::Blas;
use super::precision::Precision;
use super::{Int, Operation, family, flag};
use crate::element::{C32, C64, F32, F64, Number, Type, in_working_type};
use crate::matrix::{Matrix, Outcome, Scalar, View};

/// `C = alpha * A + beta * B`. A term whose factor is zero is not read.
#[derive(Clone, Copy)]
pub struct Sum {
    pub terms: [(Scalar, Matrix); 2],
    pub c: Matrix,
    pub working: Type,
}

impl Sum {
    pub fn run(&self, operands: &mut Operands) -> Outcome {
        in_working_type!(self.working, add(self, operands))
    }

    pub(super) fn submit(self, blas: Blas) -> Result<()> {
        if self.c.shape.len() == 0 { Ok(()) } else { blas.run(move |operands| self.run(operands)) }
    }
}

fn add<T: Number>(sum: &Sum, operands: &mut Operands) -> Outcome {
    let mut term = |(factor, matrix): (Scalar, Matrix)| -> Outcome<Option<(T, View<T>)>> {
        let factor = factor.value(operands)?;
        (factor != T::default()).then(|| Ok((factor, matrix.read(operands)?))).transpose()
    };
    let (first, second, precision) = (term(sum.terms[0])?, term(sum.terms[1])?, Precision::plain(T::TYPE));
    operands.count(precision.arithmetic, precision.operations(sum.c.shape.len() as u64));
    let part =
        |term: &Option<(T, View<T>)>, row, column| term.as_ref().map(|(factor, view)| *factor * view.get(row, column));
    sum.c.fill(operands, |row, column| match (part(&first, row, column), part(&second, row, column)) {
        (Some(first), Some(second)) => first + second,
        (first, second) => first.or(second).unwrap_or_default(),
    })
}

fn scale_rows<T: Number>(a: Matrix, x: Matrix, c: Matrix, operands: &mut Operands) -> Outcome {
    let (a, x) = (a.read::<T>(operands)?, x.read::<T>(operands)?);
    c.fill(operands, |row, column| x.get(row, 0) * a.get(row, column))
}

family!(
    #[names("Sgeam" = F32, "Dgeam" = F64, "Cgeam" = C32, "Zgeam" = C64)]
    fn geam(
        blas: Blas,
        element: Type,
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        beta: Address,
        b: Address,
        ldb: Int,
        c: Address,
        ldc: Int,
    ) {
        let c = Matrix::new(c, element, m, n, ldc)?;
        let term = |factor, operation: Operation, address, leading| {
            let matrix = operation.matrix(address, element, m, n, leading)?;
            // In place, an element must stay where it is.
            ensure(address != c.address || c.shape.len() == 0 || matrix == c)?;
            Ok::<_, Error>((blas.scalar(factor, element)?, matrix))
        };
        Sum { terms: [term(alpha, op_a, a, lda)?, term(beta, op_b, b, ldb)?], c, working: element }.submit(blas)
    }

    #[names("Sdgmm" = F32, "Ddgmm" = F64, "Cdgmm" = C32, "Zdgmm" = C64)]
    fn dgmm(
        blas: Blas,
        element: Type,
        side: u32,
        m: Int,
        n: Int,
        a: Address,
        lda: Int,
        x: Address,
        step: Int,
        c: Address,
        ldc: Int,
    ) {
        let (a, c) = (Matrix::new(a, element, m, n, lda)?, Matrix::new(c, element, m, n, ldc)?);
        let (a, c, length) = if flag(side)? { (a.transposed(), c.transposed(), n) } else { (a, c, m) };
        let x = Matrix::vector(x, element, length, step);
        if c.shape.len() == 0 {
            return Ok(());
        }
        blas.run(move |operands| in_working_type!(element, scale_rows(a, x, c, operands)))
    }
);

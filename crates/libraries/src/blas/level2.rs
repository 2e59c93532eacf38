//! Level 2: a matrix and vectors. Each call is a product or a system with one column.

use softwarp_runtime::platform::{Address, Result, ensure};

use super::handle::Blas;
use super::precision::Precision;
use super::product::{Batch, Product, TriangleUpdate};
use super::triangle::{Structure, System, Triangle};
use super::{Int, Operation, family, flag};
use crate::element::{C32, C64, F32, F64, Type};
use crate::matrix::{Matrix, Scalar};

fn vector(address: Address, element: Type, length: i64, step: i64) -> Result<Matrix> {
    ensure(length >= 0 && step != 0).map(|()| Matrix::vector(address, element, length, step))
}

family!(
    #[names("Sgemv_v2" = (F32, Batch::ONE), "Dgemv_v2" = (F64, Batch::ONE), "Cgemv_v2" = (C32, Batch::ONE), "Zgemv_v2" = (C64, Batch::ONE))]
    fn gemv(
        blas: Blas,
        (element, batch): (Type, Batch),
        operation: Operation,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        x: Address,
        x_step: Int,
        beta: Address,
        y: Address,
        y_step: Int,
    ) {
        let a = operation.apply(Matrix::new(a, element, m, n, lda)?)?;
        let (x, y) =
            (vector(x, element, a.shape.columns as i64, x_step)?, vector(y, element, a.shape.rows as i64, y_step)?);
        let (alpha, beta) = (blas.scalar(alpha, element)?, blas.scalar(beta, element)?);
        // Unlike a product of matrices, it leaves y as it is if x is empty.
        if a.shape.len() == 0 {
            Ok(())
        } else {
            Product::new(alpha, a, x, beta, y, Precision::plain(element)).submit(blas, batch)
        }
    }

    #[names("SgemvBatched" = F32, "DgemvBatched" = F64, "CgemvBatched" = C32, "ZgemvBatched" = C64)]
    fn gemv_batched(
        blas: Blas,
        element: Type,
        operation: Operation,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        x: Address,
        x_step: Int,
        beta: Address,
        y: Address,
        y_step: Int,
        count: Int,
    ) {
        gemv(blas, (element, Batch::of_pointers(count)), operation, m, n, alpha, a, lda, x, x_step, beta, y, y_step)
    }

    #[names("SgemvStridedBatched" = F32, "DgemvStridedBatched" = F64, "CgemvStridedBatched" = C32, "ZgemvStridedBatched" = C64)]
    fn gemv_strided(
        blas: Blas,
        element: Type,
        operation: Operation,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        a_stride: i64,
        x: Address,
        x_step: Int,
        x_stride: i64,
        beta: Address,
        y: Address,
        y_step: Int,
        y_stride: i64,
        count: Int,
    ) {
        let batch = Batch::strided(count, [a_stride, x_stride, y_stride]);
        gemv(blas, (element, batch), operation, m, n, alpha, a, lda, x, x_step, beta, y, y_step)
    }

    #[names(
        "Sger_v2" = (F32, false), "Dger_v2" = (F64, false), "Cgeru_v2" = (C32, false), "Zgeru_v2" = (C64, false),
        "Cgerc_v2" = (C32, true), "Zgerc_v2" = (C64, true),
    )]
    fn ger(
        blas: Blas,
        (element, conjugates): (Type, bool),
        m: Int,
        n: Int,
        alpha: Address,
        x: Address,
        x_step: Int,
        y: Address,
        y_step: Int,
        a: Address,
        lda: Int,
    ) {
        let (x, y) =
            (vector(x, element, m, x_step)?, vector(y, element, n, y_step)?.transposed().conjugated_if(conjugates));
        let (alpha, a) = (blas.scalar(alpha, element)?, Matrix::new(a, element, m, n, lda)?);
        Product::new(alpha, x, y, Scalar::ONE, a, Precision::plain(element)).submit(blas, Batch::ONE)
    }

    #[names(
        "Ssymv_v2" = (F32, false), "Dsymv_v2" = (F64, false), "Csymv_v2" = (C32, false), "Zsymv_v2" = (C64, false),
        "Chemv_v2" = (C32, true), "Zhemv_v2" = (C64, true),
    )]
    fn symv(
        blas: Blas,
        (element, is_hermitian): (Type, bool),
        fill: u32,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        x: Address,
        x_step: Int,
        beta: Address,
        y: Address,
        y_step: Int,
    ) {
        let (a, x, y) =
            (Matrix::new(a, element, n, n, lda)?, vector(x, element, n, x_step)?, vector(y, element, n, y_step)?);
        let product =
            Product::new(blas.scalar(alpha, element)?, a, x, blas.scalar(beta, element)?, y, Precision::plain(element));
        let structures = [Some(Structure::Symmetric { stored: Triangle::numbered(fill)?, is_hermitian }), None];
        Product { structures, ..product }.submit(blas, Batch::ONE)
    }

    #[names(
        "Ssyr_v2" = (F32, false), "Dsyr_v2" = (F64, false), "Csyr_v2" = (C32, false), "Zsyr_v2" = (C64, false),
        "Cher_v2" = (C32, true), "Zher_v2" = (C64, true),
    )]
    fn syr(
        blas: Blas,
        (element, is_hermitian): (Type, bool),
        fill: u32,
        n: Int,
        alpha: Address,
        x: Address,
        step: Int,
        a: Address,
        lda: Int,
    ) {
        syr2(blas, (element, is_hermitian, false), fill, n, alpha, x, step, x, step, a, lda)
    }

    #[names(
        "Ssyr2_v2" = (F32, false, true), "Dsyr2_v2" = (F64, false, true), "Csyr2_v2" = (C32, false, true),
        "Zsyr2_v2" = (C64, false, true), "Cher2_v2" = (C32, true, true), "Zher2_v2" = (C64, true, true),
    )]
    fn syr2(
        blas: Blas,
        (element, is_hermitian, is_twofold): (Type, bool, bool),
        fill: u32,
        n: Int,
        alpha: Address,
        x: Address,
        x_step: Int,
        y: Address,
        y_step: Int,
        a: Address,
        lda: Int,
    ) {
        let (x, y) =
            (vector(x, element, n, x_step)?, vector(y, element, n, y_step)?.transposed().conjugated_if(is_hermitian));
        let alpha = blas.scalar(alpha, if is_hermitian && !is_twofold { element.real() } else { element })?;
        let product =
            Product::new(alpha, x, y, Scalar::ONE, Matrix::new(a, element, n, n, lda)?, Precision::plain(element));
        let update = Some(TriangleUpdate { triangle: Triangle::numbered(fill)?, is_hermitian, is_twofold });
        Product { update, ..product }.submit(blas, Batch::ONE)
    }

    #[names(
        "Strmv_v2" = (F32, false), "Dtrmv_v2" = (F64, false), "Ctrmv_v2" = (C32, false), "Ztrmv_v2" = (C64, false),
        "Strsv_v2" = (F32, true), "Dtrsv_v2" = (F64, true), "Ctrsv_v2" = (C32, true), "Ztrsv_v2" = (C64, true),
    )]
    fn trmv(
        blas: Blas,
        (element, solves): (Type, bool),
        fill: u32,
        operation: Operation,
        diagonal: u32,
        n: Int,
        a: Address,
        lda: Int,
        x: Address,
        step: Int,
    ) {
        let (a, x) = (operation.matrix(a, element, n, n, lda)?, vector(x, element, n, step)?);
        let (triangle, has_unit_diagonal) = (Triangle::numbered(fill)?.after(operation), flag(diagonal)?);
        if solves {
            return System { alpha: Scalar::ONE, a, b: x, triangle, has_unit_diagonal }.submit(blas, Batch::ONE);
        }
        let structures = [Some(Structure::Triangular { stored: triangle, has_unit_diagonal }), None];
        Product { structures, ..Product::new(Scalar::ONE, a, x, Scalar::ZERO, x, Precision::plain(element)) }
            .submit(blas, Batch::ONE)
    }
);

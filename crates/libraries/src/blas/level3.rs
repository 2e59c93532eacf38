//! Level 3, on matrices of which one triangle is stored.

use softwarp_runtime::platform::{Address, Result, ensure};

use super::handle::Blas;
use super::precision::{Compute, Precision};
use super::product::{Batch, Product, TriangleUpdate};
use super::triangle::{Structure, System, Triangle};
use super::{Int, Operation, family, flag};
use crate::element::{C32, C64, F32, F64, Type};
use crate::matrix::{Matrix, Scalar};

/// These calls keep the whole precision of FP32 in any math mode.
fn precision(blas: Blas, element: Type) -> Result<Precision> {
    Compute::of(element).precision([element; 3], blas.capability()?)
}

/// With the structured matrix A on the left of B, or on its right.
fn sided(product: Product, structure: Structure, is_on_right: bool) -> Product {
    match is_on_right {
        false => Product { structures: [Some(structure), None], ..product },
        true => Product { a: product.b, b: product.a, structures: [None, Some(structure)], ..product },
    }
}

/// Which update of a triangle a call makes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rank {
    /// `A * A'`
    K,
    /// `A * B'`
    Kx,
    /// `A * B' + B * A'`
    TwoK,
}

family!(
    #[names(
        "Ssyrk_v2" = (F32, false), "Dsyrk_v2" = (F64, false), "Csyrk_v2" = (C32, false), "Zsyrk_v2" = (C64, false),
        "Cherk_v2" = (C32, true), "Zherk_v2" = (C64, true),
    )]
    fn syrk(
        blas: Blas,
        (element, is_hermitian): (Type, bool),
        fill: u32,
        operation: Operation,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        beta: Address,
        c: Address,
        ldc: Int,
    ) {
        syr2k(blas, (element, is_hermitian, Rank::K), fill, operation, n, k, alpha, a, lda, a, lda, beta, c, ldc)
    }

    #[names(
        "Ssyr2k_v2" = (F32, false, Rank::TwoK), "Dsyr2k_v2" = (F64, false, Rank::TwoK), "Csyr2k_v2" = (C32, false, Rank::TwoK),
        "Zsyr2k_v2" = (C64, false, Rank::TwoK), "Cher2k_v2" = (C32, true, Rank::TwoK), "Zher2k_v2" = (C64, true, Rank::TwoK),
        "Ssyrkx" = (F32, false, Rank::Kx), "Dsyrkx" = (F64, false, Rank::Kx), "Csyrkx" = (C32, false, Rank::Kx),
        "Zsyrkx" = (C64, false, Rank::Kx), "Cherkx" = (C32, true, Rank::Kx), "Zherkx" = (C64, true, Rank::Kx),
    )]
    fn syr2k(
        blas: Blas,
        (element, is_hermitian, rank): (Type, bool, Rank),
        fill: u32,
        operation: Operation,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        b: Address,
        ldb: Int,
        beta: Address,
        c: Address,
        ldc: Int,
    ) {
        ensure(
            !element.is_complex || operation != if is_hermitian { Operation::TRANSPOSE } else { Operation::ADJOINT },
        )?;
        let a = operation.matrix(a, element, n, k, lda)?;
        let b = operation.matrix(b, element, n, k, ldb)?.transposed().conjugated_if(is_hermitian);
        let alpha = blas.scalar(alpha, if is_hermitian && rank == Rank::K { element.real() } else { element })?;
        let beta = blas.scalar(beta, if is_hermitian { element.real() } else { element })?;
        let product = Product::new(alpha, a, b, beta, Matrix::new(c, element, n, n, ldc)?, precision(blas, element)?);
        let update =
            TriangleUpdate { triangle: Triangle::numbered(fill)?, is_hermitian, is_twofold: rank == Rank::TwoK };
        Product { update: Some(update), ..product }.submit(blas, Batch::ONE)
    }

    #[names(
        "Ssymm_v2" = (F32, false), "Dsymm_v2" = (F64, false), "Csymm_v2" = (C32, false), "Zsymm_v2" = (C64, false),
        "Chemm_v2" = (C32, true), "Zhemm_v2" = (C64, true),
    )]
    fn symm(
        blas: Blas,
        (element, is_hermitian): (Type, bool),
        side: u32,
        fill: u32,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        b: Address,
        ldb: Int,
        beta: Address,
        c: Address,
        ldc: Int,
    ) {
        let (is_on_right, stored) = (flag(side)?, Triangle::numbered(fill)?);
        let size = if is_on_right { n } else { m };
        let (a, b) = (Matrix::new(a, element, size, size, lda)?, Matrix::new(b, element, m, n, ldb)?);
        let (alpha, beta, c) =
            (blas.scalar(alpha, element)?, blas.scalar(beta, element)?, Matrix::new(c, element, m, n, ldc)?);
        let product = Product::new(alpha, a, b, beta, c, precision(blas, element)?);
        sided(product, Structure::Symmetric { stored, is_hermitian }, is_on_right).submit(blas, Batch::ONE)
    }

    #[names("Strmm_v2" = F32, "Dtrmm_v2" = F64, "Ctrmm_v2" = C32, "Ztrmm_v2" = C64)]
    fn trmm(
        blas: Blas,
        element: Type,
        side: u32,
        fill: u32,
        operation: Operation,
        diagonal: u32,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        b: Address,
        ldb: Int,
        c: Address,
        ldc: Int,
    ) {
        let (is_on_right, stored) = (flag(side)?, Triangle::numbered(fill)?.after(operation));
        let size = if is_on_right { n } else { m };
        let (a, b) = (operation.matrix(a, element, size, size, lda)?, Matrix::new(b, element, m, n, ldb)?);
        let (alpha, c) = (blas.scalar(alpha, element)?, Matrix::new(c, element, m, n, ldc)?);
        let product = Product::new(alpha, a, b, Scalar::ZERO, c, precision(blas, element)?);
        sided(product, Structure::Triangular { stored, has_unit_diagonal: flag(diagonal)? }, is_on_right)
            .submit(blas, Batch::ONE)
    }

    #[names("Strsm_v2" = (F32, Batch::ONE), "Dtrsm_v2" = (F64, Batch::ONE), "Ctrsm_v2" = (C32, Batch::ONE), "Ztrsm_v2" = (C64, Batch::ONE))]
    fn trsm(
        blas: Blas,
        (element, batch): (Type, Batch),
        side: u32,
        fill: u32,
        operation: Operation,
        diagonal: u32,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        b: Address,
        ldb: Int,
    ) {
        let (is_on_right, triangle) = (flag(side)?, Triangle::numbered(fill)?.after(operation));
        let size = if is_on_right { n } else { m };
        let (a, b) = (operation.matrix(a, element, size, size, lda)?, Matrix::new(b, element, m, n, ldb)?);
        let system = System { alpha: blas.scalar(alpha, element)?, a, b, triangle, has_unit_diagonal: flag(diagonal)? };
        if is_on_right { system.on_the_right() } else { system }.submit(blas, batch)
    }

    #[names("StrsmBatched" = F32, "DtrsmBatched" = F64, "CtrsmBatched" = C32, "ZtrsmBatched" = C64)]
    fn trsm_batched(
        blas: Blas,
        element: Type,
        side: u32,
        fill: u32,
        operation: Operation,
        diagonal: u32,
        m: Int,
        n: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        b: Address,
        ldb: Int,
        count: Int,
    ) {
        trsm(blas, (element, Batch::of_pointers(count)), side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb)
    }
);

//! `gemm` in all its forms.

use softwarp_runtime::platform::{Address, Error, Result, ensure};

use super::handle::Blas;
use super::precision::Compute;
use super::product::{Batch, Product};
use super::{Int, Operation, family};
use crate::element::{C32, C64, F16, F32, F64, I8, Type};
use crate::library::note_leniency;
use crate::matrix::Matrix;

/// What a call's name or its further arguments give.
#[derive(Clone, Copy)]
struct Form {
    /// Of A, B and C.
    types: [Type; 3],
    compute: Compute,
    batch: Batch,
}

impl Form {
    fn of(element: Type) -> Self {
        Self { types: [element; 3], compute: Compute::of(element), batch: Batch::ONE }
    }

    fn numbered([a, b, c]: [i32; 3], compute: Compute, batch: Batch) -> Result<Self> {
        Ok(Self { types: [Type::numbered(a)?, Type::numbered(b)?, Type::numbered(c)?], compute, batch })
    }
}

/// They all give the same result here.
fn check_algorithm(number: i32) -> Result<()> {
    ensure(matches!(number, -1..=23 | 99..=115 | 999))
}

family!(
    #[names(
        "Hgemm" = Form::of(F16), "Sgemm_v2" = Form::of(F32), "Dgemm_v2" = Form::of(F64), "Cgemm_v2" = Form::of(C32),
        "Zgemm_v2" = Form::of(C64), "Cgemm3m" = Form::of(C32), "Zgemm3m" = Form::of(C64),
    )]
    fn gemm(
        blas: Blas,
        form: Form,
        op_a: Operation,
        op_b: Operation,
        m: Int,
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
        let Form { types, compute, batch } = form;
        let (a, b) = (op_a.matrix(a, types[0], m, k, lda)?, op_b.matrix(b, types[1], k, n, ldb)?);
        let (c, precision) =
            (Matrix::new(c, types[2], m, n, ldc)?, compute.in_mode(blas.math()).precision(types, blas.capability()?)?);
        if c.element == I8 {
            return Err(Error::NotSupported);
        }
        if a.element.is_fp8() {
            note_leniency("only cuBLASLt multiplies fp8");
        }
        precision.note_alignment([(a.address, lda), (b.address, ldb)]);
        let factor = Type { is_complex: c.element.is_complex, ..compute.sums };
        Product::new(blas.scalar(alpha, factor)?, a, b, blas.scalar(beta, factor)?, c, precision).submit(blas, batch)
    }

    #[names("HgemmBatched" = F16, "SgemmBatched" = F32, "DgemmBatched" = F64, "CgemmBatched" = C32, "ZgemmBatched" = C64, "Cgemm3mBatched" = C32)]
    fn gemm_batched(
        blas: Blas,
        element: Type,
        op_a: Operation,
        op_b: Operation,
        m: Int,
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
        count: Int,
    ) {
        let form = Form { batch: Batch::of_pointers(count), ..Form::of(element) };
        gemm(blas, form, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    }

    #[names(
        "HgemmStridedBatched" = F16, "SgemmStridedBatched" = F32, "DgemmStridedBatched" = F64, "CgemmStridedBatched" = C32,
        "ZgemmStridedBatched" = C64, "Cgemm3mStridedBatched" = C32,
    )]
    fn gemm_strided(
        blas: Blas,
        element: Type,
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        lda: Int,
        a_stride: i64,
        b: Address,
        ldb: Int,
        b_stride: i64,
        beta: Address,
        c: Address,
        ldc: Int,
        c_stride: i64,
        count: Int,
    ) {
        let form = Form { batch: Batch::strided(count, [a_stride, b_stride, c_stride]), ..Form::of(element) };
        gemm(blas, form, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    }

    #[names("SgemmEx" = (), "CgemmEx" = (), "Cgemm3mEx" = ())]
    fn single_gemm_ex(
        blas: Blas,
        _: (),
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        a_type: i32,
        lda: Int,
        b: Address,
        b_type: i32,
        ldb: Int,
        beta: Address,
        c: Address,
        c_type: i32,
        ldc: Int,
    ) {
        let form = Form::numbered([a_type, b_type, c_type], Compute::of(F32), Batch::ONE)?;
        gemm(blas, form, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    }

    #[names("GemmEx" = Batch::ONE)]
    fn gemm_ex(
        blas: Blas,
        batch: Batch,
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        a_type: i32,
        lda: Int,
        b: Address,
        b_type: i32,
        ldb: Int,
        beta: Address,
        c: Address,
        c_type: i32,
        ldc: Int,
        compute: i32,
        algorithm: i32,
    ) {
        check_algorithm(algorithm)?;
        let form = Form::numbered([a_type, b_type, c_type], Compute::numbered(compute)?, batch)?;
        gemm(blas, form, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    }

    #[names("GemmBatchedEx" = ())]
    fn gemm_batched_ex(
        blas: Blas,
        _: (),
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        a_type: i32,
        lda: Int,
        b: Address,
        b_type: i32,
        ldb: Int,
        beta: Address,
        c: Address,
        c_type: i32,
        ldc: Int,
        count: Int,
        compute: i32,
        algorithm: i32,
    ) {
        let batch = Batch::of_pointers(count);
        gemm_ex(
            blas, batch, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute,
            algorithm,
        )
    }

    #[names("GemmStridedBatchedEx" = ())]
    fn gemm_strided_ex(
        blas: Blas,
        _: (),
        op_a: Operation,
        op_b: Operation,
        m: Int,
        n: Int,
        k: Int,
        alpha: Address,
        a: Address,
        a_type: i32,
        lda: Int,
        a_stride: i64,
        b: Address,
        b_type: i32,
        ldb: Int,
        b_stride: i64,
        beta: Address,
        c: Address,
        c_type: i32,
        ldc: Int,
        c_stride: i64,
        count: Int,
        compute: i32,
        algorithm: i32,
    ) {
        let batch = Batch::strided(count, [a_stride, b_stride, c_stride]);
        gemm_ex(
            blas, batch, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute,
            algorithm,
        )
    }
);

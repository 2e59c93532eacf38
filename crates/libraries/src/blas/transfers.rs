//! Copies of vectors and matrices between the host and the device.

use softwarp_capi::abi::CopyKind;
use softwarp_capi::calls::copy_2d;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::{Extent, Pitched, TransferMode};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

const MAPPING_ERROR: u32 = 11;

/// Each side has an address and a leading dimension.
unsafe fn copy(
    call: Call,
    [rows, columns, bytes]: [i64; 3],
    sides: [(Address, i64); 2],
    mode: TransferMode,
) -> Result<()> {
    ensure(rows >= 0 && columns >= 0 && bytes > 0 && sides.iter().all(|(_, leading)| *leading >= rows.max(1)))?;
    // With no gaps it is one row of bytes, however many elements it has.
    let is_dense = sides.iter().all(|(_, leading)| *leading == rows);
    let (rows, columns) = if is_dense { (rows.saturating_mul(columns), 1) } else { (rows, columns) };
    let [from, to] =
        sides.map(|(address, leading)| Pitched::flat(address, leading.max(rows).saturating_mul(bytes) as u64));
    let extent = Extent::flat(rows.saturating_mul(bytes) as u64, columns as u64);
    copy_2d(call, to, from, extent, CopyKind::INFERRED, mode).map_err(|_| Error::Library(MAPPING_ERROR))
}

macro_rules! transfers {
    ($($int:ty: $vector:ident $get_vector:ident, $matrix:ident $get_matrix:ident, $mode:expr $(, $stream:ident)?;)*) => {$(
        export!(
            #[also($get_vector)]
            fn $vector(call: Call, n: $int, bytes: $int, x: Address, x_step: $int, y: Address, y_step: $int $(, $stream: Handle)?) -> Result<()> {
                copy(call, [1, n, bytes].map(i64::from), [(x, x_step), (y, y_step)].map(widen), $mode)
            }

            #[also($get_matrix)]
            fn $matrix(call: Call, m: $int, n: $int, bytes: $int, a: Address, lda: $int, b: Address, ldb: $int $(, $stream: Handle)?) -> Result<()> {
                copy(call, [m, n, bytes].map(i64::from), [(a, lda), (b, ldb)].map(widen), $mode)
            }
        );
    )*};
}

fn widen((address, leading): (Address, impl Into<i64>)) -> (Address, i64) {
    (address, leading.into())
}

transfers!(
    i32: cublasSetVector cublasGetVector, cublasSetMatrix cublasGetMatrix, TransferMode::Synchronous;
    i64: cublasSetVector_64 cublasGetVector_64, cublasSetMatrix_64 cublasGetMatrix_64, TransferMode::Synchronous;
    i32: cublasSetVectorAsync cublasGetVectorAsync, cublasSetMatrixAsync cublasGetMatrixAsync, TransferMode::Async(stream), stream;
    i64: cublasSetVectorAsync_64 cublasGetVectorAsync_64, cublasSetMatrixAsync_64 cublasGetMatrixAsync_64, TransferMode::Async(stream), stream;
);

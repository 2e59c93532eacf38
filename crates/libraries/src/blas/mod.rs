//! cuBLAS.

mod elementwise;
mod gemm;
mod handle;
mod level1;
mod level2;
mod level3;
pub mod precision;
mod product;
mod transfers;
mod triangle;

use softwarp_runtime::platform::{Address, Error, Result};

pub use self::elementwise::Sum;
pub use self::handle::is_handle;
use crate::element::Type;
use crate::library::{Statuses, Version, library};
use crate::matrix::Matrix;

pub const STATUSES: Statuses = Statuses {
    invalid_handle: 1,
    out_of_memory: 3,
    invalid_value: 7,
    execution_failed: 13,
    internal: 14,
    not_supported: 15,
};
pub const VERSION_12: Version = Version([12, 9, 2]);
pub const VERSION_13: Version = Version([13, 11, 0]);

library!(softwarp_cublas_unsupported, STATUSES, "CUBLAS_STATUS_":
    0 SUCCESS 1 NOT_INITIALIZED 3 ALLOC_FAILED 7 INVALID_VALUE 8 ARCH_MISMATCH 11 MAPPING_ERROR 13 EXECUTION_FAILED
    14 INTERNAL_ERROR 15 NOT_SUPPORTED 16 LICENSE_ERROR);

/// Exports a function under several names, each with a value for the parameter after the handle, and each again with
/// the suffix `_64`. `Int` is 32 bits wide without that suffix, and always 64 in the function.
macro_rules! family {
    ($(
        $(#[doc = $doc:literal])*
        #[names($($name:literal = $variant:expr),* $(,)?)]
        fn $function:ident($blas:ident: Blas, $chosen:tt: $kind:ty, $($parameter:ident: $type:ty),* $(,)?) $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[allow(clippy::too_many_arguments, reason = "the vendor chose the signature")]
        #[inline(never)]
        unsafe fn $function($blas: Blas, $chosen: $kind, $($parameter: $type),*) -> Result<()> $body

        family!(@each $function ($($parameter: $type),*) $($name = $variant,)*);
    )*};
    (@each $function:ident $parameters:tt $($name:literal = $variant:expr,)*) => {$(
        family!(@entry $function $parameters $name, "", i32, $variant);
        family!(@entry $function $parameters $name, "_64", i64, $variant);
    )*};
    (@entry $function:ident ($($parameter:ident: $type:ty),*) $name:literal, $suffix:literal, $int:ty, $variant:expr) => {
        #[allow(clippy::useless_conversion, dead_code, reason = "only `Int` needs it, and only some calls have one")]
        const _: () = {
            type Int = $int;

            #[unsafe(export_name = concat!("softwarp_cublas", $name, $suffix))]
            unsafe extern "C" fn entry(handle: softwarp_runtime::platform::Handle, $($parameter: $type),*) -> softwarp_capi::Status {
                Blas::enter(concat!("cublas", $name, $suffix), handle, size_of::<Int>(), &mut |blas| {
                    $function(blas, $variant, $($parameter.into()),*)
                })
            }
        };
    };
}
use family;

type Int = i64;

/// A `cublasOperation_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Operation(pub u32);

impl Operation {
    pub const NONE: Self = Self(0);
    pub const TRANSPOSE: Self = Self(1);
    const ADJOINT: Self = Self(2);

    pub fn apply(self, matrix: Matrix) -> Result<Matrix> {
        match self {
            Self::NONE => Ok(matrix),
            Self::TRANSPOSE | Self::ADJOINT => Ok(matrix.transposed().conjugated_if(self == Self::ADJOINT)),
            _ => Err(Error::InvalidValue),
        }
    }

    /// A matrix that has so many rows and columns after the operation.
    fn matrix(self, address: Address, element: Type, rows: i64, columns: i64, leading: i64) -> Result<Matrix> {
        let (rows, columns) = if self == Self::NONE { (rows, columns) } else { (columns, rows) };
        self.apply(Matrix::new(address, element, rows, columns, leading)?)
    }
}

/// For the enumerations with two values: a side, a triangle, a diagonal.
fn flag(value: u32) -> Result<bool> {
    if value < 2 { Ok(value == 1) } else { Err(Error::InvalidValue) }
}

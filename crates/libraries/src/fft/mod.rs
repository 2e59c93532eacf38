//! cuFFT.

mod plan;
mod transform;

use crate::library::{Statuses, library};

const INVALID_TYPE: u32 = 3;
const INVALID_SIZE: u32 = 8;

const STATUSES: Statuses = Statuses {
    invalid_handle: 1,
    out_of_memory: 2,
    invalid_value: 4,
    internal: 5,
    execution_failed: 6,
    not_supported: 16,
};

library!(softwarp_cufft_unsupported, STATUSES, "CUFFT_":
    0 SUCCESS 1 INVALID_PLAN 2 ALLOC_FAILED 3 INVALID_TYPE 4 INVALID_VALUE 5 INTERNAL_ERROR 6 EXEC_FAILED 8 INVALID_SIZE
    16 NOT_SUPPORTED);

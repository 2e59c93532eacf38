//! cuRAND's host API.

mod distribution;
mod generator;
mod sequences;

use crate::library::{Statuses, library};

const TYPE_ERROR: u32 = 103;
const OUT_OF_RANGE: u32 = 104;
const LENGTH_NOT_MULTIPLE: u32 = 105;

const STATUSES: Statuses = Statuses {
    invalid_handle: 101,
    out_of_memory: 102,
    not_supported: TYPE_ERROR,
    invalid_value: OUT_OF_RANGE,
    execution_failed: 202,
    internal: 999,
};

library!(softwarp_curand_unsupported, STATUSES, "CURAND_STATUS_":
    0 SUCCESS 101 NOT_INITIALIZED 102 ALLOCATION_FAILED 103 TYPE_ERROR 104 OUT_OF_RANGE 105 LENGTH_NOT_MULTIPLE
    202 PREEXISTING_FAILURE 999 INTERNAL_ERROR);

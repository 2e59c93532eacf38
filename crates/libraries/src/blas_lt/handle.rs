//! Handles and versions.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::{Error, Handle, Result, Table};

use crate::blas::{self, VERSION_12, VERSION_13};

static HANDLES: LazyLock<Table<()>> = LazyLock::new(Table::default);
/// There is no cache, since there is one algorithm.
static CACHE_CAPACITY: AtomicUsize = AtomicUsize::new(8192);

/// A handle of cuBLAS serves too.
pub fn check_handle(handle: Handle) -> Result<()> {
    if HANDLES.get(handle).is_ok() || blas::is_handle(handle) { Ok(()) } else { Err(Error::InvalidHandle) }
}

export!(
    fn cublasLtCreate(call: Call, out: Out<Handle>) -> Result<()> {
        call.context()?;
        out.require().and_then(|()| out.set(HANDLES.insert(())))
    }

    fn cublasLtDestroy(_: Call, handle: Handle) -> Result<()> {
        HANDLES.remove(handle).map(drop)
    }

    fn cublasLtGetVersion(_: Call) -> Value<usize> {
        Value(VERSION_13.number(10_000) as usize)
    }

    fn cublasLtGetVersion_in12(_: Call) -> Value<usize> {
        Value(VERSION_12.number(10_000) as usize)
    }

    fn cublasLtHeuristicsCacheGetCapacity(_: Call, out: Out<usize>) -> Result<()> {
        out.set(CACHE_CAPACITY.load(Ordering::Relaxed))
    }

    fn cublasLtHeuristicsCacheSetCapacity(_: Call, capacity: usize) -> Result<()> {
        CACHE_CAPACITY.store(capacity, Ordering::Relaxed);
        Ok(())
    }
);

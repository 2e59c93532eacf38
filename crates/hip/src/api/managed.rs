//! Advice on managed memory: CUDA's, and how fine its coherence is. None of it changes a result.

use std::ffi::c_int;

use softwarp_cuda::abi::{Address, In, Out};
use softwarp_cuda::api::managed::{
    LAST_PREFETCH_LOCATION, cudaMemAdvise_in12, cudaMemRangeGetAttribute, managed_range,
};
use softwarp_cuda::context::{ADVICE, Context};
use softwarp_cuda::export::export;
use softwarp_cuda::status::{Result, ensure};
use softwarp_runtime::process::lock;

const SET_COARSE_GRAIN: u32 = 100;
const UNSET_COARSE_GRAIN: u32 = 101;
const COHERENCY_MODE: u32 = 100;

const FINE_GRAIN: c_int = 0;
const COARSE_GRAIN: c_int = 1;
const MIXED: c_int = 2;

export!(
    fn hipMemAdvise(address: Address, bytes: u64, advice: u32, device: c_int) -> Result<()> {
        if !matches!(advice, SET_COARSE_GRAIN | UNSET_COARSE_GRAIN) {
            return cudaMemAdvise_in12(address, bytes, advice, device);
        }
        let context = Context::active()?;
        let (base, range) = managed_range(&context, address, bytes)?;
        let is_coarse = (advice == SET_COARSE_GRAIN).then_some(());
        lock(&ADVICE).entry(base).or_default().coarse_grained.set(&range, is_coarse);
        Ok(())
    }

    fn hipMemRangeGetAttribute(out: Out<c_int>, size: usize, what: u32, address: Address, bytes: u64) -> Result<()> {
        if what <= LAST_PREFETCH_LOCATION {
            return cudaMemRangeGetAttribute(out, size, what, address, bytes);
        }
        ensure(what == COHERENCY_MODE && size == size_of::<c_int>())?;
        let context = Context::active()?;
        let (base, range) = managed_range(&context, address, bytes)?;
        let mut advice = lock(&ADVICE);
        let pages = &advice.entry(base).or_default().coarse_grained;
        out.set(match pages.common(&range) {
            Some(()) => COARSE_GRAIN,
            None if pages.any(&range) => MIXED,
            None => FINE_GRAIN,
        })
    }

    fn hipMemRangeGetAttributes(
        outs: In<Out<c_int>>,
        sizes: In<usize>,
        kinds: In<u32>,
        count: usize,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        ensure(count != 0)?;
        (0..count).try_for_each(|i| hipMemRangeGetAttribute(outs.at(i)?, sizes.at(i)?, kinds.at(i)?, address, bytes))
    }
);

//! Advice on managed memory: CUDA's, and how fine its coherence is. None of it changes a result.

use std::ffi::c_int;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::calls::{LAST_PREFETCH_LOCATION, mem_advise, mem_range_get_attribute};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::memory::Advice;
use softwarp_runtime::platform::{Address, Result, ensure};

const SET_COARSE_GRAIN: u32 = 100;
const UNSET_COARSE_GRAIN: u32 = 101;
const COHERENCY_MODE: u32 = 100;

const FINE_GRAIN: c_int = 0;
const COARSE_GRAIN: c_int = 1;
const MIXED: c_int = 2;

export!(
    fn hipMemAdvise(call: Call, address: Address, bytes: u64, advice: u32, device: i32) -> Result<()> {
        if !matches!(advice, SET_COARSE_GRAIN | UNSET_COARSE_GRAIN) {
            return mem_advise(call, address, bytes, advice, device);
        }
        call.active()?.with_advice(address, bytes, |state, range| {
            state.coarse_grained.set(range, (advice == SET_COARSE_GRAIN).then_some(()));
            Ok(())
        })
    }

    fn hipMemRangeGetAttribute(
        call: Call,
        out: Out<c_int>,
        size: usize,
        what: u32,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        if what <= LAST_PREFETCH_LOCATION {
            return mem_range_get_attribute(call, out, size, what, address, bytes);
        }
        ensure(what == COHERENCY_MODE && size == size_of::<c_int>())?;
        call.active()?.with_advice(address, bytes, |Advice { coarse_grained: pages, .. }, range| {
            out.set(match pages.common(range) {
                Some(()) => COARSE_GRAIN,
                None if pages.any(range) => MIXED,
                None => FINE_GRAIN,
            })
        })
    }

    fn hipMemRangeGetAttributes(
        call: Call,
        outs: In<Out<c_int>>,
        sizes: In<usize>,
        kinds: In<u32>,
        count: usize,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        ensure(count != 0)?;
        (0..count)
            .try_for_each(|i| hipMemRangeGetAttribute(call, outs.at(i)?, sizes.at(i)?, kinds.at(i)?, address, bytes))
    }
);

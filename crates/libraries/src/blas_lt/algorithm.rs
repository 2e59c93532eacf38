//! Heuristics. There is one algorithm, which needs no workspace and takes any problem that `Matmul` does.

use std::ffi::c_int;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, Status, export};
use softwarp_runtime::platform::{Error, Handle, Result, ensure};

use super::descriptor::{Descriptor, MatmulAlgo, MatmulDesc, MatmulPreference, MatrixLayout, give};
use super::handle::check_handle;
use super::matmul::Matmul;
use crate::blas::precision::Compute;
use crate::element::Type;

const ALGORITHM_BYTES: usize = 64;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HeuristicResult {
    algorithm: MatmulAlgo,
    padding: [u8; ALGORITHM_BYTES - size_of::<MatmulAlgo>()],
    workspace_bytes: usize,
    state: Status,
    waves: f32,
    reserved: [c_int; 4],
}

fn result(
    call: Call,
    handle: Handle,
    descriptor: In<MatmulDesc>,
    layouts: [In<MatrixLayout>; 4],
    algorithm: MatmulAlgo,
) -> Result<HeuristicResult> {
    check_handle(handle)?;
    Matmul::describe(call, descriptor, layouts, [0; 4])?;
    Ok(HeuristicResult {
        algorithm,
        padding: [0; _],
        workspace_bytes: 0,
        state: Status::SUCCESS,
        waves: 1.0,
        reserved: [0; 4],
    })
}

fn check_types(call: Call, handle: Handle, compute: i32, [a, b, d]: [i32; 3]) -> Result<()> {
    check_handle(handle)?;
    let types = [Type::numbered(a)?, Type::numbered(b)?, Type::numbered(d)?];
    Compute::numbered(compute)?.precision(types, call.context()?.gpu().compute_capability).map(drop)
}

export!(
    /// The form for a stream has that as a further argument.
    #[also(cublasLtMatmulAlgoGetHeuristicForStream)]
    fn cublasLtMatmulAlgoGetHeuristic(
        call: Call,
        handle: Handle,
        descriptor: In<MatmulDesc>,
        a: In<MatrixLayout>,
        b: In<MatrixLayout>,
        c: In<MatrixLayout>,
        d: In<MatrixLayout>,
        preference: In<MatmulPreference>,
        wanted: c_int,
        results: Out<HeuristicResult>,
        count: Out<c_int>,
    ) -> Result<()> {
        count.set(0)?;
        ensure(wanted > 0).and(MatmulPreference::read(preference))?;
        results.set(result(call, handle, descriptor, [a, b, c, d], MatmulAlgo::default())?)?;
        count.set(1)
    }

    #[also(cublasLtMatmulAlgoCheckForStream)]
    fn cublasLtMatmulAlgoCheck(
        call: Call,
        handle: Handle,
        descriptor: In<MatmulDesc>,
        a: In<MatrixLayout>,
        b: In<MatrixLayout>,
        c: In<MatrixLayout>,
        d: In<MatrixLayout>,
        algorithm: In<MatmulAlgo>,
        out: Out<HeuristicResult>,
    ) -> Result<()> {
        out.set(result(call, handle, descriptor, [a, b, c, d], MatmulAlgo::read(algorithm)?)?)
    }

    fn cublasLtMatmulAlgoGetIds(
        call: Call,
        handle: Handle,
        compute: i32,
        _scale: i32,
        a: i32,
        b: i32,
        _c: i32,
        d: i32,
        wanted: c_int,
        ids: Out<c_int>,
        count: Out<c_int>,
    ) -> Result<()> {
        count.set(0)?;
        ensure(wanted > 0).and_then(|()| check_types(call, handle, compute, [a, b, d]))?;
        ids.set(MatmulAlgo::default().id).and_then(|()| count.set(1))
    }

    /// Programs name the algorithms that were best on a card, so any number will do.
    fn cublasLtMatmulAlgoInit(
        call: Call,
        handle: Handle,
        compute: i32,
        _scale: i32,
        a: i32,
        b: i32,
        _c: i32,
        d: i32,
        id: c_int,
        out: Out<MatmulAlgo>,
    ) -> Result<()> {
        ensure(id >= 0).and_then(|()| check_types(call, handle, compute, [a, b, d]))?;
        let mut algorithm = MatmulAlgo::default();
        algorithm.id = id;
        out.set(algorithm)
    }

    fn cublasLtMatmulAlgoCapGetAttribute(
        _: Call,
        algorithm: In<MatmulAlgo>,
        attribute: u32,
        value: Out<u8>,
        bytes: usize,
        written: Out<usize>,
    ) -> Result<()> {
        MatmulAlgo::read(algorithm)?;
        let words: &[u32] = match attribute {
            // The lists of tiles and of stages.
            6 | 13 => &[],
            // What it lacks: split-K, swizzling, triangles, options, tiled orders, negative strides, emulation, groups.
            0..=2 | 5 | 7 | 10 | 14 | 22 | 23 => &[0],
            // Batches of both kinds, a result out of place, and the alignment of each matrix in bytes.
            3 | 4 | 16..=19 | 21 => &[1],
            // The masks of pointer modes and of epilogues.
            11 => &[0x1f],
            12 => &[0x3ff],
            // The flags of its numerical implementation: fused multiply-adds.
            15 => &[1, 0],
            _ => return Err(Error::InvalidValue),
        };
        give(&Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes())), value, bytes, written)
    }
);

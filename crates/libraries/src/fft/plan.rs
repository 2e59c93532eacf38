//! Plans, and the calls that make and run them.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::device::Executor;
use softwarp_runtime::platform::{Address, Error, Handle, Result, Table, ensure};

use super::INVALID_TYPE;
use super::transform::{Embedding, Transform};
use crate::element::{C32, C64, F32, F64, Type};
use crate::library::versions;

const FORWARD: c_int = -1;
const INVERSE: c_int = 1;
/// No plan needs a work area, but programs allocate what they are told and take a null pointer for a failure.
const WORK_BYTES: usize = 256;

static PLANS: LazyLock<Table<Mutex<Plan>>> = LazyLock::new(Table::default);

#[derive(Clone)]
struct Plan {
    stream: Handle,
    transform: Option<Arc<Transform>>,
}

fn plan(number: c_int) -> Result<Arc<Mutex<Plan>>> {
    PLANS.get(Handle(number as usize))
}

fn create(call: Call, out: Out<c_int>, transform: Option<Transform>) -> Result<()> {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    call.context().and(out.require())?;
    let plan = Mutex::new(Plan { stream: Handle::NULL, transform: transform.map(Arc::new) });
    out.set(PLANS.insert_as(Handle(NEXT.fetch_add(1, Ordering::Relaxed)), plan).0 as c_int)
}

fn make(number: c_int, transform: Result<Transform>, work_bytes: Out<usize>) -> Result<()> {
    plan(number)?.lock().transform = Some(Arc::new(transform?));
    work_bytes.set_if_wanted(WORK_BYTES);
    Ok(())
}

fn size_of_work(transform: Result<Transform>, work_bytes: Out<usize>) -> Result<()> {
    transform.and_then(|_| work_bytes.set(WORK_BYTES))
}

/// For a `cufftType`.
fn types(kind: u32) -> Result<[Type; 2]> {
    match kind {
        0x2a => Ok([F32, C32]),
        0x2c => Ok([C32, F32]),
        0x29 => Ok([C32; 2]),
        0x6a => Ok([F64, C64]),
        0x6c => Ok([C64, F64]),
        0x69 => Ok([C64; 2]),
        _ => Err(Error::Library(INVALID_TYPE)),
    }
}

fn basic(sizes: &[c_int], kind: u32, batch: c_int) -> Result<Transform> {
    Transform::new(&Vec::from_iter(sizes.iter().map(|size| i64::from(*size))), batch.into(), types(kind)?, None)
}

/// Each side has its embedding, stride and distance. Without both embeddings the layout is the basic one.
unsafe fn many<I: Copy + Into<i64>>(
    rank: c_int,
    sizes: In<I>,
    sides: [(In<I>, I, I); 2],
    types: [Type; 2],
    batch: I,
) -> Result<Transform> {
    if !(1..=3).contains(&rank) {
        return Err(Error::InvalidValue);
    }
    let read = |array: In<I>| Result::<Vec<i64>>::Ok(array.all(rank as usize)?.into_iter().map(I::into).collect());
    let embedding = |(sizes, stride, distance): (In<I>, I, I)| {
        Ok::<_, Error>(Embedding { sizes: read(sizes)?, stride: stride.into(), distance: distance.into() })
    };
    let is_basic = sides.iter().any(|(sizes, ..)| sizes.is_null());
    let embeddings = if is_basic { None } else { Some([embedding(sides[0])?, embedding(sides[1])?]) };
    Transform::new(&read(sizes)?, batch.into(), types, embeddings)
}

/// `types` are those that the call's name gives.
fn execute(
    call: Call,
    number: c_int,
    types: Option<[Type; 2]>,
    addresses: [Address; 2],
    direction: c_int,
) -> Result<()> {
    let Plan { stream, transform } = plan(number)?.lock().clone();
    let transform = transform
        .filter(|transform| types.is_none_or(|types| types == transform.types()))
        .ok_or(Error::InvalidHandle)?;
    let has_direction = matches!(direction, FORWARD | INVERSE) || transform.types().iter().any(|each| !each.is_complex);
    ensure(has_direction && !addresses.contains(&0))?;
    call.stream(stream)?
        .run(None, Executor::Device, move |operands| transform.run(addresses, direction == INVERSE, operands))
}

/// Exports the four calls that take one description: to plan it, to make it in a plan, and to size it in two ways.
macro_rules! planners {
    ($([$($plan:ident $estimate:ident)?] $make:ident $size:ident $parameters:tt = $transform:expr;)*) => {$(
        planners!(@for_plan $make $size $parameters $transform);
        planners!(@alone [$($plan $estimate)?] $parameters $transform);
    )*};
    (@for_plan $make:ident $size:ident ($($name:ident: $type:ty),*) $transform:expr) => {
        export!(
            fn $make(_: Call, number: c_int, $($name: $type,)* work_bytes: Out<usize>) -> Result<()> {
                make(number, $transform, work_bytes)
            }

            fn $size(_: Call, number: c_int, $($name: $type,)* work_bytes: Out<usize>) -> Result<()> {
                plan(number).and_then(|_| size_of_work($transform, work_bytes))
            }
        );
    };
    (@alone [] $parameters:tt $transform:expr) => {};
    (@alone [$plan:ident $estimate:ident] ($($name:ident: $type:ty),*) $transform:expr) => {
        export!(
            fn $plan(call: Call, out: Out<c_int>, $($name: $type),*) -> Result<()> {
                create(call, out, Some($transform?))
            }

            fn $estimate(_: Call, $($name: $type,)* work_bytes: Out<usize>) -> Result<()> {
                size_of_work($transform, work_bytes)
            }
        );
    };
}

planners!(
    [cufftPlan1d cufftEstimate1d] cufftMakePlan1d cufftGetSize1d (x: c_int, kind: u32, batch: c_int) = basic(&[x], kind, batch);
    [cufftPlan2d cufftEstimate2d] cufftMakePlan2d cufftGetSize2d (x: c_int, y: c_int, kind: u32) = basic(&[x, y], kind, 1);
    [cufftPlan3d cufftEstimate3d] cufftMakePlan3d cufftGetSize3d (x: c_int, y: c_int, z: c_int, kind: u32) = basic(&[x, y, z], kind, 1);
    [cufftPlanMany cufftEstimateMany] cufftMakePlanMany cufftGetSizeMany (
        rank: c_int, sizes: In<c_int>, from: In<c_int>, from_stride: c_int, from_distance: c_int, to: In<c_int>,
        to_stride: c_int, to_distance: c_int, kind: u32, batch: c_int
    ) = many(rank, sizes, [(from, from_stride, from_distance), (to, to_stride, to_distance)], types(kind)?, batch);
    [] cufftMakePlanMany64 cufftGetSizeMany64 (
        rank: c_int, sizes: In<i64>, from: In<i64>, from_stride: i64, from_distance: i64, to: In<i64>, to_stride: i64,
        to_distance: i64, kind: u32, batch: i64
    ) = many(rank, sizes, [(from, from_stride, from_distance), (to, to_stride, to_distance)], types(kind)?, batch);
);

versions!(
    cufftGetVersion cufftGetProperty = [12, 5, 0], 1000;
    cufftGetVersion_in11 cufftGetProperty_in11 = [11, 4, 1], 1000;
);

macro_rules! real_transforms {
    ($($name:ident = $types:expr;)*) => {
        export!($(
            fn $name(call: Call, number: c_int, from: Address, to: Address) -> Result<()> {
                execute(call, number, Some($types), [from, to], 0)
            }
        )*);
    };
}

real_transforms!(cufftExecR2C = [F32, C32]; cufftExecC2R = [C32, F32]; cufftExecD2Z = [F64, C64]; cufftExecZ2D = [C64, F64];);

export!(
    fn cufftCreate(call: Call, out: Out<c_int>) -> Result<()> {
        create(call, out, None)
    }

    fn cufftDestroy(_: Call, number: c_int) -> Result<()> {
        PLANS.remove(Handle(number as usize)).map(drop)
    }

    fn cufftSetStream(_: Call, number: c_int, stream: Handle) -> Result<()> {
        plan(number).map(|plan| plan.lock().stream = stream)
    }

    /// Their further arguments are about the work area.
    #[also(cufftSetAutoAllocation, cufftSetWorkArea)]
    fn cufftXtSetWorkAreaPolicy(_: Call, number: c_int) -> Result<()> {
        plan(number).map(drop)
    }

    fn cufftGetSize(_: Call, number: c_int, work_bytes: Out<usize>) -> Result<()> {
        plan(number).and_then(|_| work_bytes.set(WORK_BYTES))
    }

    fn cufftXtMakePlanMany(
        _: Call,
        number: c_int,
        rank: c_int,
        sizes: In<i64>,
        from: In<i64>,
        from_stride: i64,
        from_distance: i64,
        from_type: i32,
        to: In<i64>,
        to_stride: i64,
        to_distance: i64,
        to_type: i32,
        batch: i64,
        work_bytes: Out<usize>,
    ) -> Result<()> {
        let (sides, types) = (
            [(from, from_stride, from_distance), (to, to_stride, to_distance)],
            [Type::numbered(from_type)?, Type::numbered(to_type)?],
        );
        make(number, many(rank, sizes, sides, types, batch), work_bytes)
    }

    fn cufftExecC2C(call: Call, number: c_int, from: Address, to: Address, direction: c_int) -> Result<()> {
        execute(call, number, Some([C32; 2]), [from, to], direction)
    }

    fn cufftExecZ2Z(call: Call, number: c_int, from: Address, to: Address, direction: c_int) -> Result<()> {
        execute(call, number, Some([C64; 2]), [from, to], direction)
    }

    fn cufftXtExec(call: Call, number: c_int, from: Address, to: Address, direction: c_int) -> Result<()> {
        execute(call, number, None, [from, to], direction)
    }
);

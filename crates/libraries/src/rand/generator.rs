//! Generators, and the calls that use them.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export};
use softwarp_runtime::device::{Executor, Strided, Usage};
use softwarp_runtime::platform::{Address, Error, Handle, Result, Table, ensure, unsupported};

use super::distribution::{Distribution, Sample};
use super::sequences::{Algorithm, Sequences};
use super::{LENGTH_NOT_MULTIPLE, TYPE_ERROR};
use crate::library::versions;

const MOST_POISSON_MEAN: f64 = 400_000.0;

static GENERATORS: LazyLock<Table<Mutex<Generator>>> = LazyLock::new(Table::default);

#[derive(Clone)]
struct Generator {
    algorithm: Algorithm,
    is_on_host: bool,
    stream: Handle,
    seed: u64,
    offset: u64,
    /// Routines advance it as they run, so a graph gives new values at each launch. A new seed or offset replaces it.
    sequences: Arc<Mutex<Option<Sequences>>>,
}

impl Generator {
    /// # Safety
    ///
    /// There must be room for the values, aligned.
    unsafe fn fill<T: Sample>(&self, distribution: Distribution, results: *mut T, count: usize) {
        let mut sequences = self.sequences.lock();
        let sequences = sequences.get_or_insert_with(|| Sequences::new(self.algorithm, self.seed, self.offset));
        distribution.fill(sequences, std::slice::from_raw_parts_mut(results, count));
    }
}

fn create(out: Out<Handle>, kind: u32, is_on_host: bool) -> Result<()> {
    let lacking = |name| Err(unsupported(format!("cuRAND's {name} generator")));
    let algorithm = match kind {
        100 | 101 => Algorithm::Xorwow,
        161 => Algorithm::Philox,
        121 => return lacking("MRG32k3a"),
        141 => return lacking("MTGP32"),
        142 => return lacking("MT19937"),
        200..=204 => return lacking("Sobol"),
        _ => return Err(Error::Library(TYPE_ERROR)),
    };
    out.require().map_err(|_| Error::InvalidHandle)?;
    let generator =
        Generator { algorithm, is_on_host, stream: Handle::NULL, seed: 0, offset: 0, sequences: Arc::default() };
    out.set(GENERATORS.insert(Mutex::new(generator)))
}

fn restart(handle: Handle, change: impl FnOnce(&mut Generator)) -> Result<()> {
    let generator = GENERATORS.get(handle)?;
    let mut generator = generator.lock();
    change(&mut generator);
    generator.sequences = Arc::default();
    Ok(())
}

unsafe fn generate<T: Sample>(
    call: Call,
    handle: Handle,
    distribution: Distribution,
    results: Address,
    count: usize,
) -> Result<()> {
    let (generator, bytes) = (GENERATORS.get(handle)?.lock().clone(), size_of::<T>() as u64);
    if !count.is_multiple_of(distribution.values_in_draw()) {
        return Err(Error::Library(LENGTH_NOT_MULTIPLE));
    }
    if count == 0 {
        return Ok(());
    }
    if generator.is_on_host {
        return ensure(results != 0 && results.is_multiple_of(bytes))
            .map(|()| generator.fill(distribution, results as *mut T, count));
    }
    call.stream(generator.stream)?.run(None, Executor::Device, move |operands| {
        let results = operands.get(Usage::Write, Strided::new(results, bytes, [(count as u64, 1)]))?;
        generator.fill(distribution, results.cast::<T>(), count);
        Ok(())
    })
}

macro_rules! distributions {
    ($($name:ident<$sample:ty>($($parameter:ident: $type:ty),*) = $distribution:expr;)*) => {
        export!($(
            fn $name(call: Call, handle: Handle, results: Address, count: usize $(, $parameter: $type)*) -> Result<()> {
                generate::<$sample>(call, handle, $distribution, results, count)
            }
        )*);
    };
}

fn normal(mean: impl Into<f64>, deviation: impl Into<f64>, is_logarithm: bool) -> Distribution {
    Distribution::Normal { mean: mean.into(), deviation: deviation.into(), is_logarithm }
}

distributions!(
    curandGenerate<u32>() = Distribution::Bits;
    curandGenerateUniform<f32>() = Distribution::Uniform;
    curandGenerateUniformDouble<f64>() = Distribution::Uniform;
    curandGenerateNormal<f32>(mean: f32, deviation: f32) = normal(mean, deviation, false);
    curandGenerateNormalDouble<f64>(mean: f64, deviation: f64) = normal(mean, deviation, false);
    curandGenerateLogNormal<f32>(mean: f32, deviation: f32) = normal(mean, deviation, true);
    curandGenerateLogNormalDouble<f64>(mean: f64, deviation: f64) = normal(mean, deviation, true);
    curandGeneratePoisson<u32>(mean: f64) = ensure(mean > 0.0 && mean <= MOST_POISSON_MEAN).map(|()| Distribution::Poisson { mean })?;
);

versions!(curandGetVersion curandGetProperty = [10, 4, 5], 1000;);

export!(
    fn curandCreateGenerator(call: Call, out: Out<Handle>, kind: u32) -> Result<()> {
        call.context().and_then(|_| create(out, kind, false))
    }

    fn curandCreateGeneratorHost(_: Call, out: Out<Handle>, kind: u32) -> Result<()> {
        create(out, kind, true)
    }

    fn curandDestroyGenerator(_: Call, handle: Handle) -> Result<()> {
        GENERATORS.remove(handle).map(drop)
    }

    fn curandSetStream(_: Call, handle: Handle, stream: Handle) -> Result<()> {
        GENERATORS.get(handle).map(|generator| generator.lock().stream = stream)
    }

    fn curandSetPseudoRandomGeneratorSeed(_: Call, handle: Handle, seed: u64) -> Result<()> {
        restart(handle, |generator| generator.seed = seed)
    }

    fn curandSetGeneratorOffset(_: Call, handle: Handle, offset: u64) -> Result<()> {
        restart(handle, |generator| generator.offset = offset)
    }

    /// The dynamic ordering may be any, so it is the default one.
    fn curandSetGeneratorOrdering(_: Call, handle: Handle, ordering: u32) -> Result<()> {
        GENERATORS.get(handle)?;
        match ordering {
            100 | 101 | 103 | 104 => Ok(()),
            102 => Err(unsupported("CURAND_ORDERING_PSEUDO_SEEDED, whose seeds are not documented,")),
            _ => Err(Error::InvalidValue),
        }
    }

    /// It only moves the cost of the first call.
    fn curandGenerateSeeds(_: Call, handle: Handle) -> Result<()> {
        GENERATORS.get(handle).map(drop)
    }

    /// They are only for quasirandom generators.
    #[also(curandSetQuasiRandomGeneratorDimensions)]
    fn curandGenerateLongLong(_: Call, handle: Handle) -> Result<()> {
        GENERATORS.get(handle).and(Err(Error::Library(TYPE_ERROR)))
    }
);

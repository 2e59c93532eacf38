//! Handles, their modes, and versions.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, LazyLock, OnceLock};

use num_complex::Complex64;
use parking_lot::Mutex;
use softwarp_capi::abi::Out;
use softwarp_capi::{Call, Status, Value, enter, export};
use softwarp_runtime::device::{Executor, Operands, Stopped};
use softwarp_runtime::platform::{Address, Handle, Result, Table, ensure};

use super::{API, VERSION_12, VERSION_13, flag, status_name};
use crate::element::Type;
use crate::matrix::{Matrix, Outcome, Scalar};

/// The bits of a `cublasMath_t` that are not flags.
const MATH_KIND: u32 = 3;
const MATH_BITS: u32 = 31;
const WORKSPACE_ALIGNMENT: u64 = 256;

static HANDLES: LazyLock<Table<Mutex<Modes>>> = LazyLock::new(Table::default);

#[derive(Clone, Copy, Default)]
struct Modes {
    stream: Handle,
    has_scalars_on_device: bool,
    math: u32,
    /// These change no result here.
    allows_atomics: bool,
    sm_count: c_int,
    emulation_strategy: u32,
}

/// A call on a handle.
#[derive(Clone, Copy)]
pub struct Blas {
    call: Call,
    modes: Modes,
    /// The bytes of the call's integers.
    pub int_bytes: usize,
}

impl Blas {
    pub fn enter(
        name: &'static str,
        handle: Handle,
        int_bytes: usize,
        body: &mut dyn FnMut(Self) -> Result<()>,
    ) -> Status {
        enter(name, &API, false, &mut |call| {
            let modes = *HANDLES.get(handle)?.lock();
            body(Self { call, modes, int_bytes })
        })
    }

    pub fn capability(&self) -> Result<(u32, u32)> {
        Ok(self.call.context()?.gpu().compute_capability)
    }

    /// The math mode, without its flags.
    pub fn math(&self) -> u32 {
        self.modes.math & MATH_KIND
    }

    pub unsafe fn scalar(&self, address: Address, element: Type) -> Result<Scalar> {
        Scalar::at(address, element, self.modes.has_scalars_on_device)
    }

    pub fn run(&self, body: impl Fn(&mut Operands) -> Outcome + Send + Sync + 'static) -> Result<()> {
        self.call.stream(self.modes.stream)?.run(None, Executor::Device, body)
    }

    /// Runs a routine with a scalar result, which goes where the pointer mode says. If that is for the host, the call waits for it.
    pub unsafe fn reduce(
        &self,
        result: Address,
        element: Type,
        body: impl Fn(&mut Operands) -> Outcome<Complex64> + Send + Sync + 'static,
    ) -> Result<()> {
        ensure(result != 0)?;
        if self.modes.has_scalars_on_device {
            return self.run(move |operands| {
                let value = body(operands)?;
                Matrix::vector(result, element, 1, 1).fill(operands, |_, _| value)
            });
        }
        let (stream, found) = (self.call.stream(self.modes.stream)?, Arc::new(OnceLock::new()));
        stream.outside_capture()?;
        let slot = found.clone();
        self.run(move |operands| {
            let (value, bits) = (body(operands)?, |value: &Complex64| (value.re.to_bits(), value.im.to_bits()));
            // If a repeated run gives another value, undefined bytes would reach the host.
            (bits(slot.get_or_init(|| value)) == bits(&value)).then_some(()).ok_or(Stopped)
        })?;
        stream.synchronize()?;
        element.write(result as *mut u8, found.get().copied().unwrap_or_default());
        Ok(())
    }
}

pub fn is_handle(handle: Handle) -> bool {
    HANDLES.get(handle).is_ok()
}

fn change(handle: Handle, change: impl FnOnce(&mut Modes) -> Result<()>) -> Result<()> {
    change(&mut HANDLES.get(handle)?.lock())
}

fn get<T: Copy>(handle: Handle, out: Out<T>, mode: fn(&Modes) -> T) -> Result<()> {
    change(handle, |modes| out.set(mode(modes)))
}

export!(
    fn cublasCreate_v2(call: Call, out: Out<Handle>) -> Result<()> {
        call.context()?;
        out.require().and_then(|()| out.set(HANDLES.insert(Mutex::default())))
    }

    fn cublasDestroy_v2(_: Call, handle: Handle) -> Result<()> {
        HANDLES.remove(handle).map(drop)
    }

    fn cublasSetStream_v2(_: Call, handle: Handle, stream: Handle) -> Result<()> {
        change(handle, |modes| {
            modes.stream = stream;
            Ok(())
        })
    }

    fn cublasGetStream_v2(_: Call, handle: Handle, out: Out<Handle>) -> Result<()> {
        get(handle, out, |modes| modes.stream)
    }

    /// No routine needs one.
    fn cublasSetWorkspace_v2(_: Call, handle: Handle, workspace: Address, _bytes: usize) -> Result<()> {
        change(handle, |_| ensure(workspace.is_multiple_of(WORKSPACE_ALIGNMENT)))
    }

    fn cublasSetPointerMode_v2(_: Call, handle: Handle, mode: u32) -> Result<()> {
        change(handle, |modes| flag(mode).map(|mode| modes.has_scalars_on_device = mode))
    }

    fn cublasGetPointerMode_v2(_: Call, handle: Handle, out: Out<u32>) -> Result<()> {
        get(handle, out, |modes| modes.has_scalars_on_device.into())
    }

    fn cublasSetMathMode(_: Call, handle: Handle, mode: u32) -> Result<()> {
        change(handle, |modes| ensure(mode <= MATH_BITS).map(|()| modes.math = mode))
    }

    fn cublasGetMathMode(_: Call, handle: Handle, out: Out<u32>) -> Result<()> {
        get(handle, out, |modes| modes.math)
    }

    fn cublasSetAtomicsMode(_: Call, handle: Handle, mode: u32) -> Result<()> {
        change(handle, |modes| flag(mode).map(|mode| modes.allows_atomics = mode))
    }

    fn cublasGetAtomicsMode(_: Call, handle: Handle, out: Out<u32>) -> Result<()> {
        get(handle, out, |modes| modes.allows_atomics.into())
    }

    fn cublasSetSmCountTarget(_: Call, handle: Handle, count: c_int) -> Result<()> {
        change(handle, |modes| ensure(count >= 0).map(|()| modes.sm_count = count))
    }

    fn cublasGetSmCountTarget(_: Call, handle: Handle, out: Out<c_int>) -> Result<()> {
        get(handle, out, |modes| modes.sm_count)
    }

    fn cublasSetEmulationStrategy(_: Call, handle: Handle, strategy: u32) -> Result<()> {
        change(handle, |modes| ensure(strategy <= 2).map(|()| modes.emulation_strategy = strategy))
    }

    fn cublasGetEmulationStrategy(_: Call, handle: Handle, out: Out<u32>) -> Result<()> {
        get(handle, out, |modes| modes.emulation_strategy)
    }

    fn cublasGetVersion_v2(_: Call, _handle: Handle, out: Out<c_int>) -> Result<()> {
        out.set(VERSION_13.number(10_000))
    }

    fn cublasGetVersion_v2_in12(_: Call, _handle: Handle, out: Out<c_int>) -> Result<()> {
        out.set(VERSION_12.number(10_000))
    }

    #[also(cublasLtGetProperty)]
    fn cublasGetProperty(_: Call, part: u32, out: Out<c_int>) -> Result<()> {
        VERSION_13.property(part as usize, out)
    }

    #[also(cublasLtGetProperty_in12)]
    fn cublasGetProperty_in12(_: Call, part: u32, out: Out<c_int>) -> Result<()> {
        VERSION_12.property(part as usize, out)
    }

    #[also(cublasLtGetCudartVersion, cudnnGetCudartVersion)]
    fn cublasGetCudartVersion(_: Call) -> Value<usize> {
        Value(softwarp_cuda::VERSION_13 as usize)
    }

    #[also(cublasLtGetCudartVersion_in12)]
    fn cublasGetCudartVersion_in12(_: Call) -> Value<usize> {
        Value(softwarp_cuda::VERSION_12 as usize)
    }

    #[also(cublasLtGetStatusName)]
    fn cublasGetStatusName(_: Call, status: Status) -> Value<*const c_char> {
        Value(status_name(status).as_ptr())
    }

    #[also(cublasLtGetStatusString)]
    fn cublasGetStatusString(_: Call, status: Status) -> Value<*const c_char> {
        let text = match status.0 {
            0 => c"success",
            1 => c"the library was not initialized",
            3 => c"the resource allocation failed",
            7 => c"an unsupported value or parameter was passed to the function",
            8 => c"the function requires an architectural feature absent from the device",
            11 => c"an access to GPU memory space failed",
            13 => c"the function failed to launch on the GPU",
            14 => c"an internal operation failed",
            15 => c"the requested functionality is not supported",
            _ => status_name(status),
        };
        Value(text.as_ptr())
    }
);

//! What our Python plugins call, to run a framework's operators as host routines. It is not a public interface.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

use softwarp_capi::abi::In;
use softwarp_capi::{Status, Value, enter};
use softwarp_cuda::RUNTIME;
use softwarp_ir::FloatType;
use softwarp_report::Location;
use softwarp_runtime::device::{Arithmetic, Executor, Operands, Stopped, Strided, Usage};
use softwarp_runtime::platform::{Address, Handle};
use softwarp_runtime::process::{self, guard};

/// In the order of the plugins' numbers.
const USAGES: [Usage; 5] = [Usage::Read, Usage::Write, Usage::Update, Usage::Gather, Usage::Scatter];
const FLOATS: [Option<FloatType>; 5] =
    [None, Some(FloatType::F16), Some(FloatType::Bf16), Some(FloatType::F32), Some(FloatType::F64)];
const ARITHMETIC: [Arithmetic; 8] = [
    Arithmetic::Fp32,
    Arithmetic::Fp64,
    Arithmetic::TensorFp64,
    Arithmetic::TensorTf32,
    Arithmetic::TensorFp16,
    Arithmetic::TensorBf16,
    Arithmetic::TensorFp8,
    Arithmetic::TensorInt8,
];

/// Takes the routine's number, its [`Operands`], and whether the run is a repeat. Gives whether it succeeded.
type Body = extern "C" fn(u64, *mut c_void, bool) -> bool;

/// Runs `body` on this thread, now or at each launch of the graph that the stream is capturing.
#[unsafe(no_mangle)]
extern "C" fn softwarp_run_routine(device: u32, stream: Handle, name: In<c_char>, body: Body, number: u64) -> Status {
    enter("an operator", &RUNTIME, false, &mut |call| {
        let body = move |operands: &mut Operands| {
            let is_repeat = operands.is_repeat();
            body(number, std::ptr::from_mut(operands).cast(), is_repeat).then_some(()).ok_or(Stopped)
        };
        let run = || {
            call.on_device(device)?.stream(stream)?.run(Some(&name.text()?.to_string_lossy()), Executor::Caller, body)
        };
        // The plugin raises an exception, so this is no failed call for `check` or for the thread's last error.
        Value(RUNTIME.status(&run()))
    })
}

/// The host's address of an operand, or null if it is bad. `dimensions` has the sizes and then the strides.
#[unsafe(no_mangle)]
unsafe extern "C" fn softwarp_operand(
    operands: &mut Operands,
    usage: usize,
    address: Address,
    element_bytes: u64,
    rank: usize,
    dimensions: In<u64>,
    floats: usize,
) -> *mut u8 {
    let get = || {
        let dimensions = dimensions.all(2 * rank).ok()?;
        let pairs = dimensions[..rank].iter().copied().zip(dimensions[rank..].iter().copied());
        operands
            .get(USAGES[usage], Strided::new(address, element_bytes, pairs).aligned_to(1).of_floats(FLOATS[floats]))
            .ok()
    };
    guard("an operator", get).flatten().unwrap_or(std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn softwarp_count(operands: &mut Operands, arithmetic: usize, operations: u64) {
    guard("an operator", || operands.count(ARITHMETIC[arithmetic], operations));
}

/// Python's `PyGILState_Ensure`, `PyGILState_Release`, `PyErr_Fetch` and `PyErr_Restore`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Interpreter {
    lock: extern "C" fn() -> c_int,
    unlock: extern "C" fn(c_int),
    take_exception: extern "C" fn(&mut usize, &mut usize, &mut usize),
    restore_exception: extern "C" fn(usize, usize, usize),
}

impl Interpreter {
    /// Tensors are freed while an exception is on its way up, and Python code that ran then would lose it.
    fn call<T>(self, function: impl FnOnce() -> T) -> T {
        let (lock, [mut kind, mut value, mut traceback]) = ((self.lock)(), [0; 3]);
        (self.take_exception)(&mut kind, &mut value, &mut traceback);
        let result = function();
        (self.restore_exception)(kind, value, traceback);
        (self.unlock)(lock);
        result
    }
}

/// `line` gives the calling thread's line in the script or else 0, and a name of its file that is never freed.
#[unsafe(no_mangle)]
extern "C" fn softwarp_set_script_line(
    line: Option<extern "C" fn(&mut In<c_char>) -> c_int>,
    python: Option<&Interpreter>,
) {
    process::set_script_line(line.zip(python.copied()).map(|(line, python)| -> Arc<dyn Fn() -> _ + Send + Sync> {
        Arc::new(move || {
            let mut file = In::null();
            let line = u32::try_from(python.call(|| line(&mut file))).ok().filter(|line| *line > 0)?;
            Some(Location { file: file.text().ok()?.to_string_lossy().into_owned(), line })
        })
    }));
}

#[unsafe(no_mangle)]
extern "C" fn softwarp_announce_allocator(file: In<c_char>, caches: bool) {
    guard("announcing an allocator", || file.text().map(|file| process::announce_allocator(file.to_bytes(), caches)));
}

#[unsafe(no_mangle)]
extern "C" fn softwarp_note(text: In<c_char>) {
    guard("a note", || text.text().map(|text| process::note(text.to_string_lossy().into_owned())));
}

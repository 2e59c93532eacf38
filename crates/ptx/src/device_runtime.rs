//! The functions that NVIDIA's driver and `libcudadevrt.a` give to kernels.

use std::borrow::Cow;

use softwarp_ir::RuntimeCall;
use softwarp_ir::RuntimeCall::*;

use crate::{Error, link};

const SOURCE: &str = include_str!("device_runtime.ptx");
const NAMES: [&str; 3] = ["cudaCG", "cudaGraphSetConditional", PREFIX];
/// The headers put it before the name of each call.
const PREFIX: &str = "__cudaCDP2";
const SERVICE_PREFIX: &str = "__softwarp_";
/// A value and a status. They are one result, since `ptxas` has no calling convention for two.
const RESULTS: &str = ".param .align 8 .b8 results[16]";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Param {
    Word,
    Pair,
    Dim3,
    /// A pointer to where a value of so many bits goes.
    Out(u32),
}
use Param::*;

const CALLS: [(RuntimeCall, &[Param]); 25] = [
    (GetParameterBuffer, &[Pair, Pair]),
    (GetParameterBufferV2, &[Pair, Dim3, Dim3, Word]),
    (LaunchDevice, &[Pair, Pair, Dim3, Dim3, Word, Pair]),
    (LaunchDeviceV2, &[Pair, Pair]),
    (GetLastError, &[]),
    (PeekAtLastError, &[]),
    (GetErrorName, &[Word]),
    (GetErrorString, &[Word]),
    (StreamCreateWithFlags, &[Out(64), Word]),
    (StreamDestroy, &[Pair]),
    (StreamWaitEvent, &[Pair, Pair, Word]),
    (EventCreateWithFlags, &[Out(64), Word]),
    (EventRecord, &[Pair, Pair]),
    (EventDestroy, &[Pair]),
    (Malloc, &[Out(64), Pair]),
    (Free, &[Pair]),
    (MemcpyAsync, &[Pair, Pair, Pair, Word, Pair]),
    (Memcpy2DAsync, &[Pair, Pair, Pair, Pair, Pair, Pair, Word, Pair]),
    (MemsetAsync, &[Pair, Word, Pair, Pair]),
    (Memset2DAsync, &[Pair, Pair, Word, Pair, Pair, Pair]),
    (GetDevice, &[Out(32)]),
    (GetDeviceCount, &[Out(32)]),
    (DeviceGetAttribute, &[Out(32), Word, Word]),
    (RuntimeGetVersion, &[Out(32)]),
    (OccupancyMaxActiveBlocksPerMultiprocessor, &[Out(32), Pair, Word, Pair]),
];

/// Links them in, unless the text cannot be calling any.
pub fn with_device_runtime(text: &str) -> Result<Cow<'_, str>, Error> {
    if !NAMES.iter().any(|name| text.contains(name)) {
        return Ok(text.into());
    }
    let is_named = |(call, _): &&(RuntimeCall, _)| text.contains(&format!("{PREFIX}{call:?}"));
    let wrappers = CALLS.iter().filter(is_named).map(|(call, params)| wrappers(*call, params));
    link(&[text.to_owned(), [SOURCE.to_owned()].into_iter().chain(wrappers).collect()]).map(Cow::Owned)
}

/// Whether the text is NVIDIA's own device runtime, which calls what only its driver has.
pub(crate) fn is_nvidias(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(".visible .func") && line.contains("__cudaCDP2LaunchDeviceV2("))
}

/// The call that a function of [`wrappers`] makes.
pub(crate) fn call_named(name: &str) -> Option<RuntimeCall> {
    let name = name.strip_prefix(SERVICE_PREFIX)?;
    CALLS.iter().map(|(call, _)| *call).find(|call| format!("{call:?}") == name)
}

/// A call under each of its names. Being PTX, it can store a result in any of the caller's memory.
fn wrappers(call: RuntimeCall, params: &[Param]) -> String {
    let list = |text: &dyn Fn(usize) -> String| (0..RuntimeCall::ARGUMENTS).map(text).collect::<Vec<_>>().join(", ");
    let (mut declared, mut loads, mut store) = (Vec::new(), Vec::new(), String::new());
    for (index, param) in params.iter().enumerate() {
        let (declaration, offsets): (_, &[u32]) = match param {
            Word => (format!(".b32 p{index}"), &[0]),
            Dim3 => (format!(".align 4 .b8 p{index}[12]"), &[0, 4, 8]),
            Pair | Out(_) => (format!(".b64 p{index}"), &[0]),
        };
        declared.push(format!(".param {declaration}"));
        if let Out(bits) = param {
            store = format!("ld.param.u64 %to, [p{index}]; setp.eq.u64 %p, %status, 0; @%p st.u{bits} [%to], %value;");
            continue;
        }
        for offset in offsets {
            let bits = if *param == Pair { 64 } else { 32 };
            loads.push(format!("ld.param.u{bits} %a{}, [p{index}+{offset}];", loads.len()));
        }
    }
    let arguments = list(&|index| if index < loads.len() { format!("%a{index}") } else { "%zero".into() });
    let gives_pointer = matches!(call, GetParameterBuffer | GetParameterBufferV2 | GetErrorName | GetErrorString);
    let (bits, result) = if gives_pointer { (64, "%value") } else { (32, "%status") };
    let (declared, loads, service) = (declared.join(", "), loads.join(" "), format!("{SERVICE_PREFIX}{call:?}"));
    let wrapper = |suffix: &str| {
        let flags = if suffix.starts_with("WithFlags") { ", .param .b32 flags" } else { "" };
        format!(
            ".weak .func (.param .b{bits} result) {PREFIX}{call:?}{suffix}({declared}{flags}) {{\n\
             .reg .pred %p; .reg .b64 %a<10>, %zero, %to, %value, %status; mov.u64 %zero, 0; {loads}\n\
             {RESULTS}; call (results), {service}, ({arguments}); ld.param.u64 %value, [results];\n\
             ld.param.u64 %status, [results+8]; {store} st.param.b{bits} [result], {result}; ret;\n}}\n"
        )
    };
    let suffixes: &[&str] = match call {
        EventRecord | OccupancyMaxActiveBlocksPerMultiprocessor => &["", "_ptsz", "WithFlags", "WithFlags_ptsz"],
        _ => &["", "_ptsz"],
    };
    let inputs = list(&|index| format!(".reg .b64 a{index}"));
    // Its body never runs. It lets `ptxas` assemble the module, and so count its kernels' registers.
    let body = "{ .reg .b64 t; mov.u64 t, %clock64; st.param.b64 [results], t; st.param.b64 [results+8], t; ret; }";
    let declaration = format!(".func ({RESULTS}) {service}({inputs}) {body}\n");
    [declaration].into_iter().chain(suffixes.iter().copied().map(wrapper)).collect()
}

//! A binary and the libraries that it links: their device code, and the calls that they import.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;

use softwarp_arch::Gpu;
use softwarp_explain::numbers::counted;
use softwarp_report::examination::{Examination, Request};

use super::{Remark, Verdict};
use crate::cache::Cache;
use crate::error::{CANNOT_RUN, Error, IoContext, Result};

const SHIMS: [&str; 3] = ["libcudart.so.13", "libcuda.so.1", "libamdhip64.so.5"];
const PER_THREAD_SUFFIXES: [&str; 3] = ["_ptsz", "_ptds", "_spt"];
const RUNTIMES: [&str; 2] = ["libcudart.so", "libamdhip64.so"];
/// Libraries that run only on the host, even if they contain device code.
const COMPILERS: [&str; 3] = ["libnvrtc", "libnvJitLink", "libnvvm"];
const MOST_PROBLEMS: usize = 10;

/// `ldd` has the environment that the program would. Also says whether the program uses a GPU itself.
pub fn examine(
    cache: &Cache,
    program: &Path,
    mut ldd: Command,
    (gpu, may_choose_gpu): (Gpu, bool),
) -> Result<(Vec<Remark>, bool)> {
    let listing = ldd.arg(program).env("LC_ALL", "C").output().cannot("start ldd")?;
    let (mut remarks, mut files) = (Vec::new(), vec![program.to_owned()]);
    for (name, resolved) in
        String::from_utf8_lossy(&listing.stdout).lines().filter_map(|line| line.trim().split_once(" => "))
    {
        let path = PathBuf::from(resolved.rsplit_once(" (0x").map_or(name, |(path, _)| path));
        if path
            .canonicalize()
            .is_ok_and(|path| cache.folder.canonicalize().is_ok_and(|cache| path.starts_with(cache.join("lib"))))
        {
            continue;
        } else if RUNTIMES.iter().any(|runtime| name.starts_with(runtime)) {
            remarks
                .push((Verdict::Problem, format!("it needs {name}; build it again with CUDA 12 or 13, or HIP 5 or 6")));
        } else if resolved == "not found" {
            remarks.push((
                Verdict::Problem,
                format!("it needs {name}, which is not found; add its folder to LD_LIBRARY_PATH"),
            ));
        }
        files.extend((!COMPILERS.iter().any(|compiler| name.starts_with(compiler))).then_some(path));
    }

    let calls = SHIMS.iter().map(|shim| cache.libraries.calls(shim)).collect::<Result<String>>()?;
    let works: HashMap<_, _> = calls.lines().filter_map(|line| line.split_once(' ')).collect();
    let (mut lacking, mut uses_gpu) = (BTreeSet::new(), false);
    for file in files {
        let (name, exists) = (file.file_name().unwrap_or_default().display().to_string(), file.exists());
        let found = ask(cache, &Request { file, gpu: gpu.clone(), may_choose_gpu })?;
        if found.kernels > 0 && found.problems.is_empty() {
            remarks.push((Verdict::Ok, format!("{name} has {} for {}", counted(found.kernels, "kernel"), found.gpu)));
        }
        // A missing library cannot be read, so it is judged by its name alone.
        let problems = found.problems.iter().filter(|problem| exists || !problem.starts_with("cannot read"));
        remarks.extend(problems.take(MOST_PROBLEMS).map(|problem| (Verdict::Problem, format!("{name}: {problem}"))));
        if found.problems.len() > MOST_PROBLEMS {
            remarks.push((Verdict::Note, format!("{name} has {} more", found.problems.len() - MOST_PROBLEMS)));
        }
        for import in found.imports {
            let call = PER_THREAD_SUFFIXES.iter().find_map(|suffix| import.strip_suffix(suffix)).unwrap_or(&import);
            uses_gpu |= works.contains_key(call);
            lacking.extend((works.get(call) == Some(&"false")).then(|| call.to_owned()));
        }
    }
    if !lacking.is_empty() {
        remarks.push((Verdict::Note, format!("these fail if it calls them: {}", Vec::from_iter(lacking).join(", "))));
    }
    if !uses_gpu && remarks.is_empty() {
        remarks.push((
            Verdict::Note,
            "it has no CUDA or HIP of its own: name the program or library that it loads".to_owned(),
        ));
    }
    Ok((remarks, uses_gpu))
}

#[allow(unsafe_code)]
fn ask(cache: &Cache, request: &Request) -> Result<Examination> {
    let request = CString::new(serde_json::to_vec(request).cannot("name the file")?).cannot("name the file")?;
    type Examine = unsafe extern "C" fn(*const c_char) -> *const c_char;
    // SAFETY: the library was built with this command, and defines the function with this type.
    let examine =
        unsafe { cache.libraries.load_preload()?.get::<Examine>(b"softwarp_examine") }.cannot("examine it")?;
    // SAFETY: the argument is a C string, and so is the result unless it is null.
    let answer = unsafe { examine(request.as_ptr()).as_ref().map(|text| CStr::from_ptr(text)) };
    let answer = answer.ok_or_else(|| Error::new(CANNOT_RUN, "the device code could not be examined"))?;
    serde_json::from_slice(answer.to_bytes()).cannot("read the examination")
}

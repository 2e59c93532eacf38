//! A binary and the libraries that it links: their device code, and the calls that they import.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;

use softwarp_arch::Gpu;
use softwarp_explain::numbers::counted;
use softwarp_report::examination::{Examination, Request};

use super::{Remark, Verdict};
use crate::cache::Cache;
use crate::error::{CANNOT_RUN, Error, IoContext, Result};
use crate::libraries::Libraries;

/// The libraries that only load, and whether programs go on without their calls.
const LOADABLE: [(&str, bool); 5] =
    [("libcudnn", false), ("libcupti", true), ("libcusolver", false), ("libcusparse", false), ("libnccl", false)];
const PER_THREAD_SUFFIXES: [&str; 3] = ["_ptsz", "_ptds", "_spt"];
const RUNTIMES: [&str; 2] = ["libcudart.so", "libamdhip64.so"];
/// Libraries that run only on the host, even if they contain device code.
const COMPILERS: [&str; 3] = ["libnvrtc", "libnvJitLink", "libnvvm"];
const MOST_PROBLEMS: usize = 10;
const MOST_CALLS: usize = 12;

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

    // The newest version of a library comes first, and decides.
    let calls = Vec::from_iter(Libraries::calls().map(|(soname, call, works)| (call, (soname, works))));
    let calls: HashMap<_, _> = calls.into_iter().rev().collect();
    let (mut lacking, mut uses_gpu) = (BTreeMap::<_, BTreeSet<_>>::new(), false);
    let (mut linked, mut used_by_program, mut own_imports) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for file in files {
        let is_program = file == program;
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
        if let Some((why, exports)) = &found.closed {
            remarks.push(match own_imports.iter().any(|import| exports.contains(import)) || is_program {
                true => (Verdict::Problem, format!("{name}: {why}")),
                false => (
                    Verdict::Note,
                    format!("{name} cannot run, but is only linked: the program itself calls none of it"),
                ),
            });
        }
        own_imports.extend(found.imports.iter().filter(|_| is_program).cloned());
        linked.extend(found.needed.iter().map(|soname| library_name(soname).to_owned()));
        for import in found.imports {
            let call = PER_THREAD_SUFFIXES.iter().find_map(|suffix| import.strip_suffix(suffix)).unwrap_or(&import);
            let Some((call, &(soname, works))) = calls.get_key_value(call) else { continue };
            uses_gpu = true;
            if !works {
                lacking.entry(library_name(soname)).or_default().insert(*call);
                used_by_program.extend(is_program.then(|| library_name(soname)));
            }
        }
    }
    for (library, _) in
        LOADABLE.iter().filter(|(library, _)| linked.contains(*library) && !lacking.contains_key(library))
    {
        remarks.push((Verdict::Ok, format!("it only links {library}, and calls nothing in it that softwarp lacks")));
    }
    remarks.extend(
        lacking.iter().map(|(library, calls)| about_lacking(library, calls, used_by_program.contains(library))),
    );
    if linked.contains("libvulkan") {
        remarks.push((Verdict::Note, "it uses Vulkan: its features and shaders are only seen when it runs".to_owned()));
    }
    if !uses_gpu && remarks.is_empty() {
        remarks.push((
            Verdict::Note,
            "it has no CUDA, HIP or Vulkan of its own: name the program or library that it loads".to_owned(),
        ));
    }
    Ok((remarks, uses_gpu))
}

fn library_name(soname: &str) -> &str {
    soname.split('.').next().unwrap_or(soname)
}

/// A program that does its work with a library that only loads cannot run. Other calls may be on paths that it never takes.
fn about_lacking(library: &str, calls: &BTreeSet<&str>, is_programs_own: bool) -> Remark {
    let mut names = Vec::from_iter(calls.iter().take(MOST_CALLS).copied()).join(", ");
    names.extend((calls.len() > MOST_CALLS).then(|| format!(" and {} more", calls.len() - MOST_CALLS)));
    match LOADABLE.contains(&(library, false)) {
        true if is_programs_own => {
            (Verdict::Problem, format!("it uses {library}, which loads and does no work: {names}"))
        }
        true => {
            (Verdict::Note, format!("one of its libraries links {library}, so these fail if that calls them: {names}"))
        }
        false => (Verdict::Note, format!("these fail if it calls them: {names}")),
    }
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

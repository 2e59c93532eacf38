//! Tells a sweep which executable and shared libraries this process has loaded, so that it notices when one changes.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use softwarp_report::channel::{LOADED_FILES_VARIABLE, REPLACED_MARK};
use softwarp_runtime::process::{guard, visit_loaded_files};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_START: extern "C" fn() = on_start;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// The inode and the change time.
type Version = (u64, i64, i64);

struct Start {
    list: PathBuf,
    files: Vec<(PathBuf, Option<Version>)>,
}

static START: OnceLock<Start> = OnceLock::new();

extern "C" fn on_start() {
    guard("listing the loaded files", list_at_start);
}

extern "C" fn on_exit() {
    guard("listing the loaded files", list_changes);
}

/// A process may be killed or replace itself, so the list cannot wait for its exit.
fn list_at_start() {
    let Some(list) = env::var_os(LOADED_FILES_VARIABLE) else { return };
    let files = env::current_exe().into_iter().chain(libraries()).map(|file| (file.clone(), version_of(&file)));
    let start = START.get_or_init(|| Start { list: list.into(), files: files.collect() });
    append(&start.list, start.files.iter().map(|(file, _)| ("", file)));
}

/// Adds what `dlopen` has loaded, and what has been replaced meanwhile.
fn list_changes() {
    let Some(Start { list, files }) = START.get() else { return };
    let replaced = files.iter().filter(|(file, then)| version_of(file).is_some_and(|now| Some(now) != *then));
    let replaced = replaced.map(|(file, _)| (REPLACED_MARK, file));
    append(list, libraries().iter().map(|file| ("", file)).chain(replaced));
}

fn version_of(file: &Path) -> Option<Version> {
    fs::metadata(file).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

fn append<'a>(list: &Path, entries: impl Iterator<Item = (&'a str, &'a PathBuf)>) {
    let bytes = entries.flat_map(|(mark, file)| [mark.as_bytes(), file.as_os_str().as_bytes(), b"\0"]);
    // One write keeps the entries of different processes apart. The list is gone if this one has outlived its point.
    let _ =
        OpenOptions::new().append(true).open(list).and_then(|mut list| list.write_all(&Vec::from_iter(bytes).concat()));
}

fn libraries() -> Vec<PathBuf> {
    let mut files = Vec::new();
    visit_loaded_files(&mut |file| {
        // The executable has no name here, and the vDSO has no path.
        let name = file.name().to_bytes();
        if name.contains(&b'/') {
            files.extend(path::absolute(OsStr::from_bytes(name)));
        }
        ControlFlow::Continue(())
    });
    files
}

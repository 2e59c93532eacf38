//! What a build depends on: the files that it read, and the paths at which a new file would shadow one of those.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use softwarp_files::folder_of;

use crate::cache::path_variable;
use crate::error::{IoContext, Result};
use crate::named_files::{NamedFiles, path_of};
use crate::stamp::ChangeTime;
use crate::toolkit::paths_in;

/// Set by a sweep. It names a file that gets the paths of the build's dependencies, each ended by NUL.
pub const BUILD_FILES_VARIABLE: &str = "SOFTWARP_BUILD_FILES";

#[derive(Default)]
pub struct Dependencies {
    pub read: BTreeSet<PathBuf>,
    pub absent: BTreeSet<PathBuf>,
}

impl Dependencies {
    /// `headers` has the sources too. `output` is the compiler's, and `work` its folder for intermediate files.
    pub fn of_build(
        headers: Vec<PathBuf>,
        named: &NamedFiles,
        output: &Output,
        work: &Path,
        started: ChangeTime,
    ) -> Self {
        let (headers, search_path) = (BTreeSet::from_iter(headers), SearchPath::in_text(&output.stderr));
        let libraries = lines(&output.stdout).filter_map(traced_file).filter(|file| !file.starts_with(work));
        let libraries = BTreeSet::from_iter(libraries);
        let mut candidates = library_candidates(&libraries, named);
        let mut read = named.options_files.clone();
        for header in &headers {
            candidates.extend(search_path.hiding(header));
            let text = fs::read(header).unwrap_or_default();
            // A name in quotes is sought beside its includer first.
            let beside = |name: &Path| folder_of(header).join(name);
            let quoted = names_after(&text, "include").filter(|(_, is_quoted)| *is_quoted);
            candidates.extend(quoted.map(|(name, _)| beside(name)));
            for (name, is_quoted) in names_after(&text, "__has_include") {
                let paths = search_path.folders.iter().map(|folder| folder.join(name));
                for path in paths.chain(is_quoted.then(|| beside(name))) {
                    if path.is_file() { &mut read } else { &mut candidates }.insert(path);
                }
            }
        }
        read.extend(headers.into_iter().chain(libraries));
        // A file that existed before the build shadows nothing. One created during the build may have been missed.
        candidates.retain(|path| !path.exists() || path.is_file() && started.precedes_change_of(path));
        Self { read, absent: candidates.into_iter().chain(search_path.missing).collect() }
    }

    /// Does nothing outside a sweep.
    pub fn tell_sweep(&self) -> Result<()> {
        let Some(list) = path_variable(BUILD_FILES_VARIABLE) else { return Ok(()) };
        let paths = self.read.iter().chain(&self.absent).flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
        fs::write(&list, Vec::from_iter(paths).concat()).cannot_write(&list)
    }
}

/// The folders in which the preprocessor looks for headers, as gcc and clang print them under `-v`.
#[derive(Default)]
struct SearchPath {
    /// In the order of the search.
    folders: Vec<PathBuf>,
    missing: Vec<PathBuf>,
    /// The lines that are about something else.
    other_lines: Vec<u8>,
}

impl SearchPath {
    fn in_text(text: &[u8]) -> Self {
        const NOISE: [&[u8]; 3] = [b"ignoring duplicate directory", b"  as it is a non-system", b"clang -cc1 version"];
        let (mut path, mut is_in_list) = (Self::default(), false);
        for line in lines(text) {
            if line.ends_with(b" search starts here:") || line == b"End of search list." {
                is_in_list = line.starts_with(b"#");
            } else if let Some(folder) = line.strip_prefix(b"ignoring nonexistent directory \"") {
                path.missing.extend(folder.strip_suffix(b"\"").map(|folder| path_of(folder).to_owned()));
            } else if let Some(folder) = line.strip_prefix(b" ").map(path_of).filter(|_| is_in_list) {
                // Each pass prints the list again.
                if !path.folders.iter().any(|known| known == folder) {
                    path.folders.push(folder.to_owned());
                }
            } else if !NOISE.iter().any(|start| line.starts_with(start)) {
                path.other_lines.extend([line, b"\n"].concat());
            }
        }
        path
    }

    /// The paths that the search would try before it came to `header`.
    fn hiding<'a>(&'a self, header: &'a Path) -> impl Iterator<Item = PathBuf> {
        // gcc resolves the links and the `..` in a system header's path where that shortens it, and drops a `./`.
        let name_in = move |folder: &Path| {
            let given = header.strip_prefix(folder.strip_prefix(".").unwrap_or(folder)).ok();
            let name = given.or_else(|| header.strip_prefix(folder).ok());
            name.filter(|name| name.is_relative()).or_else(|| header.strip_prefix(folder.canonicalize().ok()?).ok())
        };
        let names = self.folders.iter().enumerate().filter_map(move |(at, folder)| Some((at, name_in(folder)?)));
        names.flat_map(|(at, name)| self.folders[..at].iter().map(move |folder| folder.join(name)))
    }
}

/// The header names that follow a word, as in `#include "a.h"` and `__has_include(<a.h>)`, with whether each is in
/// quotes. One in a comment or in code that is left out counts too, which costs at most a needless build.
fn names_after<'a>(text: &'a [u8], word: &'a str) -> impl Iterator<Item = (&'a Path, bool)> {
    let texts = text.utf8_chunks().map(|chunk| chunk.valid());
    texts.flat_map(move |text| text.split(word).skip(1)).filter_map(|rest| {
        let rest = rest.trim_start_matches([' ', '\t', '(']);
        let (name, _) = rest.strip_prefix(['"', '<'])?.split_once(['"', '>', '\n'])?;
        Some((Path::new(name), rest.starts_with('"'))).filter(|_| !name.is_empty())
    })
}

/// A line of the linker's `--trace` is a path, `ARCHIVE(MEMBER)`, `(ARCHIVE)MEMBER` or `-lNAME (PATH)`.
fn traced_file(line: &[u8]) -> Option<PathBuf> {
    let line = line.strip_prefix(b"trace: ").unwrap_or(line);
    let mut pieces = [line].into_iter().chain(line.split(|byte| b"()".contains(byte))).map(path_of);
    pieces.find(|path| path.is_file()).map(Path::to_owned)
}

/// Each library under both its names, in each folder that the linker may search.
fn library_candidates(libraries: &BTreeSet<PathBuf>, named: &NamedFiles) -> BTreeSet<PathBuf> {
    let used = libraries.iter().map(|library| folder_of(library).to_owned());
    let folders = BTreeSet::from_iter(used.chain(named.library_folders.clone()).chain(paths_in("LIBRARY_PATH")));
    let names = libraries.iter().filter_map(|library| library.file_name()).map(Path::new);
    let names = names.filter(|name| name.extension().is_none_or(|extension| extension != "o"));
    let names = names.flat_map(|name| [name.to_owned(), name.with_extension("so"), name.with_extension("a")]);
    names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name))).collect()
}

/// What a compiler has printed, without the lists that we asked it for.
pub fn diagnostics(output: &Output) -> String {
    let said = lines(&output.stdout).filter(|line| traced_file(line).is_none());
    let said = said.filter(|line| !line.ends_with(b".o")).flat_map(|line| [line, b"\n"].concat());
    String::from_utf8_lossy(&Vec::from_iter(said.chain(SearchPath::in_text(&output.stderr).other_lines))).into_owned()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

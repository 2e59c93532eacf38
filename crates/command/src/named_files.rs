//! The files that a program's arguments or a compiler's flags may name.
//!
//! Only the program knows what its arguments mean, so each piece that could be a path counts, whether or not it exists.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::nvcc::words;

const OPTIONS_FILE_FLAGS: [&[u8]; 2] = [b"-optf", b"--options-file"];
const LIBRARY_FOLDER_FLAGS: [&[u8]; 2] = [b"-L", b"--library-path"];
const MOST_OPTIONS_FILE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct NamedFiles {
    /// Includes the options files.
    pub all: BTreeSet<PathBuf>,
    /// Those that hold more arguments or flags.
    pub options_files: BTreeSet<PathBuf>,
    /// The values of `-L`.
    pub library_folders: Vec<PathBuf>,
}

impl NamedFiles {
    /// As in `FILE`, `--input=FILE`, `-iFILE`, `A,B`, `@FILE` and `sh -c 'app <FILE'`.
    pub fn in_arguments(words: &[impl AsRef<OsStr>]) -> Self {
        let mut files = Self::default();
        files.add_arguments(&bytes_of(words));
        files
    }

    /// As in `helper.cu`, `-optf A,B`, `-Xcompiler=@FILE` and `-Wl,--version-script=FILE`.
    pub fn in_flags(words: &[OsString]) -> Self {
        let mut files = Self::default();
        files.add_flags(&bytes_of(words));
        files
    }

    fn add_arguments(&mut self, words: &[Vec<u8>]) {
        for (index, word) in words.iter().enumerate() {
            let value = split_once(word, b'=').filter(|(key, _)| !key.contains(&b' ')).map_or(&**word, |pair| pair.1);
            for piece in [word, value, attached_value(word)].into_iter().chain(value.split(|&byte| byte == b',')) {
                self.add(piece);
                if let Some(inner) = piece.strip_prefix(b"@").and_then(|file| self.open(file)) {
                    self.add_arguments(&inner);
                }
            }
            if index > 0 && is_shell_option(&words[index - 1]) {
                let spaced = word.iter().map(|byte| if b"<>;|&()".contains(byte) { b' ' } else { *byte });
                self.add_arguments(&shlex::bytes::split(&Vec::from_iter(spaced)).unwrap_or_default());
            }
        }
    }

    fn add_flags(&mut self, words: &[Vec<u8>]) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let (flag, list): (&[u8], &[u8]) = match &word[..] {
                flag if takes_next_word(flag) => (flag, words.next().map_or(b"", Vec::as_slice)),
                [b'-', b'W', _, b',', list @ ..] => (b"-X", list),
                [b'-', b'D' | b'L', value @ ..] => (&word[..2], value),
                [b'-', ..] => split_once(word, b'=').unwrap_or((b"", attached_value(word))),
                _ => (b"", word),
            };
            let items = || list.split(|&byte| byte == b',');
            if flag == b"-D" {
                // Only a string literal in a macro's value can be a path.
                list.split(|&byte| byte == b'"').skip(1).step_by(2).for_each(|text| self.add(text));
            } else if is_for_another_tool(flag) {
                self.add_flags(&Vec::from_iter(items().filter_map(shlex::bytes::split).flatten()));
            } else if LIBRARY_FOLDER_FLAGS.contains(&flag) {
                self.library_folders.extend(items().map(|folder| path_of(folder).to_owned()));
            } else {
                // A path may hold a comma.
                for item in items().chain([list]) {
                    self.add(item);
                    let options_file = item.strip_prefix(b"@").or(OPTIONS_FILE_FLAGS.contains(&flag).then_some(item));
                    let inner = options_file.and_then(|file| self.open(file));
                    self.add_flags(&inner.unwrap_or_default());
                }
            }
        }
    }

    fn add(&mut self, piece: &[u8]) {
        if !piece.is_empty() && !piece.starts_with(b"-") && !piece.contains(&0) {
            self.all.insert(path_of(piece).to_owned());
        }
    }

    /// The words of an options file, the first time that it is named.
    fn open(&mut self, file: &[u8]) -> Option<Vec<Vec<u8>>> {
        self.add(file);
        let path = path_of(file);
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MOST_OPTIONS_FILE_BYTES)?;
        self.options_files.insert(path.to_owned()).then_some(())?;
        // nvcc and gcc differ about single quotes, so both readings count.
        let text =
            Vec::from_iter(fs::read(path).ok()?.into_iter().map(|byte| if byte == b'\r' { b'\n' } else { byte }));
        let (as_nvcc, as_gcc) = (bytes_of(&words::in_file(&text).unwrap_or_default()), shlex::bytes::split(&text));
        Some([as_gcc.filter(|words| *words != as_nvcc).unwrap_or_default(), as_nvcc].concat())
    }
}

fn bytes_of(words: &[impl AsRef<OsStr>]) -> Vec<Vec<u8>> {
    words.iter().map(|word| word.as_ref().as_bytes().to_vec()).collect()
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn split_once(word: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    word.iter().position(|&byte| byte == separator).map(|at| (&word[..at], &word[at + 1..]))
}

/// The value of a one-letter option, as in `-iFILE`. It is empty for any other word.
fn attached_value(word: &[u8]) -> &[u8] {
    match word {
        [b'-', letter, value @ ..] if letter.is_ascii_alphabetic() => value,
        _ => b"",
    }
}

fn takes_next_word(flag: &[u8]) -> bool {
    let is_known = flag == b"-D" || OPTIONS_FILE_FLAGS.contains(&flag) || LIBRARY_FOLDER_FLAGS.contains(&flag);
    is_known || is_for_another_tool(flag) && !flag.contains(&b'=')
}

/// Such as `-Xcompiler` and `--linker-options`.
fn is_for_another_tool(flag: &[u8]) -> bool {
    flag.starts_with(b"-X") || flag.starts_with(b"--") && flag.ends_with(b"-options")
}

/// A shell's `-c`, alone or after other letters.
fn is_shell_option(word: &[u8]) -> bool {
    matches!(word, [b'-', letters @ .., b'c'] if letters.len() <= 3 && letters.iter().all(u8::is_ascii_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
    }

    #[test]
    fn arguments_name_files_in_many_ways() {
        let lines = ["x", "--in=x", "in=x", "-ix", "--in=a,x", "@x", "-c 'app <x|wc'", "-lc \"app --in='x'\""];
        for line in lines {
            assert!(NamedFiles::in_arguments(&words(line)).all.contains(Path::new("x")), "{line}");
        }
        // The pytest plugin passes softwarp's own options on as arguments.
        for line in ["--softwarp-options '--json x'", "'--gpu a100 --json=x'", "--softwarp-options=--json=x"] {
            assert!(!NamedFiles::in_arguments(&words(line)).all.contains(Path::new("x")), "{line}");
        }
    }

    #[test]
    fn options_files_are_followed_in_every_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let [outer, inner] = ["outer", "in ner"].map(|name| folder.path().join(name).display().to_string());
        fs::write(&outer, format!("-optf \"{inner}\"\r\n-optf {outer}")).unwrap();
        fs::write(&inner, "helper.cu -L a,b -Lc d -Xlinker=-L,e -DN=n").unwrap();
        let spellings = ["-optf F", "-optf=F", "--options-file none,F", "--options-file=none,F", "@F", "-Xcompiler=@F"];
        let forwarded = ["-Xcompiler -O2,@F", "-Xptxas --options-file,F", "-Xptxas=-optf=F", "-Xcompiler '-g @F'"];
        for line in spellings.into_iter().chain(forwarded).chain(["-Wl,@F"]) {
            let files = NamedFiles::in_flags(&words(&line.replace('F', &outer)));
            assert_eq!(files.options_files, BTreeSet::from([&outer, &inner].map(PathBuf::from)), "{line}");
            assert_eq!(files.library_folders, ["a", "b", "c", "e"].map(PathBuf::from), "{line}");
            assert!(files.all.contains(Path::new("helper.cu")) && !files.all.contains(Path::new("n")), "{line}");
        }
    }
}

//! Sorts nvcc's arguments into those that we change and those that pass.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use super::targets::Targets;
use super::words;
use crate::error::{Error, Result, USAGE};

const MAX_OPTION_FILE_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
pub struct NvccOptions {
    pub targets: Targets,
    pub links_runtime: bool,
    pub rest: Vec<OsString>,
}

#[derive(Clone, Copy)]
enum Key {
    Architecture,
    Code,
    GenerateCode,
    Runtime,
    Library,
    OptionsFile,
}

const KEYS: [(Key, [&str; 2]); 6] = [
    (Key::Architecture, ["-arch", "--gpu-architecture"]),
    (Key::Code, ["-code", "--gpu-code"]),
    (Key::GenerateCode, ["-gencode", "--generate-code"]),
    (Key::Runtime, ["-cudart", "--cudart"]),
    (Key::Library, ["-l", "--library"]),
    (Key::OptionsFile, ["-optf", "--options-file"]),
];

/// Link-time optimisation leaves no PTX, and changes no results.
const LINK_TIME_OPTIMISATION: [&str; 4] = ["-dlto", "--dlink-time-opt", "-lto", "--lto"];

impl NvccOptions {
    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut options = Self::new();
        options.add(words, 0)?;
        if options.embeds_code() {
            options.rest.retain(|word| !LINK_TIME_OPTIMISATION.iter().any(|flag| word == flag));
        }
        Ok(options)
    }

    fn new() -> Self {
        Self { targets: Targets::default(), links_runtime: true, rest: Vec::new() }
    }

    /// False where the output is one piece of device code, with no room for PTX beside it.
    pub fn embeds_code(&self) -> bool {
        !self.has_any(&["-cubin", "--cubin", "-ptx", "--ptx", "-ltoir", "--ltoir", "-optix-ir", "--optix-ir"])
    }

    pub fn has_any(&self, flags: &[&str]) -> bool {
        self.rest.iter().any(|word| flags.iter().any(|flag| word == flag))
    }

    fn add(&mut self, words: Vec<OsString>, depth: usize) -> Result<()> {
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let (name, attached) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
            let key = KEYS.iter().find(|(_, names)| names.contains(&name)).map(|&(key, _)| key);
            match (key, attached) {
                (Some(key), Some(value)) => self.set(key, value, depth)?,
                (Some(key), None) if words.peek().is_some() => {
                    self.set(key, &words.next().unwrap_or_default().to_string_lossy(), depth)?;
                }
                (None, None) if forwards_next_word(name) => self.rest.extend([word].into_iter().chain(words.next())),
                _ if text.starts_with("-l") && text.contains("cudart_static") => {
                    self.set(Key::Library, &text[2..], depth)?
                }
                _ if is_static_runtime(&word) => self.rest.push("-lcudart".into()),
                _ => self.rest.push(word),
            }
        }
        Ok(())
    }

    fn set(&mut self, key: Key, value: &str, depth: usize) -> Result<()> {
        match key {
            Key::Architecture => self.targets.architecture = Some(value.replace('"', "")),
            Key::Code => self.targets.codes.push(value.to_owned()),
            Key::GenerateCode => self.targets.specifications.push(value.to_owned()),
            Key::Runtime if ["none", "shared", "static"].contains(&value) => self.links_runtime = value != "none",
            Key::Runtime => {
                return Err(Error::new(USAGE, format!("-cudart takes none, shared or static, not `{value}`")));
            }
            Key::Library => {
                let shared =
                    |name| if ["cudart_static", ":libcudart_static.a"].contains(&name) { "cudart" } else { name };
                self.rest.extend(["-l".into(), value.split(',').map(shared).collect::<Vec<_>>().join(",").into()]);
            }
            Key::OptionsFile => {
                value.split(',').try_for_each(|file| self.add_file(&file.replace('"', ""), depth + 1))?
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: &str, depth: usize) -> Result<()> {
        if depth > MAX_OPTION_FILE_DEPTH {
            return Err(Error::new(USAGE, format!("the options file {file} includes itself")));
        }
        // A file with nothing to change stays a file: it may be too long for a command line.
        match fs::read_to_string(file).ok().filter(|text| may_need_changes(text)) {
            Some(text) => self.add(words::in_file(text.as_bytes()).ok_or_else(|| unclosed_quote(file))?, depth)?,
            None => self.rest.extend(["--options-file".into(), file.into()]),
        }
        Ok(())
    }
}

fn may_need_changes(text: &str) -> bool {
    // nvcc takes a byte order mark for part of the first flag.
    ["\u{feff}", "-arch", "-gencode", "-code", "cudart", "-optf", "-options-file", "lto", "-time-opt", "-cubin", "-ptx"]
        .iter()
        .any(|part| text.contains(part))
}

/// Whether the next word is for another tool, as in `-Xptxas -arch=sm_90`.
fn forwards_next_word(name: &str) -> bool {
    name.starts_with("-X") || (name.starts_with("--") && name.ends_with("-options")) || name.ends_with("-run-args")
}

fn is_static_runtime(word: &OsStr) -> bool {
    !word.as_encoded_bytes().starts_with(b"-") && Path::new(word).ends_with("libcudart_static.a")
}

pub fn unclosed_quote(source: &str) -> Error {
    Error::new(USAGE, format!("{source} has an unclosed quote"))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// `line` is for a shell.
    pub fn parse(line: &str) -> NvccOptions {
        NvccOptions::parse(shlex::split(line).unwrap().into_iter().map(OsString::from).collect()).unwrap()
    }

    fn rest(line: &str) -> String {
        parse(line).rest.join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn every_spelling_means_the_same() {
        let short = parse("-arch=compute_80 -code=sm_80 -gencode=arch=compute_90,code=sm_90 -cudart=none a.cu");
        let long = "--gpu-architecture compute_80 --gpu-code sm_80 --generate-code arch=compute_90,code=sm_90";
        assert_eq!(short, parse(&format!("{long} --cudart none a.cu")));
        assert_eq!((short.links_runtime, short.rest), (false, vec!["a.cu".into()]));
    }

    #[test]
    fn the_static_runtime_becomes_the_shared_one() {
        assert_eq!(rest("-cudart static a.o -lcudart_static -lm"), "a.o -l cudart -lm");
        assert_eq!(rest("--library m,cudart_static /cuda/lib64/libcudart_static.a"), "-l m,cudart -lcudart");
    }

    #[test]
    fn words_for_other_tools_pass() {
        for line in ["-Xptxas -arch=sm_90 -Xcompiler=-arch --linker-options -l -arch-ls -lineinfo", "a.cu -arch"] {
            assert_eq!(rest(line), line);
        }
    }

    #[test]
    fn link_time_optimisation_goes_unless_its_output_is_asked_for() {
        assert_eq!(rest("-dc -dlto a.cu"), "-dc a.cu");
        assert_eq!(rest("-ltoir -dlto a.cu"), "-ltoir -dlto a.cu");
    }

    #[test]
    fn option_files_are_opened_only_where_they_matter() {
        let folder = tempfile::tempdir().unwrap();
        let [plain, inner, outer] =
            ["plain", "inner", "outer"].map(|name| folder.path().join(name).display().to_string());
        fs::write(&plain, "-DA=1").unwrap();
        fs::write(&inner, "-arch sm_80\r\n-I\"a b\"\r\n").unwrap();
        fs::write(&outer, format!("-optf \"{plain},{inner}\"")).unwrap();
        assert_eq!(parse(&format!("-optf '{outer}'")), parse(&format!("--options-file '{plain}' -arch=sm_80 '-Ia b'")));

        fs::write(&inner, format!("-optf \"{outer}\"")).unwrap();
        assert!(
            NvccOptions::parse(vec!["-optf".into(), outer.into()]).unwrap_err().message.contains("includes itself")
        );
    }
}

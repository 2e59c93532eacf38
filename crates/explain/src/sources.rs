//! The text of source lines.

use std::collections::HashMap;
use std::fs;

/// No source file is larger, and what a path names may have changed since the program was built.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Sources(HashMap<String, Option<String>>);

impl Sources {
    /// With files that are not read from the disk.
    pub fn built_in<'a>(files: impl Iterator<Item = (String, &'a str)>) -> Self {
        Self(files.map(|(path, text)| (path, Some(text.to_owned()))).collect())
    }

    /// `line` counts from 1.
    pub fn line(&mut self, file: &str, line: u32) -> Option<&str> {
        let text = self.0.entry(file.to_owned()).or_insert_with(|| read(file)).as_ref()?;
        text.trim_start_matches('\u{feff}').lines().nth((line as usize).checked_sub(1)?)
    }
}

fn read(path: &str) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

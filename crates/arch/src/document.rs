//! The text of one description, from a preset or a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toml::de::DeTable;
use toml::{Table, Value};

use crate::entry::Entry;
use crate::presets::{self, Preset};
use crate::{Error, Provenance, cards};

const MAX_BYTES: u64 = 1 << 20;

pub struct Document {
    /// What the GPU is called, unless the text says.
    name: String,
    /// `None` for a preset.
    pub path: Option<PathBuf>,
    label: String,
    text: String,
}

impl Document {
    /// Opens the preset `name`, or else that file, which lies relative to the file `beside`, or else the preset that an
    /// architecture or a product's name chooses.
    pub fn open(name: &Path, beside: Option<&Path>) -> Result<Self, Error> {
        if let Some(preset) = name.to_str().and_then(presets::find) {
            return Ok(Self::of_preset(preset));
        }
        let path = beside.and_then(Path::parent).unwrap_or(Path::new("")).join(name);
        let label = path.display().to_string();
        let invalid = |problem: &dyn std::fmt::Display| Provenance::File(label.clone()).invalid(problem);
        let text = match read(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return cards::choose(&name.to_string_lossy(), &label).map(Self::of_preset);
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(invalid(&"not UTF-8 text; save it as UTF-8"));
            }
            Err(error) => return Err(invalid(&error)),
        };
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, path: Some(path), label, text })
    }

    fn of_preset(preset: &Preset) -> Self {
        let label = format!("preset {}", preset.name);
        Self { name: preset.name.to_owned(), path: None, label, text: preset.text.to_owned() }
    }

    pub fn provenance(&self) -> Provenance {
        Provenance::File(self.label.clone())
    }

    /// The default name, and then every value of the text with its line.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        let malformed = |error: toml::de::Error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(self.line_at(offset) - 1).unwrap_or_default();
            let shown: String = line.trim().chars().take(80).collect();
            self.provenance_at(offset).invalid(format!("not valid TOML ({}): {shown}", error.message()))
        };
        let positions = DeTable::parse(&self.text).map_err(malformed)?;
        let values: Table = self.text.parse().map_err(malformed)?;
        let mut entries =
            vec![Entry { key: "name".to_owned(), value: self.name.as_str().into(), provenance: self.provenance() }];
        self.flatten("", positions.get_ref(), &values, &mut entries);
        Ok(entries)
    }

    fn flatten(&self, prefix: &str, positions: &DeTable, values: &Table, entries: &mut Vec<Entry>) {
        for (name, position) in positions {
            let key = format!("{prefix}{}", name.get_ref());
            match (position.get_ref().as_table(), &values[name.get_ref().as_ref()]) {
                (Some(positions), Value::Table(values)) => self.flatten(&format!("{key}."), positions, values, entries),
                (_, value) => {
                    entries.push(Entry { key, value: value.clone(), provenance: self.provenance_at(name.span().start) })
                }
            }
        }
    }

    fn provenance_at(&self, offset: usize) -> Provenance {
        Provenance::Line(self.label.clone(), self.line_at(offset))
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("a description may have 1 MiB at most"));
    }
    // Windows PowerShell saves a command's output as UTF-16.
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit))).ok()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let text = text.ok_or(io::ErrorKind::InvalidData)?;
    // TOML refuses these, and nobody can see them: other line ends, and the no-break spaces of a web page.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " "))
}

//! A description that is being put together from its bases, its own text and the command line.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use crate::document::Document;
use crate::entry::{Entry, FIELDS, OPTIONAL_TABLES, assemble};
use crate::{Error, FORMAT, Gpu, Provenance, limits};

const MAX_BASES: usize = 16;
const VALIDATION: &str = "validation";
/// A change to any other field makes a GPU that was not validated.
const KEEP_VALIDATION: [&str; 5] = [VALIDATION, "name", "product", "sm.clock_mhz", "memory.bytes"];

#[derive(Debug)]
pub struct Description {
    provenance: Provenance,
    /// In the order given: the last one for a key holds.
    entries: Vec<Entry>,
    files: Vec<PathBuf>,
}

impl Description {
    /// The preset of that name, or else the description in that file.
    pub fn load(name: &Path) -> Result<Self, Error> {
        let document = Document::open(name, None)?;
        let mut description = Self { provenance: document.provenance(), entries: Vec::new(), files: Vec::new() };
        description.add(&document, 0)?;
        Ok(description)
    }

    /// The files that it was read from: its own, and those of its bases. A preset has none.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Changes one field. `option` is what the user typed, for messages.
    pub fn set(&mut self, key: &str, value: &str, option: String) -> Result<(), Error> {
        let entry = Entry::from_text(key.trim(), value.trim(), Provenance::Option(option)).checked()?;
        self.withdraw_validation(std::slice::from_ref(&entry));
        self.entries.push(entry);
        Ok(())
    }

    fn withdraw_validation(&mut self, changes: &[Entry]) {
        if changes.iter().any(|change| !KEEP_VALIDATION.contains(&change.key.as_str())) {
            self.entries.retain(|entry| entry.key != VALIDATION);
        }
    }

    /// The GPU, if the description is complete and possible.
    pub fn finish(self) -> Result<Gpu, Error> {
        let gpu = assemble(self.entries.iter()).or_else(|_| self.with_defaults())?;
        let Err(violation) = limits::check(&gpu) else { return Ok(gpu) };
        // Where two fields conflict, the one given last is the likelier mistake.
        let culprit = self.entries.iter().rfind(|entry| violation.keys.contains(&entry.key.as_str()));
        Err(culprit.map_or(&self.provenance, |entry| &entry.provenance).invalid(violation.problem))
    }

    /// Takes the optional fields that are missing from the preset that is most alike.
    fn with_defaults(&self) -> Result<Gpu, Error> {
        let fill_from = |fields: &[Entry]| {
            let optional = fields.iter().filter(|field| is_optional(field));
            assemble(optional.chain(&self.entries)).map_err(|_| self.incomplete())
        };
        let draft = fill_from(&FIELDS)?;
        let mut presets = Vec::new();
        for name in Gpu::preset_names() {
            let entries = Self::load(name.as_ref())?.entries;
            presets.push((distance(&draft, &assemble(entries.iter()).expect("a preset is complete")), entries));
        }
        fill_from(&presets.into_iter().min_by_key(|(distance, _)| *distance).expect("there are presets").1)
    }

    fn incomplete(&self) -> Error {
        let has_table = |field: &Entry| self.entries.iter().any(|entry| entry.table() == field.table());
        let needed = FIELDS.iter().filter(|field| {
            !is_optional(field) && field.key != VALIDATION && (example(field).is_none() || has_table(field))
        });
        let missing: Vec<_> = needed.filter(|field| self.entries.iter().all(|entry| entry.key != field.key)).collect();
        let base = missing.iter().copied().find_map(example).unwrap_or(Gpu::DEFAULT);
        let missing: Vec<_> = missing.iter().map(|field| format!("`{}`", field.key)).collect();
        let advice = format!("give each, or start from a preset with `base = \"{base}\"`");
        self.provenance.invalid(format!("no value for {}; {advice}", missing.join(", ")))
    }

    fn add(&mut self, document: &Document, depth: usize) -> Result<(), Error> {
        self.files.extend(document.path.clone());
        let mut entries = document.entries()?;
        let mut take = |key| entries.iter().position(|entry| entry.key == key).map(|index| entries.remove(index));
        if let Some(Entry { value, provenance, .. }) = take("format")
            && !value.as_integer().is_some_and(|format| (1..=FORMAT).contains(&format))
        {
            return Err(
                provenance.invalid(format!("`format` must be {FORMAT} for this release of softwarp, not {value}"))
            );
        }
        if let Some(Entry { value, provenance, .. }) = take("base") {
            let name =
                value.as_str().ok_or_else(|| provenance.invalid("`base` takes a preset or a file, in quotes"))?;
            if depth == MAX_BASES && document.path.is_some() {
                return Err(provenance.invalid(format!("`base` goes in a circle, or more than {MAX_BASES} files deep")));
            }
            let base =
                Document::open(name.as_ref(), document.path.as_deref()).map_err(|error| provenance.invalid(error))?;
            self.add(&base, depth + 1)?;
        }
        self.withdraw_validation(&entries);
        for entry in entries {
            // The tests check the presets, which saves that time at each start.
            self.entries.push(if document.path.is_some() { entry.checked()? } else { entry });
        }
        Ok(())
    }
}

/// Whether a description may leave the field out, as those from before the timing model do.
fn is_optional(field: &Entry) -> bool {
    field.key == "sm.carveout_bytes"
        || example(field).is_none() && field.table().is_some_and(|table| !["sm", "block", "memory"].contains(&table))
}

/// A preset that has the field, if only some GPUs do.
fn example(field: &Entry) -> Option<&'static str> {
    OPTIONAL_TABLES.into_iter().find(|(table, _)| field.table() == Some(table)).map(|(_, preset)| preset)
}

/// By family first, and then by compute capability. Among cards of one chip, the memory says the most about timing.
fn distance(a: &Gpu, b: &Gpu) -> impl Ord + Copy + use<> {
    let ((a_major, a_minor), (b_major, b_minor)) = (a.compute_capability, b.compute_capability);
    let number = |major: u32, minor: u32| 10 * u64::from(major) + u64::from(minor);
    let rate = |gpu: &Gpu| u64::from(gpu.memory.clock_mhz) * u64::from(gpu.memory.bus_bits);
    (
        discriminant(&a.family()) != discriminant(&b.family()),
        a_major != b_major,
        number(a_major, a_minor).abs_diff(number(b_major, b_minor)),
        rate(a).abs_diff(rate(b)),
    )
}

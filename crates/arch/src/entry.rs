//! One `key = value` of a description.

use std::sync::LazyLock;

use toml::{Table, Value};

use crate::document::Document;
use crate::nearest::{nearest, nearest_key, same_name};
use crate::timing::SchedulerPolicy;
use crate::{Error, Gpu, Provenance, TensorCores};

const VERSION: &str = "compute_capability";
const TENSOR_CORES: &str = "tensor_cores";
const POLICY: &str = "scheduler.policy";

#[derive(Clone, Debug)]
pub struct Entry {
    /// With its table: `sm.count`.
    pub key: String,
    pub value: Value,
    pub provenance: Provenance,
}

/// The tables that only some GPUs have, each with a preset whose own text gives all of it.
pub const OPTIONAL_TABLES: [(&str, &str); 5] = [
    ("amd", "rx-6900-xt"),
    ("simd", "rx-6900-xt"),
    ("array_cache", "rx-6900-xt"),
    ("infinity_cache", "rx-6900-xt"),
    ("historical", "geforce-8800"),
];

/// The default preset has every other field, but for the tensor cores'. Together they show which keys exist and what
/// each holds.
pub static FIELDS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entries =
        |name: &str| Document::open(name.as_ref(), None).and_then(|document| document.entries()).expect("a preset");
    let of_table = |(table, preset)| entries(preset).into_iter().filter(move |entry| entry.table() == Some(table));
    let provenance = Provenance::File(Gpu::DEFAULT.to_owned());
    let entry = |(name, value)| Entry { key: format!("{TENSOR_CORES}.{name}"), value, provenance: provenance.clone() };
    let common = entries(Gpu::DEFAULT).into_iter().chain(tensor_cores((9, 0)).into_iter().map(entry));
    common.chain(OPTIONAL_TABLES.into_iter().flat_map(of_table)).collect()
});

impl Entry {
    pub fn table(&self) -> Option<&str> {
        self.key.split_once('.').map(|(table, _)| table)
    }

    /// The entry that `key=text` means on a command line, where text needs no quotes.
    pub fn from_text(key: &str, text: &str, provenance: Provenance) -> Self {
        let wants_text = FIELDS.iter().any(|field| field.key == key && field.value.is_str());
        let value = text.parse().ok().filter(|value: &Value| value.is_str() || !wants_text);
        Self { key: key.to_owned(), value: value.unwrap_or_else(|| text.into()), provenance }
    }

    /// Checks that the key exists, and that its field can hold the value.
    pub fn checked(mut self) -> Result<Self, Error> {
        let key = &self.key;
        let Some(field) = FIELDS.iter().find(|field| field.key == *key) else {
            let keys = FIELDS.iter().map(|field| field.key.as_str());
            let whole_file_keys =
                ["base", "format"].into_iter().filter(|_| !matches!(self.provenance, Provenance::Option(_)));
            let nearest = nearest_key(key, keys.chain(whole_file_keys));
            return Err(self.provenance.invalid(format!("there is no key `{key}`; the nearest is `{nearest}`")));
        };
        if key == VERSION {
            self.value = version_pair(&self.value).unwrap_or(self.value);
        }
        if key == POLICY
            && let Some(text) = self.value.as_str()
        {
            self.value = policy(text).map_err(|problem| self.provenance.invalid(problem))?.into();
        }
        // A pair would take the start of a longer list.
        let too_long = key == VERSION && self.value.as_array().is_some_and(|parts| parts.len() > 2);
        if !too_long && assemble(FIELDS.iter().chain([&self])).is_ok() {
            return Ok(self);
        }
        let (value, example) = (&self.value, &field.value);
        Err(self.provenance.invalid(match value.as_integer() {
            Some(number) if example.is_integer() => {
                format!("`{key}` = {value} is {}", if number < 0 { "negative" } else { "too large" })
            }
            _ => format!("`{key}` takes {}, such as {example}, not {value}", what_it_takes(field)),
        }))
    }
}

fn what_it_takes(field: &Entry) -> String {
    /// By what a key holds. A rate comes before what it is a rate of.
    const UNITS: [(&str, &str); 8] = [
        ("megabytes_per_second", "MB/s"),
        ("bytes_per_cycle", "bytes a cycle"),
        ("bytes", "bytes"),
        ("_bits", "bits"),
        ("_mhz", "MHz"),
        ("_cycles", "cycles"),
        ("_ns", "nanoseconds"),
        ("_ps", "picoseconds"),
    ];
    let unit = UNITS.iter().find(|(part, _)| field.key.contains(part));
    let of_unit = unit.map_or(String::new(), |(_, unit)| format!(" of {unit}"));
    match field.value {
        Value::String(_) => "text in quotes".to_owned(),
        _ if field.key == VERSION => "a major and a minor version".to_owned(),
        Value::Boolean(_) => "`true` or `false`".to_owned(),
        Value::Array(ref items) if items.iter().any(Value::is_str) => "a list of features".to_owned(),
        Value::Array(_) => format!("a list of whole numbers{of_unit}"),
        _ => format!("a whole number{of_unit}"),
    }
}

/// The name of the policy that `text` spells.
fn policy(text: &str) -> Result<String, String> {
    let name = |policy| Value::try_from(policy).ok()?.as_str().map(str::to_owned);
    let names = SchedulerPolicy::ALL.map(|policy| name(policy).expect("a policy has a name"));
    let initials = |name: &str| name.split('-').map(|word| &word[..1]).collect::<String>();
    if let Some(name) = names.iter().find(|name| same_name(name, text) || same_name(&initials(name), text)) {
        return Ok(name.clone());
    }
    let nearest = nearest(text, names.iter().map(String::as_str));
    Err(format!("`{POLICY}` cannot be `{text}`; the nearest is `{nearest}`, out of {}", names.join(", ")))
}

/// Reads `8.6` and `"8.6"` as `[8, 6]`.
fn version_pair(value: &Value) -> Option<Value> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (major, minor) = text.split_once('.')?;
    Some(vec![major.parse::<u32>().ok()?, minor.parse().ok()?].into())
}

fn tensor_cores(capability: (u32, u32)) -> Table {
    Table::try_from(TensorCores::of(capability)).expect("its fields are numbers and flags")
}

/// Builds a GPU from entries with known keys. A later entry replaces an earlier one. What they leave out of the tensor
/// cores follows from the compute capability.
pub fn assemble<'a>(entries: impl Iterator<Item = &'a Entry>) -> Result<Gpu, toml::de::Error> {
    let mut root = Table::new();
    for entry in entries {
        let mut path = entry.key.split('.');
        let field = path.next_back().unwrap_or_default();
        let table = path.fold(&mut root, |table, name| {
            table.entry(name).or_insert(Table::new().into()).as_table_mut().expect("no field is also a table")
        });
        table.insert(field.to_owned(), entry.value.clone());
    }
    if let Some(capability) = root.get(VERSION) {
        let mut table = tensor_cores(capability.clone().try_into()?);
        if let Some(Value::Table(given)) = root.remove(TENSOR_CORES) {
            table.extend(given);
        }
        root.insert(TENSOR_CORES.to_owned(), table.into());
    }
    root.try_into()
}

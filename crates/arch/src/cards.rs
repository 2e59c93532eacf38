//! What a name means that is no preset's and no file's: an architecture, a preset's product name, or another card.

use crate::Error;
use crate::nearest::nearest;
use crate::presets::{self, Preset};

const BRANDS: [&str; 7] = ["nvidia", "geforce", "tesla", "quadro", "amd", "radeon", "instinct"];

/// The starts of cards' names, without brands or separators. `#` is any digit, and the longest match holds.
const CARDS: [(&str, &str); 23] = [
    ("sm_60", "p100"),
    ("sm_61", "gtx10## p4 p40 titanx"),
    ("sm_70", "v100 gv100 titanv"),
    ("sm_75", "t4 t#00 t#000 gtx16## rtx20## rtx#000 titanrtx"),
    ("sm_80", "a100 a800 a30"),
    ("sm_86", "rtx30## a2 a10 a16 a40 a#000 a#500 rtxa###"),
    ("sm_87", "orin jetsonorin jetsonagxorin"),
    ("sm_89", "rtx40## l2 l4 l20 l40 rtx####ada"),
    ("sm_90", "h100 h200 h800 h20 gh200"),
    ("sm_100", "b100 b200 gb200"),
    ("sm_103", "b300 gb300"),
    ("sm_120", "rtx50#0 rtxpro"),
    ("sm_121", "gb10 dgxspark"),
    ("gfx900", "vega56 vega64 rxvega mi25"),
    ("gfx906", "mi50 mi60 vii"),
    ("gfx908", "mi100"),
    ("gfx90a", "mi210 mi250"),
    ("gfx942", "mi300 mi308 mi325"),
    ("gfx950", "mi350 mi355"),
    ("gfx1010", "rx5600 rx5700"),
    ("gfx1030", "rx6800 rx69#0 prow6800"),
    ("gfx1100", "rx7900 prow7800 prow7900"),
    ("gfx1201", "rx9070"),
];

/// The preset that `name` chooses, or what to say instead. `path` is where it was looked for as a file.
pub fn choose(name: &str, path: &str) -> Result<&'static Preset, Error> {
    let lower = name.trim().to_ascii_lowercase();
    let words = lower.split(['-', '_', ' ']).filter(|word| !BRANDS.contains(word));
    let plain: String = words.collect();
    let named = architecture_named(&plain);
    if let Some(preset) = presets::find(&plain).or_else(|| presets::of_architecture(named.as_ref()?).next()) {
        return Ok(preset);
    }
    let is_file = name.contains(['/', '.']);
    let Some(architecture) = named.or_else(|| architecture_of_card(&plain).filter(|_| !is_file).map(str::to_owned))
    else {
        let stem = std::path::Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        let nearest = nearest(&stem, presets::ALL.iter().map(|preset| preset.name)).to_owned();
        return Err(Error::Unknown { name: path.to_owned(), nearest });
    };
    let closest = closest_architecture(&architecture);
    let presets = presets::of_architecture(closest).map(|preset| format!("`{}`", preset.name));
    let presets = presets.collect::<Vec<_>>().join(", ");
    let advice = match closest == architecture {
        true => format!("these have its architecture, {architecture}: {presets}"),
        false => format!("none has its architecture, {architecture}, and the nearest is {closest}: {presets}"),
    };
    Err(Error::NoPreset { name: name.to_owned(), advice })
}

/// Reads `sm86`, `sm90a`, `compute100f` and `gfx90a:xnack`, which have lost their separators.
fn architecture_named(plain: &str) -> Option<String> {
    if let Some(number) = plain.strip_prefix("sm").or_else(|| plain.strip_prefix("compute")) {
        return Some(format!("sm_{}", number.trim_end_matches(['a', 'f']).parse::<u16>().ok()?));
    }
    let number = plain.strip_prefix("gfx")?.split(':').next()?;
    u16::from_str_radix(number, 16).ok().map(|_| format!("gfx{number}"))
}

fn architecture_of_card(plain: &str) -> Option<&'static str> {
    let starts = |pattern: &str| {
        let alike = |(wanted, given): (char, char)| wanted == given || wanted == '#' && given.is_ascii_digit();
        plain.len() >= pattern.len() && pattern.chars().zip(plain.chars()).all(alike)
    };
    // An RTX 5000 is a Quadro, and no GeForce 50.
    let weight = |pattern: &str| (pattern.len(), pattern.ends_with("000"));
    let patterns =
        CARDS.iter().flat_map(|(architecture, names)| names.split(' ').map(move |name| (name, architecture)));
    patterns.filter(|(pattern, _)| starts(pattern)).max_by_key(|(pattern, _)| weight(pattern)).map(|(_, found)| *found)
}

/// Among the same vendor's that have a preset.
fn closest_architecture(architecture: &str) -> &'static str {
    let number = |name: &str| match name.strip_prefix("sm_") {
        Some(number) => number.parse::<u32>().ok(),
        None => u32::from_str_radix(name.strip_prefix("gfx")?, 16).ok().map(|number| number + (1 << 20)),
    };
    let wanted = number(architecture).unwrap_or_default();
    let known = presets::ALL.iter().filter_map(|preset| Some((number(preset.architecture)?, preset.architecture)));
    known.min_by_key(|(number, _)| number.abs_diff(wanted)).expect("there are presets").1
}

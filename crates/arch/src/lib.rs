//! Descriptions of GPUs.
//!
//! Internal to softwarp: the TOML format is stable, and these types are not.

mod cards;
mod description;
mod document;
mod entry;
mod error;
mod family;
mod gpu;
mod limits;
mod nearest;
mod occupancy;
mod optional;
mod presets;
mod tensor_cores;
mod terms;
pub mod timing;

pub use description::Description;
pub use error::{Error, Provenance};
pub use family::{Amd, Design, Family, Feature, Historical, MemoryDesign};
pub use gpu::*;
pub use occupancy::{Allotment, Demand, Occupancy, Resource};
pub use optional::{ArrayCache, InfinityCache, Simd};
pub use tensor_cores::TensorCores;
pub use terms::Terms;

/// The version of the TOML format. A field may be added without raising it, if files that lack the field still load.
pub const FORMAT: i64 = 1;

impl Gpu {
    pub const DEFAULT: &str = "h100";

    /// The preset of that name, the description in that file, or a preset of that architecture.
    pub fn load(name: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        Description::load(name.as_ref())?.finish()
    }

    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        presets::ALL.iter().map(|preset| preset.name)
    }

    /// The presets of an architecture such as `sm_86` or `gfx90a`. The first is the one that its name chooses.
    pub fn presets_of(architecture: &str) -> impl Iterator<Item = &'static str> {
        presets::of_architecture(architecture).map(|preset| preset.name)
    }

    /// NVIDIA's architectures that have a preset, oldest first, each with its first preset: 86 stands for `sm_86`.
    pub fn nvidia_architectures() -> Vec<(u32, &'static str)> {
        let numbered =
            |preset: &presets::Preset| Some((preset.architecture.strip_prefix("sm_")?.parse().ok()?, preset.name));
        let mut all: Vec<(u32, _)> = presets::ALL.iter().filter_map(numbered).collect();
        all.sort_by_key(|(number, _)| *number);
        all.dedup_by_key(|(number, _)| *number);
        all
    }

    /// A complete description, which this and every later release can load.
    pub fn to_toml(&self) -> String {
        let fields = toml::to_string(self).expect("a valid description holds only what TOML can");
        let note = "# This GPU runs today's PTX, which the real chip never could. What the chip lacked is emulated.\n";
        format!("{}format = {FORMAT}\n{fields}", if matches!(self.family(), Family::Historical(_)) { note } else { "" })
    }
}

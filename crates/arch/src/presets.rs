//! The descriptions that come with softwarp.

use crate::nearest::same_name;

pub struct Preset {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal),* $(,)?) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../presets/", $name, ".toml")) }),*]
    };
}

pub const ALL: &[Preset] = presets![
    "h100",
    "h100-pcie",
    "h100-nvl",
    "h200",
    "gh200",
    "a100",
    "a40",
    "rtx-a6000",
    "rtx-a4500",
    "l40",
    "rtx-4090",
    "v100",
    "geforce-8800",
    "vega-64",
    "mi50",
    "rx-5700-xt",
    "rx-6900-xt",
    "radeon-r600"
];

/// Finds `rtx-4090` also as `RTX 4090`, `rtx_4090` or `rtx4090`.
pub fn find(name: &str) -> Option<&'static Preset> {
    ALL.iter().find(|preset| same_name(preset.name, name))
}

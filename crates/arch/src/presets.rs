//! The descriptions that come with softwarp.

use crate::nearest::same_name;

pub struct Preset {
    pub name: &'static str,
    /// As its compiler names it. A historical GPU has none.
    pub architecture: &'static str,
    pub text: &'static str,
}

macro_rules! presets {
    ($($architecture:literal: $($name:literal)+;)*) => {
        &[$($(Preset {
            name: $name,
            architecture: $architecture,
            text: include_str!(concat!("../presets/", $name, ".toml")),
        },)+)*]
    };
}

/// An architecture's name chooses its first preset.
pub const ALL: &[Preset] = presets! {
    "sm_90": "h100" "h100-pcie" "h100-nvl" "h200" "gh200";
    "sm_100": "b200";
    "sm_120": "rtx-5090";
    "sm_80": "a100";
    "sm_86": "rtx-3090" "rtx-3060" "a10g" "a40" "rtx-a6000" "rtx-a4500";
    "sm_89": "rtx-4090" "l4" "l40";
    "sm_75": "t4";
    "sm_70": "v100";
    "": "geforce-8800";
    "gfx942": "mi300x";
    "gfx90a": "mi250x";
    "gfx906": "mi50";
    "gfx900": "vega-64";
    "gfx1100": "rx-7900-xtx";
    "gfx1030": "rx-6900-xt";
    "gfx1010": "rx-5700-xt";
    "": "radeon-r600";
};

/// Finds `rtx-4090` also as `RTX 4090`, `rtx_4090` or `rtx4090`.
pub fn find(name: &str) -> Option<&'static Preset> {
    ALL.iter().find(|preset| same_name(preset.name, name))
}

pub fn of_architecture(architecture: &str) -> impl Iterator<Item = &'static Preset> {
    ALL.iter().filter(move |preset| preset.architecture == architecture)
}

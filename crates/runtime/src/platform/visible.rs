//! Which of the simulated GPUs the program sees, and in what order.
//!
//! An ordinal is a position among the visible GPUs. A UUID and a PCI address belong to the physical GPU.

use super::{Context, Error, Platform, Result};
use crate::process::{device_count, note};

impl Platform {
    fn visible(&self) -> &[u32] {
        self.visible.get_or_init(self.interface.visible_devices)
    }

    pub fn device_count(&self) -> u32 {
        self.visible().len() as u32
    }

    pub fn check_device(&self, ordinal: u32) -> Result<()> {
        match self.device_count() {
            0 => Err(Error::NoDevice),
            count if ordinal < count => Ok(()),
            _ => Err(Error::InvalidDevice),
        }
    }

    /// The ordinal of a physical GPU, if it is visible.
    pub(super) fn ordinal_of(&self, physical: u32) -> Option<u32> {
        self.visible().iter().position(|device| *device == physical).map(|ordinal| ordinal as u32)
    }
}

impl Context {
    pub(super) fn physical(&self) -> u32 {
        self.platform.visible()[self.ordinal() as usize]
    }

    pub fn pci_bus(&self) -> u32 {
        pci_bus_of(self.physical())
    }

    pub fn uuid(&self) -> u128 {
        uuid_of(self.physical())
    }
}

pub fn installed() -> Vec<u32> {
    (0..device_count()).collect()
}

/// Each GPU has a bus of its own, in domain 0 and slot 0.
pub fn pci_bus_of(physical: u32) -> u32 {
    1 + physical
}

/// Devices differ in their first digits, so that a short prefix names one.
pub fn uuid_of(physical: u32) -> u128 {
    let serial = u64::from(physical + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    u128::from(serial) << 64 | u128::from(u64::from_be_bytes(*b"softwarp"))
}

/// Applies the first of the environment variables that is set. Its list ends before an entry that names no device, or a
/// repeat.
pub fn select_visible(among: Vec<u32>, variables: &[&str]) -> Vec<u32> {
    let Some((variable, list)) = variables.iter().find_map(|name| Some((name, std::env::var_os(name)?))) else {
        return among;
    };
    let (list, mut chosen) = (list.to_string_lossy(), Vec::new());
    for device in list.split(',').map_while(|entry| named(entry.trim(), &among)) {
        if chosen.contains(&device) {
            break;
        }
        chosen.push(device);
    }
    if chosen.is_empty() && !among.is_empty() {
        note(format!(
            "{variable} is {list:?}, which hides every device; softwarp simulates {}, and `--devices` sets how many",
            device_count()
        ));
    }
    chosen
}

/// An index, or `GPU-` and as much of a UUID as tells one device from the others.
fn named(entry: &str, among: &[u32]) -> Option<u32> {
    let Some(prefix) = entry.strip_prefix("GPU-") else { return among.get(entry.parse::<usize>().ok()?).copied() };
    let digits = prefix.replace('-', "").to_lowercase();
    let mut matches = among.iter().filter(|device| format!("{:032x}", uuid_of(**device)).starts_with(&digits));
    matches.next().filter(|_| matches.next().is_none()).copied()
}

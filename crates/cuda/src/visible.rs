//! Which of the simulated devices the program sees, and in what order: `CUDA_VISIBLE_DEVICES` and its like.
//!
//! An ordinal is a position among the visible devices. A UUID and a PCI address belong to the physical device.

use std::ffi::c_int;
use std::sync::LazyLock;

use softwarp_runtime::device::Device;
use softwarp_runtime::process::{device_count, note};

use crate::dialect::Dialect;

pub const CUDA_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// The environment is read at the first call, so a program may set it before that.
pub static TO_CUDA: LazyLock<Vec<u32>> = LazyLock::new(|| select(installed(), &[CUDA_VARIABLE]));

pub fn installed() -> Vec<u32> {
    (0..device_count()).collect()
}

pub fn count() -> c_int {
    Dialect::current().visible.len() as c_int
}

pub fn physical(device: &Device) -> u32 {
    Dialect::current().visible[device.ordinal() as usize]
}

/// The ordinal of a physical device, if it is visible.
pub fn ordinal_of(physical: u32) -> Option<c_int> {
    Dialect::current().visible.iter().position(|device| *device == physical).map(|ordinal| ordinal as c_int)
}

/// AMD's UUID is 16 hexadecimal digits as text.
pub fn uuid(device: &Device) -> Vec<u8> {
    let number = uuid_number(physical(device));
    match device.description().design().amd_target {
        Some(_) => format!("{:016x}", number >> 64).into_bytes(),
        None => number.to_be_bytes().to_vec(),
    }
}

/// Devices differ in their first digits, so that a short prefix names one.
fn uuid_number(physical: u32) -> u128 {
    let serial = u64::from(physical + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    u128::from(serial) << 64 | u128::from(u64::from_be_bytes(*b"softwarp"))
}

/// Applies the first of the variables that is set. Its list ends before an entry that names no device, or a repeat.
pub fn select(among: Vec<u32>, variables: &[&str]) -> Vec<u32> {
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
    let mut matches = among.iter().filter(|device| format!("{:032x}", uuid_number(**device)).starts_with(&digits));
    matches.next().filter(|_| matches.next().is_none()).copied()
}

//! C's enumerations and flags.

use softwarp_runtime::platform::{Error, Result};

/// The value that a number stands for, in a list that is numbered from 0.
pub fn numbered<T: Copy>(values: &[T], number: u32) -> Result<T> {
    values.get(number as usize).copied().ok_or(Error::InvalidValue)
}

pub fn number_of<T: PartialEq>(values: &[T], value: T) -> u32 {
    values.iter().position(|other| *other == value).expect("the list has every value") as u32
}

/// The flags that are set.
pub fn flags_of<const N: usize>(flags: [(bool, u32); N]) -> u32 {
    flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).sum()
}

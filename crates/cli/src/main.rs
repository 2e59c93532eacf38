//! The `softwarp` command.

fn main() {}

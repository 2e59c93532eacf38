//! The time that a multiply-add takes to read its registers.
//!
//! A register file has two banks, and each gives one operand a cycle. An operand that the instruction before has read
//! comes from the reuse cache. The machine form has no register numbers, so each instruction gets the expected cost.

use softwarp_arch::Gpu;
use softwarp_machine::{Class, Issue};

use crate::time::TICKS;

/// `ptxas` brings instructions together that share operands, from about this far apart.
const REACH: usize = 4;

/// In ticks, or 0 if it has no bank conflict.
pub fn read_time(issues: &[Issue], at: usize, gpu: &Gpu) -> u32 {
    let Issue { class: Class::Fp32, ref reads, .. } = issues[at] else { return 0 };
    let [a, b, c] = reads[..] else { return 0 };
    if a == b || b == c || a == c || gpu.registers.conflict_percent == 0 {
        return 0;
    }
    let near = (at.saturating_sub(REACH)..issues.len().min(at + REACH + 1)).filter(|other| *other != at);
    // What an instruction writes is a new value, which the cache cannot have.
    let shared = |other: &Issue| {
        reads
            .iter()
            .filter(|reg| other.reads.contains(reg) && !other.writes.contains(reg) && !issues[at].writes.contains(reg))
            .count()
    };
    let percent = match near.map(|other| shared(&issues[other])).max().unwrap_or(0) {
        // Three reads, over two banks.
        0 => 150,
        1 => 100 + gpu.registers.conflict_percent,
        _ => return 0,
    };
    TICKS as u32 * percent / 100
}

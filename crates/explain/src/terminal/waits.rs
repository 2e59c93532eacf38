//! Stall reasons, in plain words.

use std::collections::BTreeMap;

use softwarp_report::{Line, Pipe, Space, Stall};

use crate::Nouns;
use crate::totals::{copies_in_bulk, traffic};

/// The cycles for which these lines' warps waited, by what they waited for.
pub fn waits<'a>(lines: impl IntoIterator<Item = &'a Line>, nouns: Nouns) -> BTreeMap<&'static str, u64> {
    let mut waits = BTreeMap::new();
    for line in lines {
        line.stalls.iter().for_each(|(&reason, cycles)| *waits.entry(name(reason, line, nouns)).or_default() += cycles);
    }
    waits
}

/// A scoreboard stall is named after the unit that the line uses most, of those behind that scoreboard.
fn name(reason: Stall, line: &Line, Nouns { is_amd, .. }: Nouns) -> &'static str {
    let traffic = |space| traffic(line, space);
    let special = line.pipe_cycles.get(&Pipe::Special).copied().unwrap_or(0);
    let is_local = traffic(Space::Local) > traffic(Space::Global);
    match reason {
        Stall::LongScoreboard if is_amd && is_local => "s_waitcnt: scratch",
        Stall::LongScoreboard if is_amd => "s_waitcnt: global",
        Stall::ShortScoreboard if is_amd && traffic(Space::Constant) > traffic(Space::Shared) => "s_waitcnt: scalar",
        Stall::ShortScoreboard if is_amd => "s_waitcnt: LDS",
        Stall::MathPipeThrottle if is_amd => "busy ALU",
        Stall::MioThrottle if is_amd => "LDS queue",
        Stall::LongScoreboard if copies_in_bulk(line) => "bulk copy",
        Stall::LongScoreboard if is_local => "local memory",
        Stall::LongScoreboard => "global memory",
        Stall::ShortScoreboard => {
            let uses = [
                (special, "special function"),
                (traffic(Space::Constant), "constant memory"),
                (traffic(Space::Shared), "shared memory"),
            ];
            uses.into_iter().filter(|(work, _)| *work > 0).max().map_or("shuffle or index", |(_, name)| name)
        }
        Stall::Wait => "arithmetic result",
        Stall::MathPipeThrottle => "busy pipe",
        Stall::MioThrottle => "load/store queue",
        Stall::LgThrottle => "memory queue",
        Stall::Barrier => "barrier",
        Stall::Membar => "fence",
        Stall::BranchResolving => "branch",
        Stall::NoInstruction => "instruction fetch",
        Stall::ImcMiss => "constant miss",
        Stall::Sleeping => "sleep",
        Stall::NotSelected => "not selected",
        Stall::Misc => "printf or malloc",
    }
}

//! Adds a launch's counts up by source line.

use std::collections::BTreeMap;

use softwarp_ir::{Origin, SourceLocation, Written};
use softwarp_report::{Accesses, Action, Line, Space, Stall};

use crate::launch::TimedLaunch;
use crate::tally::{AccessCounts, AccessTally, SPACES, Tally};
use crate::time::TICKS;

/// Gives the source line that an instruction counts against.
pub type Locate = fn(&Written) -> Option<&SourceLocation>;

pub fn lines(launch: &TimedLaunch, tally: &Tally, locate: Locate) -> Vec<Line> {
    let key = |origin: Origin| match launch.kernel.program.kernel().written.get(origin.0 as usize) {
        Some(written) => {
            locate(written).map_or((None, written.line, Some(&*written.text)), |at| (Some(&*at.file), at.line, None))
        }
        None => (None, 0, None),
    };
    let finish = |((file, number, ptx), line): ((Option<&str>, u32, Option<&str>), Line)| {
        let ptx = ptx.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        Line { file: file.map(str::to_owned), line: number, ptx, ..line }
    };
    sums(launch, tally, key).into_iter().map(finish).collect()
}

/// Adds up the counts of the instructions that have the same key.
pub fn sums<K: Ord>(launch: &TimedLaunch, tally: &Tally, key: impl Fn(Origin) -> K) -> BTreeMap<K, Line> {
    let (kernel, mut lines) = (&launch.kernel, BTreeMap::new());
    #[derive(Default)]
    struct Sums {
        line: Line,
        accesses: BTreeMap<(Space, Action, u32), AccessTally>,
    }
    for (op, counted) in kernel.ops.iter().zip(&tally.ops) {
        if counted.counts.instructions == 0 && counted.stalls == [0; _] {
            continue;
        }
        let Sums { line, .. } = lines.entry(key(op.origin)).or_default();
        line.instructions += counted.counts.instructions;
        line.thread_instructions += counted.counts.lanes;
        line.divergent_branches += counted.counts.divergent;
        for (pipe, ticks) in op.cost.busy.into_iter().filter(|(_, ticks)| *ticks > 0) {
            *line.pipe_cycles.entry(pipe).or_default() += counted.counts.instructions * u64::from(ticks) / TICKS;
        }
        for (reason, cycles) in Stall::ALL.into_iter().zip(counted.stalls).filter(|(_, cycles)| *cycles > 0) {
            *line.stalls.entry(reason).or_default() += cycles;
        }
    }
    for (op, spaces) in kernel.accesses.iter().zip(&tally.accesses) {
        for (space, access) in SPACES.into_iter().zip(spaces) {
            let Some((action, bytes)) = access.kind else { continue };
            let sums: &mut Sums = lines.entry(key(kernel.ops[*op as usize].origin)).or_default();
            sums.accesses.entry((space, action, bytes)).or_default().add(access);
        }
    }
    let finish = |(key, sums): (K, Sums)| {
        let accesses = sums.accesses.into_iter().map(|((space, action, bytes), access)| {
            let AccessCounts { requests, transactions, ideal_transactions, collisions } = access.counts;
            let stride_bytes = access.worst.1;
            Accesses { space, action, bytes, requests, transactions, ideal_transactions, stride_bytes, collisions }
        });
        (key, Line { accesses: accesses.collect(), ..sums.line })
    };
    lines.into_iter().map(finish).collect()
}
